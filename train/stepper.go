package train

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

// A stepper makes one step on the batch that is bound, and returns its loss and the passes it took.
type stepper func(step int) (loss float64, forward, backward int, err error)

// selfEvaluating is a solver that runs the graph itself.
type selfEvaluating interface{ Report() solvers.Report }

func newStepper[T graph.Float](task *Task, weights gorgonia.Nodes, solver gorgonia.Solver, threads int) (stepper, error) {
	if self, ok := solver.(selfEvaluating); ok {
		pairs, before := gorgonia.NodesToValueGrads(weights), self.Report()
		return func(int) (float64, int, int, error) {
			err := solver.Step(pairs)
			after := self.Report()
			forward, backward := after.Forward-before.Forward, after.Backward-before.Backward
			before = after
			return after.Loss, max(forward, 1), backward, err
		}, nil
	}

	objective, err := graph.NewObjective[T](task.Model.Loss, weights, graph.Threads(threads))
	if err != nil {
		return nil, err
	}
	gradient, shares := make([]T, objective.Dim()), make([]T, objective.Samples())
	kernel.Fill(shares, 1/T(len(shares)))
	pairs, seed := withGradients(weights, gradient), random.Named(task.Seed, "draws")
	return func(step int) (float64, int, int, error) {
		objective.Draw(random.Derive(seed, uint64(step)))
		losses, err := objective.Losses(nil)
		if err != nil {
			return 0, 0, 0, err
		}
		loss := mean(losses)
		if !finite(loss) {
			return 0, 0, 0, fmt.Errorf("the loss is %v: %w", loss, solvers.ErrNotFinite)
		}
		if err := objective.Gradient(gradient, shares); err != nil {
			return 0, 0, 0, err
		}
		if err := objective.Commit(); err != nil {
			return 0, 0, 0, err
		}
		return loss, 1, 1, solver.Step(pairs)
	}, nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// A weightGradient shows a solver a weight with a gradient that we computed, so the graph needs no call of Grad.
type weightGradient struct {
	weight   *gorgonia.Node
	gradient gorgonia.Value
}

func (w *weightGradient) Value() gorgonia.Value         { return w.weight.Value() }
func (w *weightGradient) Grad() (gorgonia.Value, error) { return w.gradient, nil }
func (w *weightGradient) Name() string                  { return w.weight.Name() }

// withGradients gives each weight its part of the flat gradient.
func withGradients[T graph.Float](weights gorgonia.Nodes, flat []T) (pairs []gorgonia.ValueGrad) {
	for _, w := range weights {
		size := len(memory[T](w))
		pair := &weightGradient{w, dense.Like(flat[:size], w.Value())}
		pairs, flat = append(pairs, pair), flat[size:]
	}
	return pairs
}
