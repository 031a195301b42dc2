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
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	// A Program that "go run" built is copied into Dir, as it may be gone before the jobs start.
	Dir, Program string
	// Overwrite is as in [Options].
	Overwrite bool
	// Workers is the number of cores in a task. The default is 1.
	Workers int
	// Tasks is the size of each array, within the cluster's limit. The default is a task for ten trials a core, up to 200.
	Tasks int
	// Concurrent limits the tasks of an array that run at a time. The default is no limit.
	Concurrent int
	// GPU asks for a card for each task of trials, and runs them there. TF32 then lets it round the operands of products.
	GPU, TF32 bool
	// Options are further arguments for sbatch, such as "--partition=short". A dependency joins basin's own.
	Options []string
	// Wait makes Submit return only when the report is written.
	Wait bool
	// DryRun, if set, gets the sbatch commands, and nothing is submitted or written.
	DryRun io.Writer
	// Log is told what was submitted.
	Log io.Writer
}

// Submit queues what is missing of a study file or built-in study: an array of tuning trials, then one
// of reported trials, then the report. It leaves out tasks that are pending or running, and if the cluster
// refuses a job it cancels those that it had queued. To spread a study with code of your own, use Options.Shard.
func Submit(ctx context.Context, name string, cluster Slurm) error {
	s, err := load(name)
	switch {
	case err != nil:
		return err
	case s.landscape:
		return invalidError{fmt.Errorf("%s has no trials to submit: run it instead", name)}
	case cluster.Dir == "" || cluster.Program == "" || min(cluster.Workers, cluster.Tasks, cluster.Concurrent) < 0:
		return invalidError{errors.New("submitting needs a folder and the basin command, and no negative number of workers or tasks")}
	}
	cluster.Workers, cluster.Log = max(cluster.Workers, 1), cmp.Or(cluster.Log, io.Discard)
	p, err := s.prepare(cluster.Dir, cluster.Log)
	if err != nil {
		return err
	}
	p.SetGPU(cluster.GPU)
	if err := slurm.Installed(); err != nil && cluster.DryRun == nil {
		return err
	}
	if cluster.Dir, err = filepath.Abs(cluster.Dir); err != nil {
		return err
	}
	// Tasks read a copy, so that editing the file does not change jobs that are still queued.
	snapshot, err := s.snapshot()
	if err != nil {
		return err
	}
	return cluster.submit(ctx, p, snapshot)
}

func (c Slurm) submit(ctx context.Context, study *prepared, snapshot []byte) error {
	chain := &slurm.Chain{Dir: filepath.Join(c.Dir, "slurm"), Options: c.Options, Concurrent: c.Concurrent}
	studyPath := filepath.Join(chain.Dir, fmt.Sprintf("study-%.12s.yaml", store.Identify(snapshot)))
	copies := map[string][]byte{studyPath: snapshot}
	if builtByGoRun.MatchString(filepath.ToSlash(c.Program)) {
		program, err := os.ReadFile(c.Program)
		if err != nil {
			return err
		}
		c.Program = filepath.Join(chain.Dir, fmt.Sprintf("program-%.12s", store.Identify(program)), filepath.Base(c.Program))
		copies[c.Program] = program
	}
	// The queue is read before the records, so that a task which ends in between is in one of them.
	queue, err := queuedStages(ctx, chain, studyPath)
	if err != nil {
		return err
	}
	f, err := study.openFolder(c.Dir, c.Overwrite)
	if err != nil {
		return err
	}
	p, records := study.Plan, f.records
	switch chain.Jobs = c.jobs(p, records, queue, studyPath, chain.MaxTask(ctx)); {
	case len(queue) > 0:
		queued := slices.Concat(queue[tuneStage], queue[trialsStage], queue[reportStage])
		fmt.Fprintf(c.Log, "Already queued, and not submitted again: job %s%s.\n", strings.Join(ids(queued), ", "), slurm.On(queued[0].Cluster))
	case chain.Jobs == nil:
		fmt.Fprintln(c.Log, "Every trial has a result: there is nothing to submit.")
	}
	if c.DryRun != nil {
		return chain.Print(c.DryRun)
	}
	if err := f.claim(p, c.Log); err != nil {
		return err
	}
	if chain.Jobs == nil && len(queue) == 0 {
		return newResults(p, records).WriteReport(c.Dir)
	}
	for path, content := range copies {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), replace.File(path, content)); err != nil {
			return err
		}
	}
	if copies[c.Program] != nil {
		if err := os.Chmod(c.Program, 0o755); err != nil {
			return err
		}
	}
	if err := chain.Submit(ctx, c.Log); err != nil || !c.Wait {
		return err
	}
	return chain.Wait(ctx)
}

// builtByGoRun matches a program in go's temporary folder or in its cache.
var builtByGoRun = regexp.MustCompile(`/go-build\d+/|/[0-9a-f]{64}-d/`)

// The jobs of a study, in their order.
const (
	tuneStage   = "tune"
	trialsStage = "trials"
	reportStage = "report"
)

// queuedStages returns the folder's unfinished jobs by stage. Those of another study would overwrite this one's plan.
func queuedStages(ctx context.Context, chain *slurm.Chain, studyPath string) (map[string][]slurm.Queued, error) {
	if slurm.Installed() != nil {
		return nil, nil //nolint:nilerr // A dry run needs no Slurm.
	}
	jobs, err := chain.Queue(ctx)
	stages := map[string][]slurm.Queued{}
	for _, job := range jobs {
		stage := trialsStage
		switch {
		case job.Shards == 0:
			stage = reportStage
		case !job.Mentions(filepath.Base(studyPath)):
			return nil, fmt.Errorf("%s has jobs of another study, or of this one before it was edited: let them end, or run %s",
				filepath.Dir(chain.Dir), slurm.CancelCommand(job.Cluster, ids(jobs)))
		case job.Mentions(" --tune-only --shard "):
			stage = tuneStage
		}
		stages[stage] = append(stages[stage], job)
	}
	return stages, err
}

func ids(jobs []slurm.Queued) (all []string) {
	for _, job := range jobs {
		all = append(all, job.ID)
	}
	return all
}

// jobs returns what is neither done nor queued.
func (c Slurm) jobs(p *plan.Plan, records *store.Store, queue map[string][]slurm.Queued, file string, limit int) (jobs []slurm.Job) {
	var earlier []string // the queued jobs of the stages so far
	anyMissing := false
	array := func(stage string, trials iter.Seq[plan.Trial], flags ...string) {
		if c.GPU {
			flags = append([]string{"--device", "cuda", "--tf32=" + strconv.FormatBool(c.TF32)}, flags...)
		}
		missing := len(p.Missing(trials, records, 1)[1])
		anyMissing = anyMissing || missing > 0
		shards := min(limit, cmp.Or(c.Tasks, min(defaultTasks, max(1, missing/(trialsPerWorker*c.Workers)))))
		var queued []int
		for _, job := range queue[stage] {
			shards, queued = job.Shards, append(queued, job.Tasks...)
		}
		tasks := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Missing(trials, records, shards))), func(task int) bool { return slices.Contains(queued, task) })
		if len(tasks) > 0 {
			jobs = append(jobs, slurm.Job{
				Name: stage, CPUs: c.Workers, GPU: c.GPU, Shards: shards, Tasks: tasks, After: earlier,
				Command: append([]string{c.Program, "study", "run", file, "--out", c.Dir, "--workers", strconv.Itoa(c.Workers)}, flags...),
			})
		}
		earlier = slices.Concat(earlier, ids(queue[stage]))
	}
	array(tuneStage, p.TuningTrials(), "--tune-only")
	array(trialsStage, p.ReportedTrials(records))
	// A queued report may come too soon for these tasks, but the last of them writes one too.
	if !anyMissing || queue[reportStage] != nil {
		return jobs
	}
	return append(jobs, slurm.Job{Name: reportStage, CPUs: 1, After: earlier, Command: []string{c.Program, "study", "report", c.Dir}})
}
