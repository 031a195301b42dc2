package train

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/collective/collectivetest"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// A rankRun is the call of Run on one rank, and what came of it.
type rankRun struct {
	rank    int
	task    *Task
	solver  gorgonia.Solver
	options Options
	cancel  context.CancelFunc

	result *Result
	err    error
	sent   int
}

// onRanks runs 10 steps on each of so many ranks, after change has seen that rank's call.
func onRanks(size int, newTask func() *Task, solver makeSolver, change func(*rankRun)) []*rankRun {
	runs := make([]*rankRun, size)
	for rank := range runs {
		task := newTask()
		runs[rank] = &rankRun{rank: rank, task: task, solver: solver(task.Model.Loss, 10), options: Options{Steps: 10, ValidateEvery: 3, Threads: 1}}
	}
	collectivetest.Run(size, func(rank *collectivetest.Rank) {
		r := runs[rank.Rank()]
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if r.options.Ranks, r.cancel = rank, cancel; change != nil {
			change(r)
		}
		r.result, r.err = Run(ctx, r.task, r.solver, r.options)
		r.sent = rank.Sent
	})
	return runs
}

// after calls f on one rank, after one step.
func after(rank, step int, f func(*rankRun) error) func(*rankRun) {
	return func(r *rankRun) {
		r.options.OnStep = func(n int, _ float64) error {
			if r.rank == rank && n == step {
				return f(r)
			}
			return nil
		}
	}
}

// figures lists all that came of a run, but the times.
func (r *rankRun) figures(t *testing.T) []float64 {
	t.Helper()
	if r.err != nil {
		t.Fatalf("rank %d: %v", r.rank, r.err)
	}
	all := append(weightsOf(r.task), r.result.Test, r.result.History[0].ValidationLoss)
	for _, p := range r.result.History[1:] {
		all = append(all, float64(p.Step), float64(p.Forward), float64(p.Backward), p.TrainLoss, p.ValidationLoss)
	}
	return all
}

func plainNetwork() *Task {
	task := classifier[float64]()
	task.Model = must(models.NewNetwork[float64](models.Network{Shape: []int{4}, Hidden: []int{6}, Classes: 3}, 7, 1))
	return task
}

func adamW(*gorgonia.Node, int) gorgonia.Solver {
	return &solvers.AdamW{Rate: solvers.Constant(0.05), Clip: 0.1}
}

func TestRanksShareProbesBitForBit(t *testing.T) {
	for name, solver := range map[string]makeSolver{
		"zovh":   allSolvers["zovh"],
		"mezo":   func(loss *gorgonia.Node, n int) gorgonia.Solver { return &solvers.MeZO{Loss: loss, Steps: n} },
		"fzoo":   func(loss *gorgonia.Node, n int) gorgonia.Solver { return &solvers.FZOO{Loss: loss, Steps: n} },
		"zodiag": func(loss *gorgonia.Node, _ int) gorgonia.Solver { return &solvers.ZoDiag{Loss: loss} },
	} {
		alone := onRanks(1, classifier[float32], solver, nil)[0]
		for _, size := range []int{2, 5} {
			for _, r := range onRanks(size, classifier[float32], solver, nil) {
				if !slices.Equal(r.figures(t), alone.figures(t)) || learnt(r.task) != learnt(alone.task) {
					t.Errorf("%s on rank %d of %d:\n got %v\nwant %v", name, r.rank, size, r.figures(t), alone.figures(t))
				}
			}
		}
	}
}

func TestRanksShareRowsToRounding(t *testing.T) {
	sequences := func() *Task {
		c := &counter{masked: true, resizable: true}
		return &Task{Model: must(c.build(7, 3)), Train: votes(17, 2, 1), Validation: votes(9, 2, 2), Seed: 3}
	}
	for model, task := range map[string]func() *Task{
		"a set":     plainNetwork,
		"generated": func() *Task { task := plainNetwork(); task.Train = blobs[float64](); return task },
		"sequences": sequences,
		"in pieces": func() *Task {
			task := sequences()
			task.Model.MostRows = func(int, bool) int { return 3 }
			return task
		},
		"tables": func() *Task {
			ids := func(step int) (v datasets.Values[int]) {
				for i := range 30 {
					v = append(v, i*step%23)
				}
				return v
			}
			return &Task{Model: must(models.NewFactorization[float64](models.Recommender{Users: 40, Items: 23, Width: 2}, true, 7, 1)),
				Train: datasets.Fields{"user": ids(3), "item": ids(5), "rating": ids(1)}}
		},
	} {
		for name, solver := range map[string]makeSolver{
			"adamw": adamW, "powerhp": allSolvers["powerhp"], "sam": allSolvers["sam"],
			"auto": func(*gorgonia.Node, int) gorgonia.Solver { return new(solvers.Auto) }, // it moves only the rows that were looked up
		} {
			last := func(r *rankRun) { r.task.KeepLast = true }
			want := onRanks(1, task, solver, last)[0].figures(t)
			for _, size := range []int{2, 8} { // the second is more than the rows
				for _, r := range onRanks(size, task, solver, last) {
					if !floats.EqualApprox(r.figures(t), want, 1e-8) {
						t.Fatalf("%s, %s on rank %d of %d:\n got %v\nwant %v", model, name, r.rank, size, r.figures(t), want)
					}
				}
			}
		}
	}
}

func TestRanksDivideTheWorkAndSendLittle(t *testing.T) {
	const rows, weights, word = 7, 4*6 + 6 + 6*3 + 3, 8
	zovh := func(loss *gorgonia.Node, n int) gorgonia.Solver {
		return &solvers.ZoVH{Loss: loss, Steps: n, Queries: 16}
	}
	for i, solver := range []makeSolver{zovh, adamW} {
		want := []int{2*word + 8*rows*8, 3*word + 4*8 + weights*8}[i]
		run := func(steps int) *rankRun {
			return onRanks(2, plainNetwork, solver, func(r *rankRun) { r.options.Steps, r.options.ValidateEvery = steps, 100 })[0]
		}
		if got := run(11).sent - run(10).sent; got != want {
			t.Errorf("a step sends %d bytes, want %d", got, want)
		}
	}
	passes := func(size int) int64 {
		return newFeed[float64](onRanks(size, plainNetwork, zovh, func(r *rankRun) { r.task.Test = blobs[float64]().Sample(700, 1) })[0].task.Model).passes.Forward.Load()
	}
	// 160 probes, 5 validations of 3 batches and 100 batches of the test; then rank 0's shares, and the first check.
	if alone, shared := passes(1), passes(2); alone != 160+15+100 || shared != 80+10+50+1 {
		t.Errorf("rank 0 made %d passes, and one process %d", shared, alone)
	}
}

func TestRowsThatCannotBeSharedAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*rankRun){
		"BatchNorm":    func(r *rankRun) { r.task = classifier[float64]() },
		"no rows":      func(r *rankRun) { r.task = parabola(1) },
		"Rebatch":      func(r *rankRun) { r.task.Model.Rebatch = nil },
		"TrainingLoss": func(r *rankRun) { r.task.TrainingLoss = must(gorgonia.Square(r.task.Model.Loss)) },
		"from outside": func(r *rankRun) { r.solver = &ownMachine{Loss: r.task.Model.Loss} },
		"depends on the other rows": func(r *rankRun) {
			m := r.task.Model
			rebatch, mix := m.Rebatch, func(m *models.Model) *models.Model {
				m.Loss = must(gorgonia.Add(m.Loss, must(gorgonia.Sum(m.Loss))))
				return m
			}
			mix(m).Rebatch = func(batch int) (*models.Model, error) { return mix(must(rebatch(batch))), nil }
		},
	} {
		for _, r := range onRanks(2, plainNetwork, adamW, spoil) {
			if r.err == nil || !strings.Contains(r.err.Error(), want) {
				t.Errorf("error %v, want %q", r.err, want)
			}
		}
	}
}

func TestRanksTellOfDropout(t *testing.T) {
	var warnings []error
	dropping := func() *Task {
		task := plainNetwork()
		task.Model = must(models.NewNetwork[float64](models.Network{Shape: []int{4}, Hidden: []int{6}, Classes: 3, Dropout: 0.5}, 7, 1))
		return task
	}
	for _, task := range []func() *Task{plainNetwork, dropping} {
		onRanks(2, task, adamW, func(r *rankRun) { r.options.Checkpoint.Warn = func(err error) { warnings = append(warnings, err) } })[1].figures(t)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "Dropout") {
		t.Errorf("warnings %v", warnings)
	}
}

func TestARunResumesOnOtherRanksAfterAnyEnd(t *testing.T) {
	zovh := allSolvers["zovh"]
	want := onRanks(1, classifier[float32], zovh, nil)[0].figures(t)
	for name, c := range map[string]struct {
		end     func(*rankRun) error
		says    string
		resumes int
	}{
		"an interruption": {func(r *rankRun) error { r.cancel(); return nil }, "rank 1: interrupted", 5},
		"a stop":          {func(*rankRun) error { return ErrStop }, "<nil>", 5},
		"an error":        {func(*rankRun) error { return errors.New("no more") }, "rank 1: no more", 0},
		"a drift":         {func(r *rankRun) error { memory[float32](r.task.Model.Weights[0])[0]++; return nil }, "train: after step 6, the weights of rank 1 differ", 0},
		"a death":         {func(r *rankRun) error { r.options.Ranks.(*collectivetest.Rank).Die(); return nil }, collectivetest.ErrGone.Error(), 0},
	} {
		dir := t.TempDir()
		folder := func(r *rankRun) {
			if r.options.Checkpoint.Dir = filepath.Join(dir, fmt.Sprint(r.rank)); r.rank == 2 {
				r.options.Scratch = dir
			}
		}
		for _, r := range onRanks(2, classifier[float32], zovh, func(r *rankRun) { folder(r); after(1, 5, c.end)(r) }) {
			if !strings.HasPrefix(fmt.Sprint(r.err), c.says) || errors.Is(r.err, context.Canceled) != (name == "an interruption") || c.resumes > 0 && r.result.Last.Step != 5 {
				t.Errorf("%s: rank %d ended at step %d with %v", name, r.rank, r.result.Last.Step, r.err)
			}
		}
		for _, r := range onRanks(3, classifier[float32], zovh, folder) {
			if got := r.figures(t); !slices.Equal(got, want) || r.result.Resumed != c.resumes {
				t.Errorf("%s: rank %d resumed at %d:\n got %v\nwant %v", name, r.rank, r.result.Resumed, got, want)
			}
		}
		if entries := must(os.ReadDir(dir)); len(entries) != 1 {
			t.Errorf("%s: the ranks wrote %v", name, entries)
		}
	}
}

func TestAScorerThatTheInterruptionKillsLosesNoStep(t *testing.T) {
	dir := t.TempDir()
	for _, dies := range []bool{true, false} {
		for _, r := range onRanks(2, func() *Task { return parabola(1) }, allSolvers["zovh"], func(r *rankRun) {
			steps, m := 0, r.task.Model
			r.options.Checkpoint.Dir, r.options.OnStep = dir, func(n int, _ float64) error { steps = n; return nil }
			m.Loss = must(graph.LossFunc(m.Weights, 1, func(losses, w []float64, _ uint64) error {
				if losses[0] = w[0] * w[0]; dies && steps == 4 && r.rank == 1 {
					r.cancel()
					return errors.New("killed")
				}
				return nil
			}))
			r.solver = &solvers.ZoVH{Loss: m.Loss, Steps: 10, Threads: 1}
		}) {
			if dies && !errors.Is(r.err, context.Canceled) || !dies && (r.err != nil || r.result.Resumed != 4) {
				t.Errorf("rank %d: %v, from step %d", r.rank, r.err, r.result.Resumed)
			}
		}
	}
}

func TestARankWithAnotherRunEndsAll(t *testing.T) {
	for want, change := range map[string]func(*rankRun){
		"training data: 45 rows":   func(r *rankRun) { r.task.Train.(*datasets.Set[float64]).X[9]++ },
		"test data":                func(r *rankRun) { r.task.Test = r.task.Validation },
		"starting weights":         func(r *rankRun) { memory[float64](r.task.Model.Weights[1])[0]++ },
		"seed: 1 on rank 0, and 2": func(r *rankRun) { r.task.Seed++ },
		"solver.queries":           func(r *rankRun) { r.solver.(*solvers.ZoVH).Queries = 5 },
		"frozen weights":           func(r *rankRun) { r.task.Model.Loss = must(gorgonia.Square(r.task.Model.Loss)) },
		"rank 1: train: Run needs": func(r *rankRun) { r.solver = nil },
	} {
		dir := filepath.Join(t.TempDir(), "run")
		for _, r := range onRanks(3, plainNetwork, allSolvers["zovh"], func(r *rankRun) {
			if r.options.Checkpoint.Dir = dir; r.rank == 1 {
				change(r)
			}
		}) {
			if _, statErr := os.Stat(dir); r.err == nil || !strings.Contains(r.err.Error(), want) || !strings.Contains(r.err.Error(), "rank 1") || statErr == nil {
				t.Errorf("rank %d has the error %v, want %q and no folder", r.rank, r.err, want)
			}
		}
	}
}

func TestRanksKeepOneClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for _, limit := range []time.Duration{time.Minute, 2 * time.Minute} {
			runs := onRanks(3, plainNetwork, allSolvers["powerhp"], func(r *rankRun) {
				r.options = Options{Time: limit, Ranks: r.options.Ranks, Checkpoint: Checkpoint{Dir: dir}}
				r.options.OnStep = func(int, float64) error { time.Sleep(time.Duration(1+r.rank) * time.Second); return nil }
			})
			for _, r := range runs {
				if !slices.Equal(r.figures(t), runs[0].figures(t)) || r.result.Last.Elapsed != runs[0].result.Last.Elapsed || r.result.Last.Elapsed < limit {
					t.Errorf("rank %d ended at %+v, and rank 0 at %+v", r.rank, r.result.Last, runs[0].result.Last)
				}
			}
		}
	})
}
