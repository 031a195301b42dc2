package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/internal/catalog"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/saved"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// The most steps or evaluations in one run, and the most points in its history.
const (
	maxBudget      = 1_000_000_000
	maxValidations = 1_000_000
)

type trainFlags struct {
	problem, model, solver string
	data                   *dataFlags
	seed                   uint64
	options                train.Options
	json                   bool
}

func newTrainCommand() *cobra.Command {
	var f trainFlags
	command := &cobra.Command{
		Use:   "train (--problem P | --data FILE)",
		Short: "Train one model with one solver",
		Long: "Train one model with one solver, and score the iterate that validated best on the test set.\n" +
			"With --out the run is saved as it goes, and the same command carries on from there.\n" +
			"A larger budget extends a run that has finished.",
		Example: "  basin train --problem digits\n" +
			"  basin train --problem digits --model mlp:widths=128x64 --solver adam:rate=0.003 --out run\n" +
			"  basin train --data penguins.csv --target species --out run",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.check(command); err != nil {
				return usage(err)
			}
			return f.run(command)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(once(&f.problem), "problem", "a built-in problem; see 'basin list'")
	flags.Var(once(&f.model), "model", "linear, logistic, mlp or cnn, with settings (default: the problem's)")
	flags.Var(once(&f.solver), "solver", "a solver, with settings (default powerhp; with --data, adamw)")
	flags.IntVar(&f.options.Steps, "steps", 0, "budget in steps (default: the problem's)")
	flags.IntVar(&f.options.Evaluations, "evaluations", 0, "budget in forward passes, in place of --steps")
	flags.Uint64Var(&f.seed, "seed", 1, "fixes the data, the start, the batches and the solver's noise")
	flags.StringVar(&f.options.Checkpoint.Dir, "out", "", "folder for the checkpoints, the model, the history and the learning curve")
	flags.DurationVar(&f.options.Checkpoint.Every, "checkpoint-every", 30*time.Second, "time between checkpoints")
	flags.IntVar(&f.options.ValidateEvery, "validate-every", 0, "interval between validations (default: about a hundredth of the budget)")
	flags.IntVar(&f.options.Threads, "threads", 0, "cores to use; the result does not depend on it (default: all)")
	flags.BoolVar(&f.json, "json", false, "print the result as one line of JSON")
	f.data = addDataFlags(command)
	command.MarkFlagsMutuallyExclusive("steps", "evaluations")
	return command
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

func (f *trainFlags) check(command *cobra.Command) error {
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
	case f.problem == "" && !given("data"):
		return errors.New("say what to train on, as in --problem digits or --data table.csv")
	case given("problem") && given("data") && !catalog.TakesText(f.problem):
		return errors.New("give --problem or --data; only the problem characters takes a file")
	case given("validate-every") && (f.options.Steps+f.options.Evaluations)/f.options.ValidateEvery > maxValidations:
		return fmt.Errorf("a run may validate at most %d times; raise --validate-every", maxValidations)
	case f.options.Checkpoint.Every <= 0:
		return errors.New("--checkpoint-every must be a positive time, such as 30s")
	case f.options.Checkpoint.Dir == "" && (given("out") || given("checkpoint-every")):
		return errors.New("--out needs a folder, and checkpoints need --out")
	}
	return nil
}

func (f *trainFlags) run(command *cobra.Command) error {
	stderr := command.ErrOrStderr()
	preferred := "powerhp"
	if f.data.Path != "" {
		preferred = "adamw" // on ordinary tables it fits better, and its probabilities mean more
	}
	solver, err := catalog.ParseSolver(cmp.Or(f.solver, preferred))
	if err != nil {
		return usage(err)
	}
	problem, err := f.chosenProblem(command)
	if err != nil {
		return err
	}
	solver = solver.For(problem)
	if err := solver.Suits(problem); err != nil {
		return usage(err)
	}
	if n := f.options.Evaluations; n > 0 && n < solver.Cost() {
		return usage(fmt.Errorf("one step of %s takes %d evaluations, and --evaluations is %d", solver.Name, solver.Cost(), n))
	}
	instance, err := solver.Instance(problem, f.seed)
	if err != nil {
		return err
	}

	result, err := f.train(command.Context(), stderr, problem, instance, solver)
	dir := f.options.Checkpoint.Dir
	if err == nil && dir != "" {
		err = saved.Model{Problem: problem.Canonical, Network: instance.Network, Schema: instance.Schema}.Save(dir, instance.Model.Weights)
	}
	if result != nil && dir != "" {
		// The history of a run that failed helps to see why.
		err = cmp.Or(err, writeHistory(stderr, dir, result))
	}
	switch {
	case errors.Is(err, solvers.ErrNotFinite):
		return fmt.Errorf("%w\nThe run diverged. Try a lower rate or a clip; 'basin list solvers' shows the settings", err)
	case errors.Is(err, context.Canceled) && dir != "" && result != nil:
		fmt.Fprintf(stderr, "Saved at step %d. Run the same command to carry on.\n", result.Last.Step)
		return err
	case err != nil:
		return err
	}
	return printOutcome(command.OutOrStdout(), newOutcome(problem, instance, solver, f.seed, result), f.json)
}

func (f *trainFlags) chosenProblem(command *cobra.Command) (*catalog.Problem, error) {
	if catalog.TakesText(f.problem) && f.data.Path != "" {
		return f.data.textProblem(command, f.problem, f.model)
	}
	if problem, err := f.data.problem(command, f.model); problem != nil || err != nil {
		return problem, err
	}
	problem, err := catalog.ParseProblem(f.problem, f.model)
	if errors.Is(err, catalog.ErrNotInstalled) {
		return nil, err
	}
	return problem, usage(err)
}

// train runs the solver under a progress bar.
func (f *trainFlags) train(ctx context.Context, stderr io.Writer, problem *catalog.Problem, instance *catalog.Instance, solver *catalog.Solver) (*train.Result, error) {
	options := f.options
	steps := options.Evaluations / solver.Cost()
	if steps == 0 {
		steps = cmp.Or(options.Steps, problem.Steps)
		options.Steps = steps
	}
	method, err := solver.New(catalog.Run{Model: instance.Trained(), Steps: steps, Seed: random.Named(f.seed, "solver"), Threads: options.Threads})
	if err != nil {
		return nil, usage(err)
	}

	bar := newProgress(stderr, solver.Name, steps)
	defer bar.close()
	options.OnStep = func(done int, _ float64) error {
		if done%(steps/1000+1) == 0 {
			bar.set(done, steps)
		}
		return nil
	}
	options.Watch = len(problem.Extras) > 0
	options.Checkpoint.Warn = func(err error) { fmt.Fprintln(bar, "basin: warning:", printable(err.Error())) }
	data, model, _ := strings.Cut(problem.Canonical, " ")
	options.Checkpoint.SettingsSuffice = true // Canonical has the hash of any file
	options.Checkpoint.Settings = map[string]string{
		"problem": data, "model": model, "solver": solver.Identity(), "seed": fmt.Sprint(f.seed),
		"steps": fmt.Sprint(options.Steps), "evaluations": fmt.Sprint(options.Evaluations),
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
