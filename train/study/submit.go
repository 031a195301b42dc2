package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/slurm"
	"github.com/basinopt/basin/train/study/internal/store"
)

// Every task pays for the scheduler and for reading the folder, so it should have a good many trials.
const (
	trialsPerWorker = 10
	defaultTasks    = 200
)

// Slurm says how Submit uses a cluster.
type Slurm struct {
	// Dir keeps the results, and Program is the basin command. Every node must see both, and any data files.
	Dir, Program string
	// Workers is the number of cores in a task. The default is 1.
	Workers int
	// Tasks is the size of each array, within the cluster's limit. The default is a task for ten trials a core, up to 200.
	Tasks int
	// Options are further arguments for sbatch, such as "--partition=short".
	Options []string
	// Wait makes Submit return only when the report is written.
	Wait bool
	// DryRun, if set, gets the sbatch commands, and nothing is submitted or written.
	DryRun io.Writer
	// Log is told what was submitted.
	Log io.Writer
}

// Submit queues what is missing of a study file or built-in study: an array of tuning trials, then one
// of reported trials, then the report. To spread a study with code of your own, use Options.Shard.
func Submit(ctx context.Context, name string, cluster Slurm) error {
	s, file, err := load(name)
	switch {
	case err != nil:
		return err
	case s.landscape:
		return invalidError{fmt.Errorf("%s has no trials to submit: run it instead", name)}
	case cluster.Dir == "" || cluster.Program == "" || min(cluster.Workers, cluster.Tasks) < 0:
		return invalidError{errors.New("submitting needs a folder and the basin command, and no negative number of workers or tasks")}
	}
	cluster.Workers, cluster.Log = max(cluster.Workers, 1), cmp.Or(cluster.Log, io.Discard)
	p, err := s.prepare(cluster.Log)
	if err != nil {
		return err
	}
	if err := slurm.Installed(); err != nil && cluster.DryRun == nil {
		return err
	}
	if cluster.Dir, err = filepath.Abs(cluster.Dir); err != nil {
		return err
	}
	records, err := openRecords(cluster.Dir)
	if err != nil {
		return err
	}
	// Tasks read a copy, so that editing the file does not change jobs that are still queued.
	snapshot, err := file.Snapshot()
	if err != nil {
		return err
	}
	chain := slurm.Chain{Dir: filepath.Join(cluster.Dir, "slurm"), Options: cluster.Options, Wait: cluster.Wait}
	copyPath := filepath.Join(chain.Dir, fmt.Sprintf("study-%.12s.yaml", store.Identify(snapshot)))
	chain.Jobs = cluster.jobs(p.Plan, records, copyPath, slurm.MaxTask(ctx))
	if chain.Jobs == nil {
		fmt.Fprintln(cluster.Log, "Every trial has a result: there is nothing to submit.")
	}
	if cluster.DryRun != nil {
		return chain.Print(cluster.DryRun)
	}
	if err := cmp.Or(p.Save(cluster.Dir), os.MkdirAll(chain.Dir, 0o777)); err != nil {
		return err
	}
	if chain.Jobs == nil {
		return newResults(p.Plan, records).WriteReport(cluster.Dir)
	}
	if err := replace.File(copyPath, snapshot); err != nil {
		return err
	}
	return chain.Submit(ctx, cluster.Log)
}

func (c Slurm) jobs(p *plan.Plan, records *store.Store, file string, limit int) (jobs []slurm.Job) {
	array := func(name string, trials iter.Seq[plan.Trial], flags ...string) {
		missing := len(p.Missing(trials, records, 1)[1])
		if missing == 0 {
			return
		}
		shards := min(limit, cmp.Or(c.Tasks, min(defaultTasks, max(1, missing/(trialsPerWorker*c.Workers)))))
		jobs = append(jobs, slurm.Job{
			Name: name, CPUs: c.Workers, Shards: shards, Tasks: slices.Sorted(maps.Keys(p.Missing(trials, records, shards))),
			Command: append([]string{c.Program, "study", "run", file, "--out", c.Dir, "--workers", strconv.Itoa(c.Workers)}, flags...),
		})
	}
	array("tune", p.TuningTrials(), "--tune-only")
	array("trials", p.ReportedTrials(records))
	if jobs == nil {
		return nil
	}
	return append(jobs, slurm.Job{Name: "report", CPUs: 1, Command: []string{c.Program, "study", "report", c.Dir}})
}
