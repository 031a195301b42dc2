package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/solvers"
)

// Run trains the task's model, and leaves it with the weights and BatchNorm statistics that validated best.
//
// Any gorgonia.Solver will do. A [Reporter], such as solvers.PowerHP, evaluates the loss itself;
// for the others Run computes the gradient of the mean loss. The graph needs no call of gorgonia.Grad.
//
// If the model has a Device, Run moves any of basin's solvers there, and leaves it there.
//
// If the run fails on the way or ctx is cancelled, Run returns the result so far along with the error,
// and the model has the best iterate so far. The error for a run that diverged matches solvers.ErrNotFinite.
func Run(ctx context.Context, task *Task, solver gorgonia.Solver, options Options) (*Result, error) {
	ranks := collective.New(options.Ranks)
	options.Ranks = ranks.Lend()
	if options.Checkpoint.Warn == nil {
		options.Checkpoint.Warn = func(err error) { log.Print(err) }
	}
	result, err := checkAndRun(ctx, task, solver, options)
	return result, agreed(ranks, err)
}

func checkAndRun(ctx context.Context, task *Task, solver gorgonia.Solver, options Options) (*Result, error) {
	if task == nil || solver == nil {
		return nil, errors.New("train: Run needs a task and a solver")
	}
	double, err := checkModel(task.Model)
	switch {
	case err != nil:
		return nil, err
	case len(task.Model.Weights) == 0:
		return nil, errors.New("train: the model has no Weights")
	case task.TrainingLoss != nil && (task.TrainingLoss.Graph() != task.Model.Loss.Graph() || task.Model.Resize != nil):
		return nil, errors.New("train: a TrainingLoss must be a node of the model's graph, and the model must have no Resize")
	case task.Metric.Measure == nil && task.Metric.Name != "":
		return nil, fmt.Errorf("train: the metric %s has no Measure", task.Metric.Name)
	case min(options.Steps, options.Evaluations, options.ValidateEvery, options.Threads) < 0 || min(options.Time, options.Checkpoint.Every) < 0:
		return nil, errors.New("train: Steps, Evaluations, Time, ValidateEvery, Threads and Checkpoint.Every must not be negative")
	case options.Steps == 0 && options.Evaluations == 0 && options.Time == 0:
		return nil, errors.New("train: set Steps or Evaluations in the options, or Time")
	case double:
		return run[float64](ctx, task, solver, options)
	}
	return run[float32](ctx, task, solver, options)
}

// progress is all that a run has to save besides its weights and its solver.
// The batches and the random nodes follow from the step.
type progress struct {
	Now       Point // the counts so far; the losses are not used
	LastCost  int   // evaluations in the last step
	LossSum   float64
	History   []Point
	BestAt    int // in History; -1 until a validation loss is finite
	Restarted int // the step at which an extension last started the solver afresh
}

// validations is their number by default, if they cost little.
const validations = 100

type runner[T graph.Float] struct {
	progress
	Options
	task          *Task
	solver        gorgonia.Solver
	scorer        *typedScorer[T]
	evaluator     *Evaluator
	data          taskData[T]
	metric        Metric
	best          iterate
	present       iterate           // set aside while an Averager's weights are scored
	folder        *folder           // nil without checkpoints, and on every rank but 0
	stateless     bool              // the graph is known to have no BatchNorm
	horizon       *horizon          // nil unless the budget is time
	expected      int               // the steps that horizon last gave the solver
	definition    settings          // set if there is a folder or other ranks
	ranks         *collective.Group // nil for a process that is alone
	resident      *device.Resident  // the weights, while steps keep them on a GPU
	leastInterval int               // between validations
}

func run[T graph.Float](ctx context.Context, task *Task, solver gorgonia.Solver, options Options) (_ *Result, err error) {
	r := &runner[T]{Options: options, task: task, solver: solver, scorer: newScorer[T](task.Model, options.Threads)}
	r.evaluator, r.BestAt = &Evaluator{r.scorer}, -1
	if err := place(solver, task.Model.Device); err != nil {
		return nil, err
	}
	if r.data, err = newTaskData(task, &r.scorer.graphs); err != nil {
		return nil, err
	}
	r.metric = metricFor(task, r.data.test, r.scorer.base)
	if r.leastInterval = 1; r.data.validation != nil {
		r.leastInterval = max(1, r.data.validation.rows()/r.scorer.base.batch)
	}
	if r.ValidateEvery == 0 && r.budget().time == 0 {
		r.ValidateEvery = max(r.leastInterval, cmp.Or(r.Evaluations, r.Steps)/validations)
	}
	if r.ranks = collective.New(r.Ranks); r.ranks != nil || r.Checkpoint.Dir != "" {
		r.definition = r.settings()
	}
	if r.ranks != nil {
		if err := agreed(r.ranks, r.join()); err != nil {
			return nil, err
		}
	}
	if r.Checkpoint.Dir != "" && r.ranks.Rank() == 0 {
		if r.folder, err = openFolder(r.Checkpoint); err != nil {
			return nil, err
		}
		defer r.folder.close()
	}
	if r.Scratch != "" {
		file, discard, err := scratchFile(r.Scratch)
		if err != nil {
			return nil, err
		}
		defer discard()
		r.best.weights = file
	}
	if r.folder != nil {
		if err := r.resume(); err != nil {
			return nil, err
		}
	}
	if err := r.receive(); err != nil {
		return nil, err
	}
	defer r.fitSchedules()()
	training := newCache[T](1, graph.Gradients(), graph.Threads(r.Threads), graph.On(task.Model.Device))
	defer func() {
		defer r.scorer.lock().Unlock()
		err = cmp.Or(err, training.Close(), r.scorer.scoring.Close())
	}()
	step, err := newStepper(task, &r.scorer.graphs, solver, training)
	if err != nil {
		return nil, err
	}
	resumed := r.Now.Step
	err = r.loop(ctx, step)
	if len(r.History) == 0 {
		return nil, err
	}
	result, scoreErr := r.finish()
	result.Resumed, result.Restarted = resumed, r.Restarted
	return result, cmp.Or(err, scoreErr)
}

func (r *runner[T]) loop(ctx context.Context, step stepper[T]) (err error) {
	for err == nil {
		if r.validationDue() {
			_, err = r.poll(0, r.excuse(ctx, r.validate()))
		}
		if err != nil || r.spent() {
			break
		}
		if err = ctx.Err(); err == nil && r.folder.due() {
			err = r.save()
		}
		if err == nil {
			err = r.keepingWeights(func() error { return r.stepUntilDue(ctx, step) })
		}
	}
	if errors.Is(err, ErrStop) {
		err = nil
	}
	err = agreed(r.ranks, err)
	// After a failure the weights may be spoilt, and the last checkpoint is the one to keep.
	var saveErr error
	if r.folder != nil && len(r.History) > 0 && (err == nil || errors.Is(err, cmp.Or(ctx.Err(), context.Canceled))) {
		saveErr = r.save()
	}
	// This comes after the save, as a longer run would not validate here.
	if err = cmp.Or(saveErr, err); err == nil {
		err = r.validateLastSteps()
	}
	return agreed(r.ranks, err)
}

// excuse counts a failure during an interruption as part of it, so that the run is saved. Slurm's signal, for one,
// also kills a program that scores the rows. Only basin's solvers promise that a failed step changes nothing.
func (r *runner[T]) excuse(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, ErrStop) || !isOwn(r.solver) {
		return err
	}
	return fmt.Errorf("%w (%w)", ctx.Err(), err)
}

// validateLastSteps gives the steps since the last validation their chance to be the best.
func (r *runner[T]) validateLastSteps() error {
	if r.History[len(r.History)-1].Step == r.Now.Step {
		return nil
	}
	if err := r.validate(); !errors.Is(err, ErrStop) {
		return err
	}
	return nil
}

// stepUntilDue makes steps until something else is due. It is the hot loop: no allocation, and no clock without Time.
func (r *runner[T]) stepUntilDue(ctx context.Context, step stepper[T]) error {
	start, before := time.Now(), r.Now.Elapsed
	if r.Time == 0 {
		defer func() { r.Now.Elapsed = before + time.Since(start) }()
	}
	for {
		f, err := r.data.show(r.Now.Step)
		if err != nil {
			return err
		}
		loss, forward, backward, err := step(f, r.Now.Step)
		if err == nil {
			err = r.scorer.keep(f)
		}
		if err != nil {
			return r.excuse(ctx, fmt.Errorf("train: step %d: %w", r.Now.Step+1, err))
		}
		r.Now.Step++
		r.Now.Forward += forward
		r.Now.Backward += backward
		r.LastCost = forward
		r.LossSum += loss
		if r.OnStep != nil {
			err = r.OnStep(r.Now.Step, loss)
		}
		if r.Time > 0 {
			r.Now.Elapsed = before + time.Since(start)
		}
		if r.Now.Elapsed, err = r.poll(r.Now.Elapsed, err); err == nil && r.Now.Step%comparisonInterval == 0 {
			err = r.compareWeights()
		}
		if r.estimate(); err != nil {
			return err
		}
		if r.validationDue() || r.spent() || r.folder.due() || ctx.Err() != nil {
			return nil
		}
	}
}

// used returns how far p is, in the unit of ValidateEvery.
func (r *runner[T]) used(p *Point) int {
	if r.Evaluations > 0 {
		return p.Forward
	}
	return p.Step
}

func (r *runner[T]) spent() bool {
	return r.budget().spentBy(&r.progress) || r.Time > 0 && r.Now.Elapsed >= r.Time
}

func (r *runner[T]) validationDue() bool {
	if len(r.History) == 0 {
		return true
	}
	last := &r.History[len(r.History)-1]
	if r.ValidateEvery == 0 {
		return r.Now.Elapsed-last.Elapsed >= r.Time/validations && r.Now.Forward-last.Forward >= r.leastInterval
	}
	return r.used(&r.Now)/r.ValidateEvery > r.used(last)/r.ValidateEvery
}

// here returns the present point, with nothing measured yet.
func (r *runner[T]) here() Point {
	p := r.Now
	p.TrainLoss, p.ValidationLoss, p.ValidationMetric, p.Metric = math.NaN(), math.NaN(), math.NaN(), math.NaN()
	return p
}

// validate scores the iterate, or what an Averager gives in its place.
func (r *runner[T]) validate() error {
	if err := r.compareWeights(); err != nil {
		return err
	}
	averager, ok := as[Averager](r.solver)
	if !ok || r.Now.Step == 0 {
		return r.score()
	}
	if err := r.capture(&r.present); err != nil {
		return err
	}
	err := averager.WriteScored(gorgonia.NodesToValueGrads(r.scorer.nodes))
	if err == nil {
		err = r.score()
	}
	return cmp.Or(r.install(r.present), err)
}

func (r *runner[T]) score() (err error) {
	p := r.here()
	if n := len(r.History); n > 0 {
		p.TrainLoss = r.LossSum / float64(p.Step-r.History[n-1].Step)
	}
	if p.ValidationLoss, err = r.evaluator.Loss(source(r.data.validation)); err != nil {
		return err
	}
	if r.task.ChooseByMetric {
		if p.ValidationMetric, err = r.metric.Measure(r.evaluator, source(r.data.validation)); err != nil {
			return err
		}
	}
	if r.Watch || r.WatchStart && p.Step == 0 {
		if p.Metric, err = r.metric.Measure(r.evaluator, source(r.data.test)); err != nil {
			return err
		}
	}
	if r.task.KeepLast {
		r.BestAt = -1
	}
	if p.Kept = finite(p.ValidationLoss) && (r.BestAt < 0 || r.better(p, r.History[r.BestAt])); p.Kept {
		if err := r.capture(&r.best); err != nil {
			r.BestAt = -1 // the one before is half overwritten
			return fmt.Errorf("train: keeping the best iterate: %w", err)
		}
		r.BestAt = len(r.History)
	}
	r.History, r.LossSum = append(r.History, p), 0
	if r.OnValidation != nil {
		return r.OnValidation(p)
	}
	return nil
}

func (r *runner[T]) better(p, than Point) bool {
	a, b := r.merits(p), r.merits(than)
	// Compare puts NaN below every number, and takes two of them as equal.
	return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) > 0
}

// merits returns the validation metric and loss, both such that more is better.
func (r *runner[T]) merits(p Point) [2]float64 {
	merits := [2]float64{p.ValidationMetric, -p.ValidationLoss}
	if !r.metric.HigherIsBetter {
		merits[0] = -merits[0]
	}
	if explorer, ok := as[Explorer](r.solver); ok && explorer.Exploring(r.place(p)) {
		for i, merit := range merits {
			merits[i] -= math.Abs(merit) / 5
		}
	}
	return merits
}

// finish gives the model its best iterate and scores it.
func (r *runner[T]) finish() (result *Result, err error) {
	result = &Result{History: r.History, Best: r.History[0], Last: r.History[len(r.History)-1], Metric: r.metric, Test: math.NaN()}
	if result.Last.Step != r.Now.Step {
		result.Last = r.here()
	}
	if r.BestAt < 0 {
		return result, fmt.Errorf("train: no iterate that could be returned had a finite validation loss: %w", solvers.ErrNotFinite)
	}
	result.Best = r.History[r.BestAt]
	if err = r.install(r.best); err == nil {
		result.Test, err = r.metric.Measure(r.evaluator, source(r.data.test))
	}
	return result, err
}
