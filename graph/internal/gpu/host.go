package gpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A visit is an instruction's trip to the host, with copies of what it reads and writes.
type visit[T kernel.Float] struct {
	operands []hostCopy[T]
	result   hostCopy[T]
}

type hostCopy[T kernel.Float] struct {
	data []T
	home argument
}

// copyOf returns the host's copy of the elements that a view spans.
func (c *compiler[T]) copyOf(w ir.View, v *ir.Value, to *visit[T]) []T {
	if w.Base.Boxed() {
		return nil
	}
	copied := hostCopy[T]{make([]T, w.Locate(w.Size()-1)-w.Offset+1), c.at(w)}
	if w.Base == v {
		to.result = copied
	} else {
		to.operands = append(to.operands, copied)
	}
	return copied.data
}

// onHost adds a step that waits for a visit's operands, if it has any, and then runs.
func (c *compiler[T]) onHost(trip visit[T], run func() error) {
	p := c.executable
	c.add(func() (err error) {
		for _, x := range trip.operands {
			p.read(x.data, x.home.word())
		}
		if len(trip.operands) > 0 {
			if err := p.Wait(); err != nil {
				return err
			}
		}
		if err = run(); err == nil {
			p.write(trip.result.home.word(), trip.result.data)
		}
		return err
	})
}

// hosted adds an instruction that the front end runs.
func (c *compiler[T]) hosted(v *ir.Value) {
	var trip visit[T]
	run := c.host(v, func(w ir.View) func() []T {
		data := c.copyOf(w, v, &trip)
		return func() []T { return data }
	})
	c.onHost(trip, run)
}

// fallBack has the CPU's kernel run an instruction, as a program of its own.
func (c *compiler[T]) fallBack(v *ir.Value) error {
	var trip visit[T]
	var code ir.Code
	var slots [][]T
	twin := &ir.Value{Op: v.Op, Shape: v.Shape, Params: v.Params, Slot: &ir.Slot{Index: len(v.Args)}}
	for _, w := range v.Args {
		data := c.copyOf(w, v, &trip)
		w.Base, w.Offset = code.Input("", []int{len(data)}), 0
		twin.Args, slots = append(twin.Args, w), append(slots, data)
	}
	code.Emit(twin)
	alone, err := c.Backend.Compile(&code, append(slots, c.copyOf(v.Whole(), v, &trip)), nil)
	if err != nil {
		return err
	}
	p := c.executable
	c.onHost(trip, func() error { return alone.Run(ir.Forward, p.seed) })
	c.fallbacks = append(c.fallbacks, v.Mnemonic())
	return nil
}
