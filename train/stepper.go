package train

import (
	"fmt"
	"math"
	"reflect"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

// A stepper makes one step on the batch that is bound to f, and returns its loss and the passes it took.
type stepper[T graph.Float] func(f *feed[T], step int) (loss float64, forward, backward int, err error)

// selfEvaluating is a solver that runs the graph itself.
type selfEvaluating interface {
	gorgonia.Solver
	Report() solvers.Report
}

func newStepper[T graph.Float](task *Task, base *feed[T], solver gorgonia.Solver, threads int) (stepper[T], error) {
	if self, ok := solver.(selfEvaluating); ok {
		return evaluatingStepper(base, self)
	}
	if err := base.compile(threads); err != nil {
		return nil, err
	}
	gradient := make([]T, base.training.Dim())
	pairs, seed := withGradients(base.weights, gradient), random.Named(task.Seed, "draws")
	return func(f *feed[T], step int) (float64, int, int, error) {
		if err := f.compile(threads); err != nil {
			return 0, 0, 0, err
		}
		objective := f.training
		objective.Draw(random.Derive(seed, uint64(step)))
		losses, err := objective.Losses(nil)
		if err != nil {
			return 0, 0, 0, err
		}
		loss := mean(losses)
		if !finite(loss) {
			return 0, 0, 0, fmt.Errorf("the loss is %v: %w", loss, solvers.ErrNotFinite)
		}
		if err := objective.Gradient(gradient, f.shares); err != nil {
			return 0, 0, 0, err
		}
		if err := objective.Commit(); err != nil {
			return 0, 0, 0, err
		}
		return loss, 1, 1, solver.Step(pairs)
	}, nil
}

// compile makes f.training, unless it is there.
func (f *feed[T]) compile(threads int) (err error) {
	if f.training != nil {
		return nil
	}
	if f.training, err = graph.NewObjective[T](f.model.Loss, f.weights, graph.Threads(threads)); err != nil {
		return err
	}
	f.shares = make([]T, f.training.Samples())
	kernel.Fill(f.shares, 1/T(len(f.shares)))
	return nil
}

func evaluatingStepper[T graph.Float](base *feed[T], solver selfEvaluating) (stepper[T], error) {
	loss := lossField(solver)
	if base.model.Resize != nil && (loss == nil || *loss != base.model.Loss) {
		return nil, fmt.Errorf("train: the model has a Resize, so the %T needs a field Loss that is the model's Loss", solver)
	}
	before := solver.Report()
	return func(f *feed[T], _ int) (float64, int, int, error) {
		if f.pairs == nil {
			f.pairs = gorgonia.NodesToValueGrads(f.weights)
		}
		if f != base {
			*loss = f.model.Loss
			defer func() { *loss = base.model.Loss }()
		}
		err := solver.Step(f.pairs)
		after := solver.Report()
		forward, backward := after.Forward-before.Forward, after.Backward-before.Backward
		before = after
		return after.Loss, max(forward, 1), backward, err
	}, nil
}

// lossField returns the address of a solver's field Loss, or nil.
func lossField(solver gorgonia.Solver) **gorgonia.Node {
	fields := reflect.Indirect(reflect.ValueOf(solver))
	if fields.Kind() != reflect.Struct {
		return nil
	}
	field := fields.FieldByName("Loss")
	if !field.CanSet() {
		return nil
	}
	loss, _ := reflect.TypeAssert[**gorgonia.Node](field.Addr())
	return loss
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
