package graph

import (
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/graph/internal/gpu"
	"github.com/basinopt/basin/internal/device"
)

// A Device is a GPU, from package graph/cuda. A nil *Device is the CPU.
type Device = device.Device

// On has a Machine, an Objective or a Function run on a device. Inputs and results stay Go's own memory, which
// each run copies. A frozen matrix is copied once, and so is any input for as long as it does not change.
func On(d *Device) Option {
	return func(o *options) {
		if o.open = cpu.New; device.QueueOf(d) != nil {
			o.open = func(threads int) backend.Device { return gpu.New(device.QueueOf(d), threads, gpu.Scratch) }
		}
	}
}
