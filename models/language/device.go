package language

import (
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device"
)

// gpu is zero for a model on the CPU.
type gpu struct {
	device    *graph.Device
	cardBytes int
}

// Device returns the GPU that [Location] named, or nil. The model's graphs and generators run there.
func (g *gpu) Device() *graph.Device { return g.device }

func (g *gpu) queue() *device.Queue { return device.QueueOf(g.device) }

func (g *gpu) use(d *graph.Device) (err error) {
	if g.device = d; g.queue() != nil {
		_, g.cardBytes, err = g.queue().Memory()
	}
	return err
}
