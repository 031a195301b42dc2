// Package evaluate gives a solver the losses and the gradients of its Loss.
package evaluate

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Counts has the fields of solvers.Report.
type Counts struct {
	Loss                       float64
	Samples, Forward, Backward int
}

// Evaluator is the state common to solvers with a Loss. A step calls Begin,
// then Losses and Gradient at will, then Commit, and only then writes the weights.
type Evaluator[T vector.Float] struct {
	flat.Weights[T]
	done Counts // as of the last successful step

	programs  programs[T]
	Objective *graph.Objective[T] // of this step's Loss
	Pending   Counts              // done, with this step's work so far
	uniform   []T
}

// Settings are the fields that all solvers with a Loss have.
type Settings struct {
	Loss      *gorgonia.Node
	Seed      uint64
	Threads   int
	Reads     bool // Commit fills the graph's Reads
	Gradients bool // the solver will ask for them
}

var errAccumulated = errors.New("a machine has added up the gradients of several runs, but this solver evaluates Loss " +
	"on the one batch that is bound now and would drop the others. To accumulate, use Auto or AdamW; or use a larger batch. " +
	"If those runs were not for training, make them on a machine that does not accumulate, such as graph.NewMachine(g)")

// Begin prepares a step and returns a seed for its noise. All the step's
// evaluations share each Dropout mask and each random node's draw.
func (e *Evaluator[T]) Begin(s Settings) (uint64, error) {
	if s.Loss == nil {
		return 0, errors.New("the field Loss is nil; set it to the node of per-sample losses, or to the cost")
	}
	if s.Threads < 0 {
		return 0, check.BadSetting("Threads", float64(s.Threads), "at least 0")
	}
	objective, err := e.programs.get(s.Loss, e.Parts, options{e.Place.Device, s.Threads, s.Reads, s.Gradients})
	if err != nil {
		return 0, err
	}
	if e.Accumulated() {
		return 0, errAccumulated
	}
	e.Objective, e.Pending = objective, e.done
	e.Objective.Draw(random.Derive(s.Seed, uint64(e.Steps)))
	e.Objective.Hold()
	for i := range e.Parts {
		p := &e.Parts[i]
		p.Width, p.Rows = 0, p.Rows[:0]
		if _, table := objective.Rows(i); table {
			p.Width = p.Data.Len() / flat.NodeOf(p.Weight).Shape()[0]
		}
	}
	return NoiseSeed(s.Seed, e.Steps), nil
}

// NoiseSeed is the seed of a step's noise.
func NoiseSeed(seed uint64, step int) uint64 {
	return random.Derive(random.Derive(seed, uint64(step)), NoiseLabel)
}

// NoiseLabel keeps a step's noise apart from the streams that Draw derives.
const NoiseLabel = 1 << 63

// Losses evaluates the batch at a flat vector, or at the weights if w is empty.
// It returns the per-sample losses and their mean, which it also reports.
// A mean that is not finite is check.ErrLossNotFinite.
func (e *Evaluator[T]) Losses(w vector.Vector[T]) ([]T, float64, error) {
	losses, err := e.Objective.Losses(w.Memory())
	if err != nil {
		return nil, 0, err
	}
	mean := flat.Mean(losses)
	e.Pending.Forward++
	e.Pending.Loss, e.Pending.Samples = mean, len(losses)
	if !check.Finite(mean) {
		return losses, mean, check.ErrLossNotFinite
	}
	return losses, mean, nil
}

// ProbeLosses evaluates the batch at each of the probes, and returns a row of per-sample losses for each.
func (e *Evaluator[T]) ProbeLosses(probes *graph.Probes[T]) ([]T, error) {
	losses, err := e.Objective.ProbeLosses(probes)
	e.Pending.Forward += probes.Count
	e.Pending.Samples = e.Objective.Samples()
	return losses, err
}

// Gradient sets dst to Σ cⱼ∇lossⱼ at the point of the last losses. A nil c means the batch mean.
// The rows that it looked up join each table's Rows, which Begin empties.
func (e *Evaluator[T]) Gradient(dst vector.Vector[T], c []T) error {
	if c == nil {
		if n := e.Pending.Samples; len(e.uniform) != n {
			e.uniform = flat.Filled(e.uniform, n, 1/T(n))
		}
		c = e.uniform
	}
	e.Pending.Backward++
	if err := e.Objective.Gradient(dst.Memory(), c); err != nil {
		return err
	}
	for i := range e.Parts {
		if rows, table := e.Objective.Rows(i); table {
			e.Parts[i].Rows = sparse.Union(slices.Grow(e.Parts[i].Rows, cap(rows)), rows)
		}
	}
	return nil
}

// Commit is the last thing in a step that may fail.
func (e *Evaluator[T]) Commit() error { return e.Objective.Commit() }

// Finish ends a step.
func (e *Evaluator[T]) Finish(succeeded bool) {
	if succeeded {
		e.done = e.Pending
	} else if e.Objective != nil {
		e.Objective.Rollback()
	}
	if e.Objective != nil {
		e.Objective.Release()
	}
	e.Weights.Finish(succeeded)
}

// Report returns the counts as of the last successful step.
func (e *Evaluator[T]) Report() Counts { return e.done }

// Fields lists what a checkpoint holds.
func (e *Evaluator[T]) Fields(c *checkpoint.Codec) {
	e.Weights.Fields(c)
	c.Float(&e.done.Loss)
	c.Int(&e.done.Samples)
	c.Int(&e.done.Forward)
	c.Int(&e.done.Backward)
}
