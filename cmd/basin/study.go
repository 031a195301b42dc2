package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/train/study"
)

func newStudyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "study",
		Short: "Tune and compare solvers, here or on a cluster, and report",
		Long: `Tune and compare solvers, here or on a cluster, and report.

SPEC is a built-in study (` + strings.Join(study.BuiltIn(), ", ") + `)
or a file such as:

  problems: ["phase-retrieval:d=150", digits]
  solvers: [powerhp, sgd, adam]
  steps: 5000
  trials: 20
  seed: 1
  tune: {candidates: 16, repeats: 12}   # leave out to use the defaults`,
		RunE: func(_ *cobra.Command, args []string) error {
			return usage(fmt.Errorf("study needs one of run, submit, status and report, not %q", strings.Join(args, " ")))
		},
	}
	command.AddCommand(newStudyRunCommand(), newStudySubmitCommand(), newStudyStatusCommand(), newStudyReportCommand())
	return command
}

func addOverwriteFlag(command *cobra.Command, overwrite *bool) {
	command.Flags().BoolVar(overwrite, "overwrite", false, "replace the plan and the report in --out, whatever they are of; trials are kept")
}

func addOutFlag(command *cobra.Command, dir *string) {
	command.Flags().StringVar(dir, "out", "", "`folder` for the results and the report; trials that it holds are not run again")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *dir == "" {
			return errors.New("give a folder for the results with --out")
		}
		return checkPositive(command, "workers", "tasks", "trials", "concurrent")
	}
}

// loadStudy returns the study to run and, if there is one, the one that it carries on from.
func loadStudy(name string, o study.Options) (*study.Study, *study.Saved, error) {
	s, err := study.Load(name)
	if err != nil {
		return nil, nil, studyError(err)
	}
	earlier, err := earlierStudy(o)
	return s, earlier, cmp.Or(err, refuseOtherStudy(o.Dir, earlier, s))
}

func newStudyRunCommand() *cobra.Command {
	var (
		options study.Options
		device  deviceFlags
		trials  int
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "run SPEC --out DIR",
		Short: "Run what is missing of a study on this machine",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, earlier, err := loadStudy(args[0], options)
			if err != nil {
				return err
			}
			if n := inheritedTrials(earlier, s); trials == 0 && n > 0 {
				_ = command.Flags().Set("trials", strconv.Itoa(n)) // any whole number is valid
			}
			s.Trials, options.Notes = cmp.Or(trials, s.Trials), noteFlags(command)
			var results *study.Results
			// Shards on one machine take its cards in turn.
			if err := device.using(command, max(options.Shard-1, 0), func(d *graph.Device) (err error) {
				options.Device = d
				results, err = runStudy(command, s, options)
				return err
			}); err != nil {
				return err
			}
			if results.Left > 0 {
				fmt.Fprintf(command.ErrOrStderr(), "This part is done. %s\n", counts(results))
				return nil
			}
			return announce(command, results, options.Dir, asJSON)
		},
	}
	addOutFlag(command, &options.Dir)
	addOverwriteFlag(command, &options.Overwrite)
	flags := command.Flags()
	flags.IntVar(&options.Workers, "workers", 0, "trials at a time (default the number of cores, or 1 on a GPU)")
	device.addTo(command)
	flags.Func("shard", "run only part `i/n`, from 1/n to n/n, for any scheduler", func(text string) error {
		i, n, _ := strings.Cut(text, "/")
		options.Shard, _ = strconv.Atoi(i)
		options.Shards, _ = strconv.Atoi(n)
		if options.Shard < 1 || options.Shard > options.Shards {
			return errors.New("write i/n, with i from 1 to n, as in 1/8")
		}
		return nil
	})
	flags.IntVar(&trials, "trials", 0, "reported trials, in place of the study's own number")
	flags.BoolVar(&options.TuneOnly, "tune-only", false, "stop after the tuning trials")
	flags.BoolVar(&asJSON, "json", false, "print a line of JSON for each problem and solver")
	return command
}

func newStudySubmitCommand() *cobra.Command {
	var (
		cluster study.Slurm
		device  deviceFlags
		dryRun  bool
	)
	command := &cobra.Command{
		Use:     "submit SPEC --out DIR [-- SBATCH_OPTION...]",
		Short:   "Queue what is missing of a study on Slurm",
		Example: "  basin study submit study.yaml --out results -- --partition=short --time=30",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args, cluster.Options = args[:dash], args[dash:]
			}
			return cobra.ExactArgs(1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) (err error) {
			if cluster.GPU, cluster.TF32 = device.isGPU(), device.tf32; device.choice.numbered || cluster.TF32 && !cluster.GPU {
				return usage(errors.New("give --device cuda, with no number, since Slurm chooses the card"))
			}
			if _, _, err := loadStudy(args[0], study.Options{Dir: cluster.Dir, Overwrite: cluster.Overwrite}); err != nil {
				return err
			}
			if cluster.Program, err = os.Executable(); err != nil {
				return err
			}
			if cluster.Log = command.ErrOrStderr(); dryRun {
				cluster.DryRun = command.OutOrStdout()
			}
			if err := study.Submit(command.Context(), args[0], cluster); err != nil || dryRun || !cluster.Wait {
				return studyError(err)
			}
			results, err := study.Open(cluster.Dir)
			if err != nil {
				return err
			}
			if results.Left > 0 {
				return fmt.Errorf("the jobs have ended with %d trials left: see the logs in %s, and submit again", results.Left, filepath.Join(cluster.Dir, "slurm"))
			}
			return announce(command, results, cluster.Dir, false)
		},
	}
	addOutFlag(command, &cluster.Dir)
	addOverwriteFlag(command, &cluster.Overwrite)
	flags := command.Flags()
	flags.IntVar(&cluster.Workers, "workers", 1, "cores in a task")
	device.addTo(command)
	flags.IntVar(&cluster.Tasks, "tasks", 0, "tasks in an array (default one for ten trials a core, up to 200)")
	flags.IntVar(&cluster.Concurrent, "concurrent", 0, "tasks of an array that may run at a time (default no limit)")
	flags.BoolVar(&cluster.Wait, "wait", false, "return when the report is written")
	flags.BoolVar(&dryRun, "dry-run", false, "print the sbatch commands, and submit nothing")
	return command
}

func newStudyStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status DIR",
		Short: "Count the trials that are done, failed and left",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			results, err := study.Open(args[0])
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "problem\tsolver\tdone\tfailed\tleft\ttuning left")
			for _, r := range results.Rows {
				fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\n", printable(r.Problem), printable(r.Solver), r.Done, r.Failed, r.Left, r.TuningLeft)
			}
			fmt.Fprintln(table, counts(results))
			return table.Flush()
		},
	}
}

func newStudyReportCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "report DIR",
		Short: "Write the report from the trials so far",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			results, err := study.Open(args[0])
			if _, absent := os.Stat(filepath.Join(args[0], "report.html")); err == nil && absent == nil && results.Done+results.Failed == 0 {
				err = fmt.Errorf("%s has no finished trial, so its report is left as it is", args[0])
			}
			if err == nil {
				err = results.WriteReport(args[0])
			}
			if err != nil {
				return err
			}
			if results.Left > 0 {
				fmt.Fprintf(command.ErrOrStderr(), "The study is unfinished. %s\n", counts(results))
			}
			return announce(command, results, args[0], asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each problem and solver")
	return command
}

func counts(r *study.Results) string {
	return fmt.Sprintf("Trials in all, with tuning: %d done, %d failed, %d left.", r.Done, r.Failed, r.Left)
}

func announce(command *cobra.Command, results *study.Results, dir string, asJSON bool) error {
	err := printResults(command.OutOrStdout(), results, asJSON)
	fmt.Fprintln(command.ErrOrStderr(), "The report is", printable(filepath.Join(dir, "report.html")))
	return err
}
