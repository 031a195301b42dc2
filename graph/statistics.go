package graph

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/program"
)

// Commit ends a step that succeeded. Call it before changing the weights.
//
// Losses leaves BatchNorm's running statistics alone, so that probes do not move
// them. Commit moves them once, by the batch at the weights' own values, unless a
// machine's RunAll has done so since the last Commit. Without BatchNorm it is free.
//
// With the option [Reads], it also fills the graph's Reads.
func (o *Objective[T]) Commit() error { return o.alone(o.commit) }

func (o *Objective[T]) commit() error {
	if err := o.moveStatistics(); err != nil || !o.haveLast {
		return err
	}
	return wrap(o.main.FillReads())
}

func (o *Objective[T]) moveStatistics() error {
	if len(o.saved) == 0 || o.config.Evaluation {
		return nil
	}
	if o.main.NeedsStatistics() {
		compiled := o.main
		if !o.haveLast || o.last.w != nil {
			var err error
			if compiled, err = o.other(program.BatchStatistics); err != nil {
				return err
			}
			if err := compiled.Start(nil, o.seed, o.held); err != nil {
				return wrap(err)
			}
		}
		compiled.MoveStatistics()
	}
	o.saved = o.main.Commit(o.saved)
	return nil
}

// Rollback ends a step that failed. If a machine's RunAll has moved BatchNorm's
// running statistics since the last Commit, it puts them back.
func (o *Objective[T]) Rollback() {
	if o.latch.Enter() == nil {
		o.main.Rollback(o.saved)
		o.latch.Leave()
	}
}

// Statistics returns a copy of the running statistics of each BatchNorm in g. They
// are named batchnorm.0.running_mean, batchnorm.0.running_var and so on, in the
// order in which the layers were added.
func Statistics(g *gorgonia.ExprGraph) map[string][]float64 {
	if g == nil {
		return nil
	}
	return program.Statistics(g)
}

// SetStatistics restores what [Statistics] returned. On an error it changes nothing.
func SetStatistics(g *gorgonia.ExprGraph, statistics map[string][]float64) error {
	if g == nil {
		return errors.New("graph: the graph is nil")
	}
	return wrap(program.SetStatistics(g, statistics))
}
