package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

// A stepper makes one step on the batch that is bound to f, and returns its loss and the passes it took.
type stepper[T graph.Float] func(f *feed[T], step int) (loss float64, forward, backward int, err error)

func newStepper[T graph.Float](task *Task, graphs *graphs[T], solver gorgonia.Solver, programs *graph.Cache[T]) (step stepper[T], err error) {
	reporter, reports := as[Reporter](solver)
	if reports {
		step, err = reportingStepper(graphs.base, solver, reporter)
	} else {
		step, err = gradientStepper(task, graphs.base, solver, programs)
	}
	// An outside solver may run a machine of its own, which would see one piece alone.
	_, zerothOrder := as[solvers.ZerothOrder](solver)
	graphs.splits, graphs.backward = !reports || isOwn(solver), !zerothOrder
	return graphs.inPieces(step), err
}

func gradientStepper[T graph.Float](task *Task, base *feed[T], solver gorgonia.Solver, programs *graph.Cache[T]) (stepper[T], error) {
	// This finds a fault before the first checkpoint. A batch that may be split may never need the program.
	if base.model.MostRows == nil {
		if _, err := programs.Objective(cmp.Or(task.TrainingLoss, base.model.Loss), base.weights); err != nil {
			return nil, err
		}
	}
	var read atomic.Bool
	countedStep := counted(solver)
	compute, pairs, err := gradientFor[T](solver, base.weights, &read)
	if err != nil {
		return nil, err
	}
	seed := random.Named(task.Seed, "draws")
	return func(f *feed[T], step int) (float64, int, int, error) {
		objective, err := programs.Objective(cmp.Or(task.TrainingLoss, f.model.Loss), f.weights)
		if err != nil {
			return 0, 0, 0, err
		}
		defer objective.Release() // so that the graphs share one block of activations
		objective.Draw(random.Derive(seed, uint64(step)))
		if samples := objective.Samples(); len(f.shares) != samples {
			f.shares = slices.Repeat([]T{1 / T(samples)}, samples)
		}
		losses, err := compute(objective, f.shares)
		if err != nil {
			return 0, 0, 0, err
		}
		loss := mean(losses)
		if !finite(loss) {
			return 0, 0, 0, fmt.Errorf("the loss is %v: %w", loss, solvers.ErrNotFinite)
		}
		read.Store(false)
		forward, backward, err := countedStep(base.passes, pairs)
		switch {
		case err == nil && forward > 0 && f != base:
			err = fmt.Errorf("the model has a Resize, so a %T, which evaluates the loss, must be a Reporter or a Wrapper of one", solver)
		case err == nil && (forward == 0 || read.Load()):
			return loss, forward + 1, backward + 1, objective.Commit()
		}
		return loss, forward, backward, err // the solver had no use for our pass
	}, nil
}

func reportingStepper[T graph.Float](base *feed[T], solver gorgonia.Solver, reporter Reporter) (stepper[T], error) {
	loss := lossField(reporter)
	if base.model.Resize != nil && (loss == nil || *loss != base.model.Loss) {
		return nil, fmt.Errorf("train: the model has a Resize, so the %T needs a field Loss that is the model's Loss", reporter)
	}
	before, countedStep := reporter.Report(), counted(solver)
	return func(f *feed[T], _ int) (float64, int, int, error) {
		if f.pairs == nil {
			f.pairs = gorgonia.NodesToValueGrads(f.weights)
		}
		if f != base {
			*loss = f.model.Loss
			defer func() { *loss = base.model.Loss }()
		}
		forward, backward, err := countedStep(f.passes, f.pairs)
		after := reporter.Report()
		forward, backward = max(forward, after.Forward-before.Forward), max(backward, after.Backward-before.Backward)
		before = after
		return after.Loss, max(forward, 1), backward, err
	}, nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
