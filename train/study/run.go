package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/report"
	"github.com/basinopt/basin/train/study/internal/store"
)

// Options say where and how a study runs. None of them changes a result, but for the rounding of a Device.
type Options struct {
	// Dir keeps the results and gets the report. Without it, nothing is written.
	// If it has a report with trials that this study lacks, that report moves into its folder "earlier".
	Dir string
	// Overwrite replaces the plan and the report in Dir, whatever they are of. Trials are always kept.
	// Without it, a report without its plan is an [ErrOccupied].
	Overwrite bool
	// Notes are saved in Dir for [ReadSaved].
	Notes map[string]string
	// Workers is the number of trials at a time, each on one thread. The default is the number of cores.
	Workers int
	// Device is the GPU that the trials share. Workers is then 1 by default. Its trials stand in for those of the CPU,
	// except under a budget in Seconds. If it fails or runs out of memory, the study stops, and that trial has no result.
	Device *graph.Device

	// Shard runs only part of the trials: that with this number, from 1 to Shards. All shards share Dir.
	// One that finds tuning unfinished helps to finish it, and the last to end writes the report.
	Shard, Shards int
	// TuneOnly stops after the tuning trials, so that a scheduler can run all of those first.
	TuneOnly bool

	// Log is told what was understood of data files, and which problems are skipped.
	Log io.Writer
	// Progress is called at the start and after each trial, never concurrently. It counts this call's trials only.
	Progress func(done, total int)
}

// Run runs the trials that Dir does not hold yet. If ctx is cancelled or a result cannot be saved,
// only the trials under way are lost. A trial that fails is a result, not an error.
func (s *Study) Run(ctx context.Context, o Options) (*Results, error) {
	if err := s.checkOptions(o); err != nil {
		return nil, invalidError{err}
	}
	if s.landscape {
		return &Results{}, drawLandscape(o)
	}
	if o.Device != nil {
		placed := *s
		s, placed.device, o.Workers = &placed, o.Device, max(o.Workers, 1)
	}
	o.Workers, o.Shard, o.Shards = cmp.Or(o.Workers, runtime.GOMAXPROCS(0)), max(o.Shard, 1), max(o.Shards, 1)
	o.Log = cmp.Or(o.Log, io.Discard)
	p, err := s.prepare(o.Dir, o.Log)
	if err != nil {
		return nil, err
	}
	p.Notes = o.Notes
	p.SetGPU(o.Device != nil)
	f, err := p.openFolder(o.Dir, o.Overwrite)
	if err == nil {
		err = f.claim(p.Plan, o.Log)
	}
	if err != nil {
		return nil, err
	}
	records := f.records
	r := &runner{prepared: p, Options: o, records: records}
	if err := errors.Join(r.run(ctx), records.Close()); err != nil {
		return nil, err
	}
	if err := records.Refresh(); err != nil {
		return nil, err
	}
	results := newResults(p.Plan, records)
	if o.Dir == "" || o.Shards > 1 && results.Left > 0 {
		return results, nil
	}
	return results, results.WriteReport(o.Dir)
}

func drawLandscape(o Options) error {
	if err := occupied(o.Dir, report.Files(o.Dir)); err != nil && !o.Overwrite && !report.IsLandscape(o.Dir) {
		return err
	}
	return report.Landscape(o.Dir)
}

func (s *Study) checkOptions(o Options) error {
	switch {
	case o.Workers < 0:
		return errors.New("the number of workers must not be negative")
	case (o.Shard != 0 || o.Shards != 0) && (o.Shard < 1 || o.Shard > o.Shards):
		return fmt.Errorf("there is no shard %d of %d: shards count from 1", o.Shard, o.Shards)
	case o.Dir == "" && (o.Shards > 1 || o.TuneOnly || s.landscape):
		return errors.New("this run needs a folder for its results")
	}
	return nil
}

type runner struct {
	*prepared
	Options
	records *store.Store

	mu          sync.Mutex
	done, total int
}

func (r *runner) run(ctx context.Context) error {
	tuning := r.Missing(r.TuningTrials(), r.records, r.Shards)[r.Shard]
	if r.TuneOnly {
		return r.work(ctx, tuning, 0, false)
	}
	reported := func() []plan.Trial { return r.Missing(r.ReportedTrials(r.records), r.records, r.Shards)[r.Shard] }
	later := len(reported())
	if err := r.work(ctx, tuning, later, false); err != nil {
		return err
	}
	if r.Shards > 1 && later > 0 {
		// Waiting for other shards could take for ever. Each helper starts at another place, and skips what turns up meanwhile.
		others := r.Missing(r.TuningTrials(), r.records, 1)[1]
		first := len(others) * (r.Shard - 1) / r.Shards
		if err := r.work(ctx, slices.Concat(others[first:], others[:first]), later, true); err != nil {
			return err
		}
	}
	return r.work(ctx, reported(), 0, false)
}

// work runs trials side by side. later is the number still to come after them.
func (r *runner) work(ctx context.Context, trials []plan.Trial, later int, contested bool) error {
	r.total = r.done + len(trials) + later
	r.advance(0)
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(r.Workers)
	var refreshed time.Time
	for _, t := range trials {
		if running.Err() != nil {
			break
		}
		if contested && time.Since(refreshed) > time.Second {
			if err := r.records.Refresh(); err != nil {
				return errors.Join(err, group.Wait())
			}
			refreshed = time.Now()
		}
		group.Go(func() error {
			if r.records.Get(r.ID(t)) == nil {
				record, err := r.trial(running, t)
				if record == nil {
					return err
				}
				if err := r.records.Add(record); err != nil {
					return err
				}
			}
			r.advance(1)
			return nil
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (r *runner) advance(trials int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done += trials; r.Progress != nil {
		r.Progress(r.done, r.total)
	}
}
