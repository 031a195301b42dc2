package compiler

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// BatchNorm's running statistics live in its op, where every machine on the graph
// finds them. The op also has a scratch tensor that each run on a tape fills.
// A nonzero there tells a solver that the caller has moved the statistics already.

// initialise gives a new op the variance of one that a tape machine would.
func (s normState) initialise() {
	if !slices.ContainsFunc(slices.Concat(widen(s.mean), widen(s.variance)), func(x float64) bool { return x != 0 }) {
		narrow(s.variance, slices.Repeat([]float64{1}, s.variance.Size()))
	}
}

func narrow(dst *tensor.Dense, x []float64) {
	copy(dense.Memory[float64](dst), x)
	copy(dense.Memory[float32](dst), convert[float32](x))
}

func (p *Program[T]) attachNorms() {
	for _, norm := range p.norms {
		norm.initialise()
		if norm.training {
			p.own(norm.batchMean, norm.mean.Size())
			p.own(norm.batchVariance, norm.mean.Size())
		} else {
			p.slots[norm.runningMean.slot.index] = dense.Memory[T](norm.mean)
			p.slots[norm.runningVariance.slot.index] = dense.Memory[T](norm.variance)
		}
	}
}

// move blends the last batch's statistics into the running ones, as Gorgonia
// does, unless that would ruin them.
func (p *Program[T]) move(norm *batchNorm) {
	mean, variance := p.slots[norm.batchMean.index], p.slots[norm.batchVariance.index]
	if !kernel.Finite(mean) || !kernel.Finite(variance) {
		return
	}
	rate, running := T(norm.momentum), dense.Memory[T](norm.mean)
	kernel.Mix(running, rate, mean, 1-rate, running)
	if n := T(norm.count); n > 1 {
		running = dense.Memory[T](norm.variance)
		kernel.Mix(running, rate*n/(n-1), variance, 1-rate, running)
	}
}

func ran[T Float](norm *batchNorm) bool {
	return slices.ContainsFunc(dense.Memory[T](norm.scale), func(x T) bool { return x != 0 })
}

// NeedsStatistics reports whether some BatchNorm in training has not been run by
// a machine since the last Commit or Rollback.
func (p *Program[T]) NeedsStatistics() bool {
	return slices.ContainsFunc(p.norms, func(norm *batchNorm) bool { return norm.training && !ran[T](norm) })
}

// MoveStatistics moves those that NeedsStatistics finds, by the last run's batch.
func (p *Program[T]) MoveStatistics() {
	for _, norm := range p.norms {
		if norm.training && !ran[T](norm) {
			p.move(norm)
		}
	}
}

// Commit appends the running statistics to saved[:0], for a later Rollback.
func (p *Program[T]) Commit(saved []T) []T {
	for _, norm := range p.norms {
		clear(dense.Memory[T](norm.scale))
	}
	return p.Snapshot(saved)
}

// Snapshot is Commit, except that a machine's run stays on record.
func (p *Program[T]) Snapshot(saved []T) []T {
	saved = saved[:0]
	for _, norm := range p.norms {
		saved = append(append(saved, dense.Memory[T](norm.mean)...), dense.Memory[T](norm.variance)...)
	}
	return saved
}

// Rollback undoes what a machine has done to the statistics since they were saved.
func (p *Program[T]) Rollback(saved []T) {
	for _, norm := range p.norms {
		mean, variance := dense.Memory[T](norm.mean), dense.Memory[T](norm.variance)
		if norm.training && ran[T](norm) {
			copy(mean, saved)
			copy(variance, saved[len(mean):])
			clear(dense.Memory[T](norm.scale))
			if !kernel.Finite(mean) || !kernel.Finite(variance) { // a tape ruined them before the first save
				clear(mean)
				kernel.Fill(variance, 1)
			}
		}
		saved = saved[2*len(mean):]
	}
}

// runningStatistics names each BatchNorm's tensors by its position in the graph.
func runningStatistics(g *gorgonia.ExprGraph) map[string]*tensor.Dense {
	named := map[string]*tensor.Dense{}
	for _, n := range g.AllNodes() {
		if op, ok := n.Op().(*gorgonia.BatchNormOp); ok {
			state, prefix := inspect(op).batchNorm(), fmt.Sprint("batchnorm.", len(named)/2)
			state.initialise()
			named[prefix+".running_mean"], named[prefix+".running_var"] = state.mean, state.variance
		}
	}
	return named
}

// Statistics copies the running statistics of a graph's BatchNorm ops.
func Statistics(g *gorgonia.ExprGraph) map[string][]float64 {
	out := map[string][]float64{}
	for name, t := range runningStatistics(g) {
		out[name] = widen(t)
	}
	return out
}

// SetStatistics replaces all of them, or none.
func SetStatistics(g *gorgonia.ExprGraph, statistics map[string][]float64) error {
	named := runningStatistics(g)
	for _, name := range slices.Sorted(maps.Keys(statistics)) {
		if named[name] == nil {
			return fmt.Errorf("the graph has no %s", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		x := statistics[name]
		if len(x) != named[name].Size() {
			return fmt.Errorf("%s has %d numbers, want %d", name, len(x), named[name].Size())
		}
		if slices.ContainsFunc(x, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }) {
			return fmt.Errorf("%s is not finite", name)
		}
	}
	for name, t := range named {
		narrow(t, statistics[name])
	}
	return nil
}
