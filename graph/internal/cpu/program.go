// Package cpu binds instructions to kernels and runs them, in buffers allocated once.
package cpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A Program is code that has been laid out, and its memory.
type Program[T kernel.Float] struct {
	// Slots is the caller's memory, by the slots' indices. It may change between runs.
	Slots [][]T

	of     map[*ir.Value]*[]T // pointers, because slots change
	unmade [2][]*ir.Value     // by phase: the values whose buffers its first run allocates
	steps  [2][]func()
	pool   *kernel.Pool
	seed   uint64
	err    error // of the first step that failed in this run
}

// A Host binds the instructions that have no kernel, because they call a user's
// code or touch a boxed value.
type Host[T kernel.Float] func(p *Program[T], v *ir.Value) func() error

// New binds each instruction.
func New[T kernel.Float](c *ir.Code, pool *kernel.Pool, host Host[T]) *Program[T] {
	p := &Program[T]{Slots: make([][]T, len(c.Slots)), of: make(map[*ir.Value]*[]T, len(c.Values)), pool: pool}
	buffers := make([][]T, len(c.Buffers))
	for _, v := range c.Values {
		switch {
		case v.Boxed():
		case v.Slot != nil:
			p.of[v] = &p.Slots[v.Slot.Index]
		case v.Op == ir.OpConst:
			p.of[v] = new(dense.Convert[T](v.Data))
		default:
			p.of[v], p.unmade[v.Phase] = &buffers[v.Buffer], append(p.unmade[v.Phase], v)
		}
	}
	for _, v := range c.Values {
		switch {
		case v.Op == ir.OpInput || v.Op == ir.OpConst || !v.Last():
		case v.Chain != nil:
			p.steps[v.Phase] = append(p.steps[v.Phase], p.fused(v.Chain))
		case v.Op.Hosted():
			p.steps[v.Phase] = append(p.steps[v.Phase], p.fallible(host(p, v)))
		default:
			p.steps[v.Phase] = append(p.steps[v.Phase], p.step(v))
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
	for _, v := range p.unmade[phase] {
		if *p.of[v] == nil {
			*p.of[v] = make([]T, v.Footprint())
		}
	}
	p.unmade[phase], p.seed, p.err = nil, seed, nil
	for _, step := range p.steps[phase] {
		step()
	}
	return p.err
}
