package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

// The most steps or evaluations in one run, and the most points in its history.
const (
	maxBudget      = 1_000_000_000
	maxValidations = 1_000_000
)

// runFlags are those that "train" and "finetune" share.
type runFlags struct {
	solver  string
	seed    uint64
	options train.Options
	json    bool
	device  deviceFlags
	rankFlags

	earlier      earlierRun
	storedSolver string   // the earlier run's, unless --solver names another
	modelFiles   []string // in which the run leaves its model
	slowSteps    bool     // so a log should show the first at once
	shown        shownLoss
}

// addTo adds all but --solver. Its other arguments describe the defaults.
func (f *runFlags) addTo(command *cobra.Command, budget, interval string) {
	flags := command.Flags()
	flags.IntVar(&f.options.Steps, "steps", 0, "budget in steps (default: "+budget+")")
	flags.IntVar(&f.options.Evaluations, "evaluations", 0, "budget in forward passes, in place of --steps")
	flags.DurationVar(&f.options.Time, "time", 0, "budget in training time, such as 30m, in place of --steps; the schedules fit it")
	flags.Uint64Var(&f.seed, "seed", 1, "fixes the data, the start, the batches and the solver's noise")
	flags.StringVar(&f.options.Checkpoint.Dir, "out", "", "folder for the checkpoints, the model, the history and the learning curve; flags that are left out are those of the run in it")
	flags.BoolVar(&f.options.Checkpoint.Overwrite, "overwrite", false, "start afresh, and replace the files that basin writes in --out")
	flags.DurationVar(&f.options.Checkpoint.Every, "checkpoint-every", 30*time.Second, "time between checkpoints")
	flags.IntVar(&f.options.ValidateEvery, "validate-every", 0, "interval between validations (default: "+interval+")")
	flags.IntVar(&f.options.Threads, "threads", 0, "cores to use; the result does not depend on it (default: all)")
	f.device.addTo(command)
	flags.BoolVar(&f.json, "json", false, "print the result as one line of JSON")
	f.addMPI(command)
	command.MarkFlagsMutuallyExclusive("steps", "evaluations", "time")
}

// onceFlag is a string flag that refuses a second value, which "compare" would take as one more to run.
type onceFlag struct{ value *string }

func once(value *string) onceFlag { return onceFlag{value} }
func (onceFlag) Type() string     { return "string" }
func (f onceFlag) String() string { return *f.value }

func (f onceFlag) Set(text string) error {
	if *f.value != "" {
		return errors.New("it may be given only once; to run several, use 'basin compare'")
	}
	*f.value = text
	return nil
}

func (f *runFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	for _, count := range []struct {
		flag             string
		value, low, high int
	}{
		{"steps", f.options.Steps, 1, maxBudget},
		{"evaluations", f.options.Evaluations, 1, maxBudget},
		{"validate-every", f.options.ValidateEvery, 1, maxBudget},
		{"threads", f.options.Threads, 0, 1024},
	} {
		if given(count.flag) && (count.value < count.low || count.value > count.high) {
			return fmt.Errorf("--%s must be from %d to %d, not %d", count.flag, count.low, count.high, count.value)
		}
	}
	switch {
	case given("validate-every") && (f.options.Steps+f.options.Evaluations)/f.options.ValidateEvery > maxValidations:
		return fmt.Errorf("a run may validate at most %d times; raise --validate-every", maxValidations)
	case given("time") && f.options.Time <= 0:
		return errors.New("--time must be a positive time, such as 30m")
	case f.options.Checkpoint.Every <= 0:
		return errors.New("--checkpoint-every must be a positive time, such as 30s")
	case f.options.Checkpoint.Dir == "" && (given("out") || given("checkpoint-every") || given("overwrite")):
		return errors.New("--out needs a folder, and checkpoints need --out, as does --overwrite")
	}
	return nil
}

// fit trains, saves the result and prints it.
func (f *runFlags) fit(command *cobra.Command, gpu *graph.Device, problem *catalog.Problem, solver *catalog.Solver) error {
	f.leaveFolder()
	stderr := command.ErrOrStderr()
	solver = solver.For(problem)
	if f.storedSolver != "" {
		solver.Name = cmp.Or(f.solver, solver.NameOn(problem))
	}
	if err := solver.Suits(problem); err != nil {
		return usage(err)
	}
	if err := f.protectResults(problem); err != nil {
		return err
	}
	if n := f.options.Evaluations; n > 0 && n < solver.Cost() {
		return usage(fmt.Errorf("one step of %s takes %d evaluations, and --evaluations is %d", solver.Name, solver.Cost(), n))
	}
	instance, err := solver.Instance(problem, f.seed)
	if err != nil {
		return err
	}

	instance.Model.Device = gpu
	result, err := f.train(command.Context(), stderr, problem, instance, solver)
	dir := f.options.Checkpoint.Dir
	// A model that is no better than its start must not pass for a trained one, unless the last iterate was asked for.
	saves := err == nil && dir != "" && result.Best.Step > 0
	if saves && instance.Save != nil {
		err = instance.Save(dir)
	} else if saves {
		err = predict.Save(dir, problem.Canonical, instance.Network, instance.Schema, instance.Model.Weights)
	}
	if result != nil && dir != "" {
		// The history of a run that failed helps to see why.
		err = cmp.Or(err, writeHistory(stderr, dir, result))
	}
	switch {
	case errors.Is(err, solvers.ErrNotFinite):
		return fmt.Errorf("%w\nThe run diverged. Try a lower rate or a clip; 'basin list solvers' shows the settings", err)
	case errors.Is(err, context.Canceled) && dir != "" && result != nil:
		again := "the same command"
		if f.options.Checkpoint.Overwrite {
			again += " without --overwrite"
		}
		fmt.Fprintf(stderr, "Saved at step %d. Run %s to carry on.\n", result.Last.Step, again)
		return err
	case err != nil:
		return err
	}
	outcome := newOutcome(problem, instance, solver, f.seed, result)
	if f.options.WatchStart {
		outcome.Start = new(figure(result.History[0].Metric))
	}
	return cmp.Or(printOutcome(command.OutOrStdout(), outcome, f.shown, f.json), checkImproved(result, f.shown, instance.KeepLast))
}

// train runs the solver under a progress bar.
func (f *runFlags) train(ctx context.Context, stderr io.Writer, problem *catalog.Problem, instance *catalog.Instance, solver *catalog.Solver) (*train.Result, error) {
	options := f.options
	steps := options.Evaluations / solver.Cost()
	if options.Time > 0 {
		steps = problem.Steps // the schedules are made for these, and stretched to the time
	} else if steps == 0 {
		steps = cmp.Or(options.Steps, problem.Steps)
		options.Steps = steps
	}
	if every := problem.ValidateEvery; options.ValidateEvery == 0 && every > 0 {
		if options.Evaluations == 0 {
			every = (every + solver.Cost() - 1) / solver.Cost()
		}
		options.ValidateEvery = max(every, (options.Steps+options.Evaluations)/maxValidations)
	}
	horizon := steps
	if options.Time > 0 && solver.ZerothOrder() {
		horizon = 0 // so that a rate which depends on the number of steps is given the true one, and not stretched
	}
	method, err := solver.New(instance.Run(horizon, random.Named(f.seed, "solver"), options.Threads))
	if err != nil {
		return nil, usage(err)
	}

	bar := newMeter(newProgress(stderr, solver.Method(), steps), solver.Method(), f.shown, f.slowSteps)
	defer bar.close()
	options.OnEstimate = func(expected int) { steps = expected }
	options.OnStep = func(done int, loss float64) error {
		f.device.report(bar, instance.Model.Device)
		bar.step(done, steps, loss)
		return nil
	}
	options.Watch = len(problem.Extras) > 0
	options.Checkpoint.Warn = func(err error) { fmt.Fprintln(bar, "basin: warning:", printable(err.Error())) }
	options.Checkpoint.Settings = f.settings(problem, solver, options)
	options.Checkpoint.SettingsSuffice = true // Canonical has the hash of any file
	options.OnValidation = func(p train.Point) error {
		// Only now is the folder locked, and the run known to start.
		if bar.validation = p.ValidationLoss; p.Step == 0 && options.Checkpoint.Overwrite {
			return f.removeResults()
		}
		return nil
	}
	result, err := train.Run(ctx, instance.Task, method, options)
	switch {
	case result == nil || result.Resumed == 0:
	case result.Restarted == result.Resumed:
		fmt.Fprintf(bar, "Carried on from step %d. The solver's schedules depend on the budget, so it began afresh from the best weights.\n", result.Resumed)
	default:
		fmt.Fprintf(bar, "Carried on from step %d.\n", result.Resumed)
	}
	return result, err
}
