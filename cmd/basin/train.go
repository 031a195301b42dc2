package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/train/catalog"
)

type trainFlags struct {
	runFlags
	problem, model string
	data           *dataFlags
	// stored has, by flag, the earlier run's spelling of a problem or model that is the same.
	stored map[string]string
}

func newTrainCommand() *cobra.Command {
	var f trainFlags
	command := &cobra.Command{
		Use:   "train (--problem P | --data FILE)",
		Short: "Train one model with one solver",
		Long: "Train one model with one solver, and score the iterate that validated best on the test set.\n" +
			"With --out the run is saved as it goes, and the same command carries on from there.\n" +
			"A flag that is left out takes its value from that run. A larger budget extends a run that has finished.",
		Example: "  basin train --problem digits\n" +
			"  basin train --problem digits --model mlp:widths=128x64 --solver adam:rate=0.003 --out run\n" +
			"  basin train --data penguins.csv --target species --out run",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.openEarlier(); err != nil {
				return err
			}
			if err := cmp.Or(f.inherit(command), f.check(command)); err != nil {
				return usage(err)
			}
			f.options.Checkpoint.Notes, f.modelFiles = noteFlags(command), networkFiles
			return f.device.using(command, f.localRank, func(gpu *graph.Device) error { return f.run(command, gpu) })
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(once(&f.problem), "problem", "a built-in problem; see 'basin list'")
	flags.Var(once(&f.model), "model", "linear, logistic, mlp or cnn, with settings (default: the problem's)")
	flags.Var(once(&f.solver), "solver", "a solver, with settings (default powerhp; with --data, auto)")
	f.addTo(command, "the problem's", "about a hundredth of the budget")
	f.data = addDataFlags(command)
	return command
}

func (f *trainFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	switch {
	case cmp.Or(f.problem, f.stored["problem"]) == "" && !given("data"):
		return errors.New("say what to train on, as in --problem digits or --data table.csv")
	case given("problem") && given("data") && !catalog.TakesText(f.problem):
		return errors.New("give --problem or --data; only the problem characters takes a file")
	}
	return f.runFlags.check(command)
}

func (f *trainFlags) run(command *cobra.Command, gpu *graph.Device) error {
	preferred := "powerhp" // several of the built-in problems have bad minima to escape
	if f.data.Path != "" {
		preferred = "auto"
	}
	solver, err := f.chosenSolver(preferred)
	if err != nil {
		return usage(err)
	}
	problem, err := f.chosenProblem(command)
	if err != nil {
		return err
	}
	return f.fit(command, gpu, problem, solver)
}

func (f *trainFlags) chosenProblem(command *cobra.Command) (*catalog.Problem, error) {
	spec, model := cmp.Or(f.stored["problem"], f.problem), cmp.Or(f.stored["model"], f.model)
	f.data.settings, f.data.began = cmp.Or(f.stored["data-settings"], f.data.settings), f.earlier.fileHash()
	if catalog.TakesText(spec) && f.data.Path != "" {
		return f.data.textProblem(command, spec, model)
	}
	if problem, err := f.data.problem(command, model); problem != nil || err != nil {
		return problem, err
	}
	problem, err := catalog.ParseProblem(spec, model)
	if errors.Is(err, catalog.ErrNotInstalled) {
		return nil, err
	} else if err != nil {
		return nil, usage(err)
	}
	problem.Name = cmp.Or(f.problem, catalog.Brief(spec))
	return problem, nil
}
