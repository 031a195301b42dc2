// Package cpu binds instructions to kernels and runs them, in buffers allocated once.
package cpu

import (
	"cmp"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A Program is code that has been laid out, and its memory.
type Program[T kernel.Float] struct {
	// Slots is the caller's memory, by the slots' indices. It may change between runs.
	Slots [][]T

	code    *ir.Code
	of      map[*ir.Value]*[]T // pointers, because slots change
	memory  []T                // allocated by the first run
	threads []thread[T]
	steps   [3][]func() // by phase
	buffers []buffer[T]
	lender  *ir.Frozen
	pool    *kernel.Pool
	seed    uint64
	err     error // of the first step that failed in this run
}

// A Host binds the instructions that have no kernel, because they call a user's
// code or touch a boxed value.
type Host[T kernel.Float] func(p *Program[T], v *ir.Value) func() error

// New binds each instruction.
func New[T kernel.Float](c *ir.Code, pool *kernel.Pool, host Host[T]) *Program[T] {
	p := &Program[T]{Slots: make([][]T, len(c.Slots)), code: c, of: make(map[*ir.Value]*[]T, len(c.Values)), pool: pool}
	buffers := make([][]T, len(c.Values))
	for i, v := range c.Values {
		switch {
		case v.Boxed() || v.Scratch:
		case v.Slot != nil:
			p.of[v] = &p.Slots[v.Slot.Index]
		case v.Op == ir.OpConst:
			p.of[v] = new(dense.Convert[T](v.Data))
		default:
			p.of[v], p.buffers = &buffers[i], append(p.buffers, buffer[T]{&buffers[i], v.Offset, v.Size()})
		}
	}
	for _, v := range c.Values {
		p.lender = cmp.Or(p.lender, v.Frozen)
		steps := &p.steps[v.Phase-ir.Setup]
		switch {
		case v.Op == ir.OpInput || v.Op == ir.OpConst || !v.Last():
		case v.Chain != nil:
			*steps = append(*steps, p.chain(v.Chain))
		case v.Op.Hosted():
			*steps = append(*steps, p.fallible(host(p, v)))
		default:
			*steps = append(*steps, p.step(v))
		}
	}
	return p
}

// fallible makes a step that may fail, and is skipped once another has.
func (p *Program[T]) fallible(step func() error) func() {
	return func() {
		if p.err == nil {
			p.err = step()
		}
	}
}

// Run runs a phase, with the random draws of a seed.
func (p *Program[T]) Run(phase ir.Phase, seed uint64) error {
	p.acquire()
	p.seed, p.err = seed, nil
	for _, step := range p.steps[phase-ir.Setup] {
		step()
	}
	return p.err
}

// Has reports whether a phase does anything.
func (p *Program[T]) Has(phase ir.Phase) bool { return len(p.steps[phase-ir.Setup]) > 0 }
