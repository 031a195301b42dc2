package gpu

import (
	"cmp"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/workspace"
)

// An executable has a list of steps for each phase. A step only queues its work, unless it runs on the host.
type executable[T kernel.Float] struct {
	target[T]
	phases    [3]phase[T]
	kernels   []*device.Kernel
	fallbacks []string

	memory    uint64         // the address of the working memory, whose values are followed by scratch
	elements  int            // of both
	constants *device.Buffer // the status, and then the values of OpConst
	borrowed  []*port[T]     // that have a mirror, in the order in which they got it

	seed      uint64
	reading   bool      // results are on their way to the host
	unchecked bool      // a kernel may have set the status
	status    [1]uint64 // see indexSource
}

type phase[T kernel.Float] struct {
	inputs, outputs []*port[T]
	steps           []func() error
}

var _ backend.Queued = (*executable[float32])(nil)

func (p *executable[T]) Memory() int { return p.elements }

func (p *executable[T]) Fallbacks() []string { return p.fallbacks }

func (p *executable[T]) Use(memory workspace.Buffer) {
	if b, ok := memory.(buffer[T]); ok {
		p.memory = device.Address(b.Data)
	} else {
		p.memory = 0
		p.returnMirrors()
	}
}

func (p *executable[T]) Run(phase ir.Phase, seed uint64) error {
	p.seed = seed
	if err := p.run(&p.phases[phase-ir.Setup]); err != nil {
		return cmp.Or(p.Wait(), err) // or a result could reach the caller's memory later
	}
	return nil
}

func (p *executable[T]) run(phase *phase[T]) error {
	if err := p.queue.Err(); err != nil {
		return err
	}
	for _, in := range phase.inputs {
		if err := p.connectInput(in); err != nil {
			return err
		}
	}
	for _, out := range phase.outputs {
		if err := p.connectOutput(out); err != nil {
			return err
		}
	}
	for _, step := range phase.steps {
		if err := step(); err != nil {
			return err
		}
	}
	for _, out := range phase.outputs {
		p.fetch(out)
	}
	return nil
}

func (p *executable[T]) Wait() error {
	if !p.reading && !p.unchecked {
		return p.queue.Err()
	}
	status := device.Bytes(p.status[:])
	if p.unchecked {
		p.queue.Read(status, p.constants.Data)
	}
	p.reading, p.unchecked = false, false
	if err := p.queue.Wait(); err != nil || p.status[0] == 0 {
		return err
	}
	err := refusal(p.status[0])
	clear(status)
	p.queue.Write(p.constants.Data, status)
	return err
}

// read has Wait bring some of the device's memory to the host.
func (p *executable[T]) read(host []T, address uint64) {
	p.queue.Read(device.Bytes(host), device.At(address, len(device.Bytes(host))))
	p.reading = true
}

func (p *executable[T]) write(address uint64, host []T) {
	p.queue.Write(device.At(address, len(device.Bytes(host))), device.Bytes(host))
}
