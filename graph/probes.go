package graph

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/kernel"
)

// Probes are weight vectors for [Objective.ProbeLosses], which asks for a group of them at a time.
type Probes[T Float] struct {
	Count int
	// Write sets w to the k-th vector. It is called once for each, in order, and must not use the Objective.
	Write func(w []T, k int)
	// Buffer holds a group, and is replaced if it is too short. Keep it from step to step, for any Objective.
	Buffer []T
	// Allocate, if set, makes that replacement.
	Allocate func(n int) []T
}

// ProbeLosses returns the per-sample losses at each of the probes, a row of [Objective.Samples] for each.
// The next call overwrites them. A gradient then needs a call of Losses.
//
// Where that pays, a group of probes takes one pass: each frozen matrix sees one large product, and a [LossFunc] runs
// in parallel. What no listed weight touches runs once. On the CPU, a probe's losses have the bits that [Objective.Losses] gives.
func (o *Objective[T]) ProbeLosses(probes *Probes[T]) ([]T, error) {
	if err := o.latch.Enter(); err != nil {
		return nil, wrap(err)
	}
	defer o.latch.Leave()
	o.haveLast, o.pieces.atHand = false, false
	if probes == nil || probes.Count < 0 || probes.Write == nil {
		return nil, errors.New("graph: the probes need a Write, and a Count that is not negative")
	}
	if err := o.refresh(); err != nil {
		return nil, err
	}
	if ranks := o.passes.Probers.Load(); ranks != nil {
		return o.shareProbes(ranks, probes)
	}
	return o.probeLosses(probes)
}

func (o *Objective[T]) probeLosses(probes *Probes[T]) ([]T, error) {
	compiled, err := o.forProbes(probes.Count)
	if err != nil {
		return nil, err
	}
	size := compiled.Group * o.dim
	if len(probes.Buffer) < size && probes.Allocate != nil {
		probes.Buffer = probes.Allocate(size)
	} else if len(probes.Buffer) < size {
		probes.Buffer = kernel.Allocate[T](size)
	}
	group := probes.Buffer[:size]
	o.probed = resized(o.probed, probes.Count*o.Samples())
	for first := 0; first < probes.Count; first += compiled.Group {
		count := min(compiled.Group, probes.Count-first)
		for k := range count {
			probes.Write(group[k*o.dim:][:o.dim:o.dim], first+k)
		}
		rows := o.probed[first*o.Samples():][:count*o.Samples()]
		if split := o.passes.Split.Load(); split != nil {
			err = o.splitGroup(split, compiled, group, count, rows)
		} else if err = compiled.QueueGroup(rows, group, count, o.seed, o.held || first+count < probes.Count); err == nil && first+count == probes.Count {
			err = compiled.Wait()
		}
		if err != nil {
			compiled.Release()
			return nil, wrap(err)
		}
		o.passes.Forward.Add(int64(count))
	}
	// Commit fills the Reads from the last probe. A graph that has any runs its probes one by one.
	o.last, o.haveLast = point[T]{group, o.seed}, compiled == o.main && probes.Count > 0
	return o.probed, nil
}

// forProbes returns the program that evaluates so many probes best, and compiles it on first use.
func (o *Objective[T]) forProbes(count int) (*program.Loss[T], error) {
	size := o.main.GroupFor(count)
	if size == 1 {
		return o.main, nil
	}
	at := slices.IndexFunc(o.groups, func(l *program.Loss[T]) bool { return l.Group == size })
	if at >= 0 {
		return o.groups[at], nil
	}
	compiled, err := program.CompileGroup[T](o.loss, o.weights, size, o.config)
	if err != nil {
		return nil, wrap(err)
	}
	if len(o.groups) == maxGroups {
		o.groups[0].Free()
		o.groups = slices.Delete(o.groups, 0, 1)
	}
	o.groups = append(o.groups, compiled)
	return compiled, nil
}

// maxGroups bounds the sizes of group for which an Objective keeps a program.
const maxGroups = 4
