package train

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats/scalar"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

var update = flag.Bool("update", false, "write the sample of the latest format anew")

type makeSolver = func(loss *gorgonia.Node, steps int) gorgonia.Solver

var allSolvers = map[string]makeSolver{
	"sgd":  func(*gorgonia.Node, int) gorgonia.Solver { return &solvers.SGD{Momentum: 0.9} },
	"adam": func(*gorgonia.Node, int) gorgonia.Solver { return &solvers.Adam{} },
	"sam":  func(loss *gorgonia.Node, _ int) gorgonia.Solver { return &solvers.SAM{Loss: loss} },
	"muon": func(loss *gorgonia.Node, _ int) gorgonia.Solver {
		first := slices.DeleteFunc(loss.Graph().Inputs(), func(n *gorgonia.Node) bool { return n.Name() != "output.weight" })
		return &solvers.Muon{Exclude: first, Groups: []solvers.Group{{Weights: first, Rate: solvers.Constant(0.01)}}}
	},
	"schedule-free": func(*gorgonia.Node, int) gorgonia.Solver { return new(solvers.ScheduleFree) },
	"slgh":          func(loss *gorgonia.Node, n int) gorgonia.Solver { return &solvers.SLGH{Loss: loss, Steps: n} },
	"powerhp":       func(loss *gorgonia.Node, n int) gorgonia.Solver { return &solvers.PowerHP{Loss: loss, Steps: n} },
	"zovh":          func(loss *gorgonia.Node, n int) gorgonia.Solver { return &solvers.ZoVH{Loss: loss, Steps: n} },
}

// runUntil runs 10 steps with checkpoints, or is cancelled after the given step. It describes all that came of it but the times.
func runUntil(stop int, task *Task, solver makeSolver, c Checkpoint) (*Result, string, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r, err := Run(ctx, task, solver(task.Model.Loss, 10), Options{Steps: 10, ValidateEvery: 3, Checkpoint: c, OnStep: func(steps int, _ float64) error {
		if steps == stop {
			cancel()
		}
		return nil
	}})
	if r == nil {
		return nil, "", err
	}
	for i := range r.History {
		r.History[i].Elapsed = 0
	}
	return r, fmt.Sprint(r.History, r.Best.Step, r.Test, learnt(task)), err
}

func TestAResumedRunEqualsAnUnbrokenOne(t *testing.T) {
	for name, solver := range allSolvers {
		for _, task := range []func() *Task{classifier[float32], classifier[float64]} {
			_, want, err := runUntil(-1, task(), solver, Checkpoint{})
			if err != nil {
				t.Fatal(name, err)
			}
			c := Checkpoint{Dir: t.TempDir()}
			for _, stop := range []int{5, 6} {
				if _, _, err := runUntil(stop, task(), solver, c); !errors.Is(err, context.Canceled) {
					t.Fatal(name, err)
				}
			}
			// The second time, the run is already finished.
			for _, from := range []int{6, 10} {
				if r, got, err := runUntil(-1, task(), solver, c); err != nil || r.Resumed != from || got != want {
					t.Errorf("%s from step %d: error %v\n got %s\nwant %s", name, from, err, got, want)
				}
			}
		}
	}
}

func TestCheckpointsAreWrittenAtTheInterval(t *testing.T) {
	c, crash := Checkpoint{Dir: t.TempDir(), Every: time.Millisecond}, errors.New("crash")
	options := Options{Steps: 1 << 30, Checkpoint: c, OnStep: func(int, float64) error {
		if _, err := os.Stat(filepath.Join(c.Dir, previousFile)); err == nil {
			return crash
		}
		return nil
	}}
	if _, err := Run(t.Context(), parabola(3), &solvers.SGD{}, options); !errors.Is(err, crash) {
		t.Fatal(err)
	}
	if r, _ := Run(t.Context(), parabola(3), &solvers.SGD{}, options); r.Resumed == 0 {
		t.Error("a run that crashed after its second checkpoint began again from nothing")
	}
}

// interrupted returns a folder whose checkpoints are of steps 0 and 5.
func interrupted(t *testing.T) Checkpoint {
	c := Checkpoint{Dir: t.TempDir(), Settings: map[string]string{"rate": "0.1"}}
	if _, _, err := runUntil(5, classifier[float32](), allSolvers["adam"], c); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return c
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	if err := os.WriteFile(path, change(must(os.ReadFile(path))), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestADamagedCheckpoint(t *testing.T) {
	_, want, _ := runUntil(-1, classifier[float32](), allSolvers["adam"], Checkpoint{})
	for name, damage := range map[string]func([]byte) []byte{
		"empty":   func([]byte) []byte { return nil },
		"cut":     func(b []byte) []byte { return b[:len(b)-9] },
		"one bit": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"version": func(b []byte) []byte { b[len(magic)]++; return b },
	} {
		c := interrupted(t)
		var warning error
		c.Warn = func(err error) { warning = err }
		edit(t, filepath.Join(c.Dir, latestFile), damage)
		if _, got, err := runUntil(-1, classifier[float32](), allSolvers["adam"], c); err != nil || got != want || !errors.Is(warning, errDamaged) {
			t.Errorf("%s: error %v, warning %v, same result %t", name, err, warning, got == want)
		}
		edit(t, filepath.Join(c.Dir, latestFile), damage)
		edit(t, filepath.Join(c.Dir, previousFile), damage)
		if _, _, err := runUntil(-1, classifier[float32](), allSolvers["adam"], c); !errors.Is(err, errDamaged) {
			t.Errorf("%s, both files: error %v", name, err)
		}
	}
}

func TestASaveCutOffBetweenItsRenames(t *testing.T) {
	c := interrupted(t)
	if err := os.Rename(filepath.Join(c.Dir, latestFile), filepath.Join(c.Dir, previousFile)); err != nil {
		t.Fatal(err)
	}
	if r, _, err := runUntil(-1, classifier[float32](), allSolvers["adam"], c); err != nil || r.Resumed != 5 {
		t.Errorf("result %+v, error %v", r, err)
	}
}

func TestAFolderOfAnotherRunIsRefused(t *testing.T) {
	for want, change := range map[string]func(*Task, *makeSolver, *Checkpoint){
		"rate: was 0.1, now 0.2":     func(_ *Task, _ *makeSolver, c *Checkpoint) { c.Settings["rate"] = "0.2" },
		"clip: was not set, now 1":   func(_ *Task, _ *makeSolver, c *Checkpoint) { c.Settings["clip"] = "1" },
		"seed: was 1, now 2":         func(t *Task, _ *makeSolver, _ *Checkpoint) { t.Seed = 2 },
		"was float32, now float64":   func(t *Task, _ *makeSolver, _ *Checkpoint) { *t = *classifier[float64]() },
		"training data: was 45 rows": func(t *Task, _ *makeSolver, _ *Checkpoint) { t.Train.(*datasets.Set[float32]).X[7]++ },
		"solver: was adam, now sgd":  func(_ *Task, s *makeSolver, _ *Checkpoint) { *s = allSolvers["sgd"] },
		"solver.rate: was not set, now [0.5 ": func(_ *Task, s *makeSolver, _ *Checkpoint) {
			*s = func(*gorgonia.Node, int) gorgonia.Solver { return &solvers.Adam{Rate: solvers.Constant(0.5)} }
		},
		"is in format 4 and this basi": func(_ *Task, _ *makeSolver, c *Checkpoint) {
			edit(t, filepath.Join(c.Dir, latestFile), func(b []byte) []byte {
				b[len(magic)], b = 4, b[:len(b)-4]
				return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
			})
		},
	} {
		task, solver, c := classifier[float32](), allSolvers["adam"], interrupted(t)
		change(task, &solver, &c)
		before := must(os.ReadFile(filepath.Join(c.Dir, latestFile)))
		if _, _, err := runUntil(-1, task, solver, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
		if string(before) != string(must(os.ReadFile(filepath.Join(c.Dir, latestFile)))) {
			t.Errorf("%s: the checkpoint was changed", want)
		}
	}
}

func TestACheckpointKnowsItsGenerator(t *testing.T) {
	c := Checkpoint{Dir: t.TempDir()}
	line := func(slope float64) error {
		task := &Task{Model: must(models.NewNetwork[float64](models.Network{Shape: []int{1}}, 2, 1)),
			Validation: &datasets.Set[float64]{X: []float64{1, 2}, Y: []float64{1, 2}, Features: 1},
			Train: &datasets.Generator[float64]{Features: 1, Draw: func(x, y []float64, seed uint64) {
				for i := range y {
					x[i] = float64(seed >> i % 5)
					y[i] = slope * x[i]
				}
			}}}
		_, _, err := runUntil(-1, task, allSolvers["adam"], c)
		return err
	}
	if err := errors.Join(line(1), line(1)); err != nil {
		t.Fatal(err)
	}
	if err := line(-5); err == nil || !strings.Contains(err.Error(), "generator: was") {
		t.Errorf("error %v", err)
	}
}

func TestSettingsThatSufficeOutweighRounding(t *testing.T) {
	c, task := interrupted(t), classifier[float32]()
	c.SettingsSuffice = true
	task.Train.(*datasets.Set[float32]).X[7] *= 1 + 1e-6
	if r, _, err := runUntil(-1, task, allSolvers["adam"], c); err != nil || r.Resumed != 5 {
		t.Errorf("result %+v, error %v", r, err)
	}
	c.Settings["rate"] = "0.2"
	if _, _, err := runUntil(-1, task, allSolvers["adam"], c); err == nil {
		t.Error("other settings were accepted")
	}
}

func TestAFullDiskLeavesTheCheckpointWhole(t *testing.T) {
	c := interrupted(t)
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("no device that is always full")
	}
	if err := os.Symlink("/dev/full", filepath.Join(c.Dir, "checkpoint.partial")); err != nil {
		t.Fatal(err)
	}
	if _, _, err := runUntil(-1, classifier[float32](), allSolvers["adam"], c); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("error %v", err)
	}
	if r, _, err := runUntil(-1, classifier[float32](), allSolvers["adam"], c); err != nil || r.Resumed != 5 {
		t.Errorf("result %+v, error %v", r, err)
	}
}

func TestOneRunAtATimeInAFolder(t *testing.T) {
	options := Options{Steps: 1, Checkpoint: Checkpoint{Dir: t.TempDir()}}
	outer := options
	outer.OnStep = func(int, float64) error {
		_, err := Run(t.Context(), parabola(3), &solvers.SGD{}, options)
		return err
	}
	if _, err := Run(t.Context(), parabola(3), &solvers.SGD{}, outer); err == nil || !strings.Contains(err.Error(), "another run is using") {
		t.Errorf("error %v", err)
	}
}

func TestAFileSystemWithoutLocks(t *testing.T) {
	for cause, warns := range map[error]bool{syscall.ENOLCK: true, errors.ErrUnsupported: true, os.ErrPermission: false} {
		var warning error
		err := Checkpoint{Warn: func(err error) { warning = err }}.claim(func() (bool, error) { return false, cause })
		if errors.Is(warning, cause) != warns || errors.Is(err, cause) == warns {
			t.Errorf("%v: warning %v, error %v", cause, warning, err)
		}
	}
}

func TestTheBestIterateInAFile(t *testing.T) {
	run := func(o Options) string {
		task := classifier[float32]()
		o.ValidateEvery, o.WatchStart = 3, true
		r := must(Run(t.Context(), task, &solvers.Adam{Rate: solvers.Constant(1)}, o))
		if r.Best.Step == 0 || r.Best.Step == r.Last.Step || !finite(r.History[0].Metric) || finite(r.Last.Metric) {
			t.Errorf("history %v", r.History)
		}
		return learnt(task)
	}
	want := run(Options{Steps: 60})
	o := Options{Steps: 60, Scratch: t.TempDir(), Checkpoint: Checkpoint{Dir: t.TempDir()}}
	if first, resumed := run(o), run(o); first != want || resumed != want || len(must(os.ReadDir(o.Scratch))) > 0 {
		t.Error("the result differs, or a file was left")
	}
}

func TestACheckpointMakesNoCopyOfTheModel(t *testing.T) {
	allocated := func(c Checkpoint) uint64 {
		task := &Task{Model: must(models.NewNetwork[float32](models.Network{Shape: []int{4}, Hidden: []int{512, 512}, Classes: 3}, 2, 1)),
			Train: blobs[float32]().Sample(2, 1)}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(Run(t.Context(), task, &solvers.Adam{}, Options{Steps: 1, Threads: 1, Checkpoint: c}))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if without, with := allocated(Checkpoint{}), allocated(Checkpoint{Dir: t.TempDir()}); with > without+1<<20 {
		t.Errorf("a run allocates %d bytes, and %d with two checkpoints of a 1 MiB model", without, with)
	}
}

func lineFit() *Task {
	return &Task{Model: must(models.NewNetwork[float64](models.Network{Shape: []int{1}}, 2, 1)),
		Train: &datasets.Set[float64]{X: []float64{1, 2, 3}, Y: []float64{3, 5, 7}, Features: 1}}
}

// The samples stop lineFit at step 5. Checkpoints that users hold must keep opening.
var samples = []string{"testdata/checkpoint-v1", "testdata/checkpoint-v2", "testdata/checkpoint-v3"}

func TestTheSampleCheckpointsOpen(t *testing.T) {
	if *update {
		c := Checkpoint{Dir: t.TempDir()}
		_, _, _ = runUntil(5, lineFit(), allSolvers["adam"], c)
		if err := os.WriteFile(samples[formatVersion-1], must(os.ReadFile(filepath.Join(c.Dir, latestFile))), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	want, _, _ := runUntil(-1, lineFit(), allSolvers["adam"], Checkpoint{})
	for _, sample := range samples {
		c := Checkpoint{Dir: t.TempDir()}
		if err := os.WriteFile(filepath.Join(c.Dir, latestFile), must(os.ReadFile(sample)), 0o666); err != nil {
			t.Fatal(err)
		}
		if got, _, err := runUntil(-1, lineFit(), allSolvers["adam"], c); err != nil || got.Resumed != 5 || !scalar.EqualWithinRel(got.Test, want.Test, 1e-12) {
			t.Errorf("%s: result %+v, error %v, want a test figure of %v", sample, got, err, want.Test)
		}
	}
}

func TestTheSettingsOfAnOldCheckpointAreUnderstood(t *testing.T) {
	for beta, want := range map[float64]string{0.8: "<nil>", 0.7: "solver.base.betas: was [0.8 0.9], now [0.7 0.9]"} {
		c, task := Checkpoint{Dir: t.TempDir()}, lineFit()
		if err := os.WriteFile(filepath.Join(c.Dir, latestFile), must(os.ReadFile("testdata/checkpoint-v2-settings")), 0o666); err != nil {
			t.Fatal(err)
		}
		task.KeepLast = true
		r, _, err := runUntil(-1, task, func(loss *gorgonia.Node, n int) gorgonia.Solver {
			w := task.Model.Weights
			return &solvers.SAM{Loss: loss, Steps: n, Seed: 3, FillReads: true, Base: &solvers.Muon{Steps: n, Exclude: w[:1], Betas: [2]float64{beta, 0.9},
				WeightDecaySchedule: solvers.Linear(0.1, 0), Groups: []solvers.Group{{Weights: w[1:], Rate: solvers.Constant(0.01)}}}}
		}, c)
		if !strings.HasSuffix(fmt.Sprint(err), want) || err == nil && r.Resumed != 5 {
			t.Errorf("result %+v, error %v, want %s", r, err, want)
		}
	}
}

func TestARenamedSolverCarriesOn(t *testing.T) {
	type before struct{ *solvers.Adam }
	type after struct{ *solvers.Adam }
	c := Checkpoint{Dir: t.TempDir(), Notes: map[string]string{"by": "me"}}
	_, _, _ = runUntil(5, lineFit(), func(*gorgonia.Node, int) gorgonia.Solver { return before{new(solvers.Adam)} }, c)
	if saved := must(ReadCheckpoint(c.Dir)); saved.Notes["by"] != "me" || saved.Steps != 10 || saved.ValidateEvery != 3 {
		t.Errorf("saved %+v", saved)
	}
	c.Notes = nil
	if r, _, err := runUntil(-1, lineFit(), func(*gorgonia.Node, int) gorgonia.Solver { return after{new(solvers.Adam)} }, c); err != nil || r.Resumed != 5 {
		t.Errorf("result %+v, error %v", r, err)
	}
}

// FuzzCheckpoint goes behind the checksum, which would otherwise refuse every change.
func FuzzCheckpoint(f *testing.F) {
	for i, sample := range samples {
		file := must(os.ReadFile(sample))
		f.Add(uint32(i+1), file[len(magic)+4:len(file)-4])
	}
	task := lineFit()
	scorer := newScorer[float64](task.Model, 1)
	data := must(newTaskData(task, &scorer.graphs))
	f.Fuzz(func(t *testing.T, version uint32, body []byte) {
		r := &runner[float64]{Options: Options{Steps: 10, ValidateEvery: 3}, task: task, solver: &solvers.Adam{},
			scorer: scorer, evaluator: &Evaluator{scorer}, data: data, metric: metricFor(task, data.test, scorer.base), folder: &folder{}}
		r.definition = r.settings()
		if r.restore(&checkpointFile{version, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))}) != nil {
			return
		}
		r.folder = nil
		_ = r.loop(t.Context(), must(newStepper(task, &scorer.graphs, r.solver, newCache[float64](1, graph.Gradients(), graph.Threads(1)))))
		if result, _ := r.finish(); len(result.History) == 0 {
			t.Error("a checkpoint with no history was accepted")
		}
	})
}
