package program

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// BatchNorm's running statistics live in its op, where every machine on the graph
// finds them. The op also has a scratch tensor that each run on a tape fills.
// A nonzero there tells a solver that the caller has moved the statistics already.

func (p *Program[T]) attachNorms() {
	for _, norm := range p.unit.Norms {
		if norm.Training {
			p.own(norm.BatchMean, norm.Mean.Size())
			p.own(norm.BatchVariance, norm.Mean.Size())
		} else {
			p.slots[norm.RunningMean.Slot.Index] = dense.Memory[T](norm.Mean)
			p.slots[norm.RunningVariance.Slot.Index] = dense.Memory[T](norm.Variance)
		}
	}
}

// move blends the last batch's statistics into the running ones, as Gorgonia
// does, unless that would ruin them.
func (p *Program[T]) move(norm *lower.Norm) {
	mean, variance := p.slots[norm.BatchMean.Index], p.slots[norm.BatchVariance.Index]
	if !kernel.Finite(mean) || !kernel.Finite(variance) {
		return
	}
	rate, running := T(norm.Momentum), dense.Memory[T](norm.Mean)
	kernel.Mix(running, rate, mean, 1-rate, running)
	if n := T(norm.Count); n > 1 {
		running = dense.Memory[T](norm.Variance)
		kernel.Mix(running, rate*n/(n-1), variance, 1-rate, running)
	}
}

func ran[T kernel.Float](norm *lower.Norm) bool {
	return slices.ContainsFunc(dense.Memory[T](norm.Scale), func(x T) bool { return x != 0 })
}

// NeedsStatistics reports whether some BatchNorm in training has not been run by
// a machine since the last Commit or Rollback.
func (p *Program[T]) NeedsStatistics() bool {
	return slices.ContainsFunc(p.unit.Norms, func(norm *lower.Norm) bool { return norm.Training && !ran[T](norm) })
}

// MoveStatistics moves those that NeedsStatistics finds, by the last run's batch.
func (p *Program[T]) MoveStatistics() {
	for _, norm := range p.unit.Norms {
		if norm.Training && !ran[T](norm) {
			p.move(norm)
		}
	}
}

// Commit appends the running statistics to saved[:0], for a later Rollback.
func (p *Program[T]) Commit(saved []T) []T {
	for _, norm := range p.unit.Norms {
		clear(dense.Memory[T](norm.Scale))
	}
	return p.Snapshot(saved)
}

// Snapshot is Commit, except that a machine's run stays on record.
func (p *Program[T]) Snapshot(saved []T) []T {
	saved = saved[:0]
	for _, norm := range p.unit.Norms {
		saved = append(append(saved, dense.Memory[T](norm.Mean)...), dense.Memory[T](norm.Variance)...)
	}
	return saved
}

// Rollback undoes what a machine has done to the statistics since they were saved.
func (p *Program[T]) Rollback(saved []T) {
	for _, norm := range p.unit.Norms {
		mean, variance := dense.Memory[T](norm.Mean), dense.Memory[T](norm.Variance)
		if norm.Training && ran[T](norm) {
			copy(mean, saved)
			copy(variance, saved[len(mean):])
			clear(dense.Memory[T](norm.Scale))
			if !kernel.Finite(mean) || !kernel.Finite(variance) { // a tape ruined them before the first save
				clear(mean)
				kernel.Fill(variance, 1)
			}
		}
		saved = saved[2*len(mean):]
	}
}

// Statistics copies the running statistics of a graph's BatchNorm ops.
func Statistics(g *gorgonia.ExprGraph) map[string][]float64 {
	out := map[string][]float64{}
	for name, t := range lower.RunningStatistics(g) {
		out[name], _ = dense.Widen(t) // the op made it dense
	}
	return out
}

// SetStatistics replaces all of them, or none.
func SetStatistics(g *gorgonia.ExprGraph, statistics map[string][]float64) error {
	named := lower.RunningStatistics(g)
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
		_ = dense.SetNumbers(t, statistics[name]) // the op made it of floats
	}
	return nil
}
