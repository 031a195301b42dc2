package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study"
)

// comparison holds the flags of basin compare.
type comparison struct {
	study.Study
	problems, solvers []string
	data              *dataFlags
	model             string
	options           study.Options
	device            deviceFlags
	json              bool
}

func newCompareCommand() *cobra.Command {
	c := new(comparison)
	command := &cobra.Command{
		Use:   "compare",
		Short: "Compare solvers on paired trials",
		Long: `Compare solvers on paired trials: within a trial, all have the same data, start and batches.

With no flags, it compares all solvers on digits, and the gradient solvers on phase retrieval.
Solvers run at their defaults, with the rates that the problem presets, unless you give --tune.`,
		Example: `  basin compare --problem phase-retrieval:d=200 --solver powerhp --solver adam --trials 20
  basin compare --data flowers.csv --target species --tune 16 --out flowers`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command) },
	}
	flags := command.Flags()
	flags.StringArrayVar(&c.problems, "problem", nil, "a `problem`, with any settings; may be repeated")
	flags.StringArrayVar(&c.solvers, "solver", nil, "a `solver`, with any settings; may be repeated (default all)")
	flags.StringVar(&c.model, "model", "", "the `model` for problems that take one")
	flags.IntVar(&c.Steps, "steps", 0, "steps in a trial (default the problem's own)")
	flags.IntVar(&c.Evaluations, "evaluations", 0, "forward passes in a trial, in place of --steps")
	flags.Float64Var(&c.Seconds, "seconds", 0, "time of a trial's training steps, in place of --steps")
	flags.IntVar(&c.Trials, "trials", 0, "trials for each problem and solver (default 12)")
	flags.Uint64Var(&c.Seed, "seed", 1, "seed of the data, starts and batches")
	flags.IntVar(&c.Tune.Candidates, "tune", 0, "first tune each solver, with this many `candidates`")
	flags.IntVar(&c.TuneRepeats, "tune-repeats", 0, "independent tunings, which the trials take in turn (default 12)")
	flags.StringVar(&c.options.Dir, "out", "", "`folder` to keep the results in, with a report; flags that are left out are those of the study in it")
	addOverwriteFlag(command, &c.options.Overwrite)
	flags.IntVar(&c.options.Workers, "workers", 0, "trials at a time (default the number of cores, or 1 on a GPU)")
	c.device.addTo(command)
	flags.BoolVar(&c.json, "json", false, "print a line of JSON for each problem and solver")
	c.data = addDataFlags(command)
	command.MarkFlagsMutuallyExclusive("steps", "evaluations", "seconds")
	return command
}

func (c *comparison) run(command *cobra.Command) error {
	if err := checkPositive(command, "steps", "evaluations", "trials", "tune", "tune-repeats", "workers"); err != nil {
		return err
	}
	if command.Flags().Changed("seconds") && !(c.Seconds > 0) {
		return usage(errors.New("--seconds must be above 0"))
	}
	if c.options.Overwrite && c.options.Dir == "" {
		return usage(errors.New("--overwrite needs --out"))
	}
	earlier, err := earlierStudy(c.options)
	if err == nil && earlier != nil {
		err = usage(c.inherit(command, earlier))
	}
	if err == nil {
		err = c.chooseProblems(command)
	}
	if err == nil && earlier != nil {
		err = cmp.Or(usage(c.inheritProblems(command, earlier)), refuseOtherStudy(c.options.Dir, earlier, &c.Study))
	}
	if err != nil {
		return err
	}
	c.options.Notes = noteFlags(command)
	return c.device.using(command, 0, func(d *graph.Device) error {
		c.options.Device = d
		return c.runStudies(command)
	})
}

func (c *comparison) runStudies(command *cobra.Command) error {
	for i, s := range c.studies() {
		if i > 0 && !c.json {
			fmt.Fprintln(command.OutOrStdout())
		}
		results, err := runStudy(command, &s, c.options)
		if err == nil {
			err = printResults(command.OutOrStdout(), results, c.json)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) chooseProblems(command *cobra.Command) error {
	for _, spec := range c.problems {
		problem := study.Problem{Name: spec, Spec: spec, Model: c.model}
		if catalog.TakesText(spec) {
			problem.Data = c.data.File
		}
		c.Problems = append(c.Problems, problem)
	}
	if c.data.Path != "" && slices.ContainsFunc(c.problems, catalog.TakesText) {
		if c.data.settings != "" {
			return usage(errTextSettings)
		}
	} else if c.data.Path != "" {
		c.Problems = append(c.Problems, study.Problem{Name: c.data.Path, Data: c.data.File, Spec: c.data.settings, Model: c.model})
	} else if _, err := c.data.problem(command, c.model); err != nil {
		return err
	}
	return nil
}

// studies fills in the defaults. With no flags there are two, as the zeroth-order solvers sit out phase retrieval.
func (c *comparison) studies() []study.Study {
	var gradient []study.Solver
	for _, spec := range c.solvers {
		c.Solvers = append(c.Solvers, study.Solver{Spec: spec})
	}
	if c.solvers == nil {
		for _, entry := range catalog.Solvers() {
			c.Solvers = append(c.Solvers, study.Solver{Spec: entry.Name})
			if solver, err := catalog.ParseSolver(entry.Name); err == nil && !solver.ZerothOrder() {
				gradient = append(gradient, study.Solver{Spec: entry.Name})
			}
		}
	}
	if c.Problems != nil {
		return []study.Study{c.Study}
	}
	c.Problems = []study.Problem{{Name: "digits", Spec: "digits", Model: c.model}, {Spec: "phase-retrieval:d=150"}}
	if c.solvers != nil || c.options.Dir != "" {
		return []study.Study{c.Study}
	}
	digits, phase := c.Study, c.Study
	digits.Problems, phase.Problems, phase.Solvers = c.Problems[:1], c.Problems[1:], gradient
	return []study.Study{digits, phase}
}

func checkPositive(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if n, _ := command.Flags().GetInt(name); command.Flags().Changed(name) && n < 1 {
			return usage(fmt.Errorf("--%s must be at least 1", name))
		}
	}
	return nil
}

// runStudy runs a study under a progress bar.
func runStudy(command *cobra.Command, s *study.Study, options study.Options) (*study.Results, error) {
	bar := newProgress(command.ErrOrStderr(), "trials", 0)
	defer bar.close()
	options.Log, options.Progress = flagWriter{bar}, bar.set
	results, err := s.Run(command.Context(), options)
	return results, studyError(err)
}

func studyError(err error) error {
	if errors.Is(err, study.ErrInvalid) {
		return usage(err)
	} else if errors.Is(err, study.ErrOccupied) {
		return fmt.Errorf("%w with --overwrite", err)
	}
	return err
}

func printResults(out io.Writer, results *study.Results, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(out, printable(results.String()))
		return err
	}
	type difference struct {
		Against string `json:"against"`
		Mean    figure `json:"mean"`
		Low     figure `json:"low"`
		High    figure `json:"high"`
		P       figure `json:"p"`
	}
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for _, r := range results.Rows {
		differences := []difference{}
		for _, d := range r.Differences {
			differences = append(differences, difference{d.Against, figure(d.Mean), figure(d.Low), figure(d.High), figure(d.P)})
		}
		if err := lines.Encode(struct {
			Problem     string       `json:"problem"`
			Solver      string       `json:"solver"`
			Label       string       `json:"label"`
			Settings    string       `json:"settings"`
			Trials      int          `json:"trials"`
			Failed      int          `json:"failed"`
			Metric      string       `json:"metric"`
			Mean        figure       `json:"mean"`
			Low         figure       `json:"mean_low"`
			High        figure       `json:"mean_high"`
			Median      figure       `json:"median"`
			SuccessRate figure       `json:"success_rate,omitzero"`
			Beats       []string     `json:"beats"`
			Differences []difference `json:"differences"`
			Seconds     float64      `json:"seconds"`
		}{r.Problem, r.Solver, r.Label, r.Settings, r.Done + r.Failed, r.Failed, r.Metric,
			figure(r.Mean), figure(r.Low), figure(r.High), figure(r.Median), figure(r.SuccessRate), append([]string{}, r.Beats...), differences, r.Seconds}); err != nil {
			return err
		}
	}
	return nil
}
