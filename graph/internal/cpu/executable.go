package cpu

import (
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// An executable is a list of steps for each phase.
type executable[T kernel.Float] struct {
	code    *ir.Code
	of      map[*ir.Value]*[]T // pointers, because slots and the working memory change
	places  []place[T]
	threads []thread[T]
	steps   [3][]func() // by phase
	pool    *kernel.Pool
	seed    uint64
	err     error // of the first step that failed in this run
}

func (d device[T]) Compile(c *ir.Code, slots [][]T, host backend.Host[T]) (backend.Executable, error) {
	p := &executable[T]{code: c, of: make(map[*ir.Value]*[]T, len(c.Values)), pool: d.pool}
	buffers := make([][]T, len(c.Values))
	for i, v := range c.Values {
		switch {
		case v.Boxed() || v.Scratch:
		case v.Slot != nil:
			p.of[v] = &slots[v.Slot.Index]
		case v.Op == ir.OpConst:
			p.of[v] = new(dense.Convert[T](v.Data))
		default:
			p.of[v], p.places = &buffers[i], append(p.places, place[T]{&buffers[i], v.Offset, v.Size()})
		}
	}
	for _, v := range c.Values {
		steps := &p.steps[v.Phase-ir.Setup]
		switch {
		case v.Op == ir.OpInput || v.Op == ir.OpConst || !v.Last():
		case v.Chain != nil:
			*steps = append(*steps, p.chain(v.Chain))
		case v.Op.Hosted():
			*steps = append(*steps, p.fallible(host(v, p.dense)))
		default:
			*steps = append(*steps, p.step(v))
		}
	}
	return p, nil
}

// fallible makes a step that may fail, and is skipped once another has.
func (p *executable[T]) fallible(step func() error) func() {
	return func() {
		if p.err == nil {
			p.err = step()
		}
	}
}

func (p *executable[T]) Run(phase ir.Phase, seed uint64) error {
	p.seed, p.err = seed, nil
	for _, step := range p.steps[phase-ir.Setup] {
		step()
	}
	return p.err
}
