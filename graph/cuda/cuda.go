// Package cuda opens an NVIDIA GPU, for [graph.On] and the solvers. It needs no cgo: it loads the driver,
// NVRTC and cuBLAS when Open is called, so the same binary runs where there is no GPU. Importing it makes
// that binary dynamic.
//
// The back end has been tested only on an emulated card, never on a real one.
package cuda

import (
	"fmt"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/nvidia"
)

// An Option configures [Open].
type Option func(*nvidia.Options)

// Card chooses among the cards that CUDA_VISIBLE_DEVICES leaves, from 0, which is the default.
func Card(n int) Option { return func(o *nvidia.Options) { o.Card = n } }

// TF32 lets float32 products round their operands to 11 significant bits, so that they can use the tensor cores.
func TF32() Option { return func(o *nvidia.Options) { o.TF32 = true } }

// Open returns a device, or an error that says what to install or change.
//
// Goroutines may share a device, but then take turns and run slower. Opening the card once for each avoids that.
func Open(opts ...Option) (*graph.Device, error) {
	var set nvidia.Options
	for _, apply := range opts {
		if apply != nil {
			apply(&set)
		}
	}
	d, err := device.Open(func() (device.Driver, error) { return nvidia.Open(set) })
	return d, wrap(err)
}

// Cards returns the number of cards that the process may use.
func Cards() (int, error) {
	n, err := nvidia.Cards()
	return n, wrap(err)
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cuda: %w", err)
}
