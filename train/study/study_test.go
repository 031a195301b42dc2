package study

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

const tiny = "phase-retrieval:d=4,m=16,batch=4"

func builtIns(specs ...string) (list []Solver) {
	for _, spec := range specs {
		list = append(list, Solver{Spec: spec})
	}
	return list
}

// run returns the results and the number of trials that had to run.
func run(t testing.TB, s Study, o Options) (results *Results, ran int) {
	t.Helper()
	o.Progress = func(done, _ int) { ran = done }
	results, err := s.Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return results, ran
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// line is the problem of fitting y = slope·x, with a test set of another slope.
func line(slope, testSlope float64) Problem {
	return Problem{Name: "line", New: func(seed uint64) (*train.Task, error) {
		set := func(slope float64) *datasets.Set[float64] {
			s := &datasets.Set[float64]{X: make([]float64, 8), Features: 1}
			random.Normal(s.X, seed, 0)
			for _, x := range s.X {
				s.Y = append(s.Y, slope*x)
			}
			return s
		}
		model, err := models.NewNetwork[float64](models.Network{Shape: []int{1}}, 8, seed)
		return &train.Task{Model: model, Train: set(slope), Test: set(testSlope), Seed: seed}, err
	}}
}

func vanilla(rate float64) Solver {
	return Solver{Name: "vanilla", New: func(Setup) gorgonia.Solver { return gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(rate)) }}
}

func TestOnlyWhatIsNewRuns(t *testing.T) {
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd", "adam"), Steps: 10, Trials: 3, Tune: Tuning{2, 1}}
	dir := t.TempDir()
	for _, step := range []struct {
		change string
		apply  func()
		want   int
	}{
		{"nothing done", func() {}, 18},
		{"reordered", func() { slices.Reverse(s.Solvers) }, 0},
		{"respelled", func() { s.Problems[0].Spec, s.Solvers[0].Spec = "Phase-Retrieval:m=16, d=4,batch=4,units=1", "ADAM" }, 0},
		{"a solver added", func() { s.Solvers = append(s.Solvers, Solver{Spec: "sam", Untuned: true}) }, 3},
		{"more trials", func() { s.Trials++ }, 7},
		{"other steps", func() { s.Steps++ }, 28},
		{"another seed", func() { s.Seed++ }, 28},
		{"another setting", func() { s.Solvers[2].Spec = "sam:radius=0.1" }, 4},
		{"a problem of one's own", func() {
			s = Study{Problems: []Problem{line(2, 2)}, Solvers: []Solver{vanilla(0.1)}, Steps: 5, Trials: 2}
		}, 2},
		{"the same again", func() { s.Problems[0], s.Solvers[0] = line(2, 2), vanilla(0.1) }, 0},
		{"other data in its code", func() { s.Problems[0] = line(2, 3) }, 2},
		{"another rate in the solver's code", func() { s.Solvers[0] = vanilla(0.2) }, 2},
		{"another version", func() { s.Solvers[0].Version = "2" }, 2},
	} {
		step.apply()
		if _, ran := run(t, s, Options{Dir: dir}); ran != step.want {
			t.Errorf("%s: %d trials ran, want %d", step.change, ran, step.want)
		}
	}
}

func TestSeedsArePairedAndHeldOut(t *testing.T) {
	var mu sync.Mutex
	uses := map[uint64]int{}
	problem := line(2, 2)
	build := problem.New
	problem.New = func(seed uint64) (*train.Task, error) {
		mu.Lock()
		defer mu.Unlock()
		uses[seed]++
		return build(seed)
	}
	run(t, Study{Problems: []Problem{problem}, Solvers: builtIns("sgd", "adam", "powerhp"), Steps: 3, Trials: 4, Tune: Tuning{5, 2}, TuneRepeats: 3}, Options{})
	delete(uses, 0) // the fingerprint
	seeds := map[int]int{}
	for _, n := range uses {
		seeds[n]++
	}
	if len(seeds) != 2 || seeds[3] != 4 || seeds[3*5] != 6 {
		t.Errorf("seeds by number of uses: %v; want 4 for the 3 solvers, and 2 others in each of 3 tunings for their 15 candidates", seeds)
	}
}

func TestTuningIgnoresTheTestSetAndFlagsAnEdge(t *testing.T) {
	solver := Solver{Name: "vanilla", Search: []Range{{Name: "rate", Low: 1e-4, High: 0.05, Log: true}},
		New: func(s Setup) gorgonia.Solver {
			return gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(s.Values["rate"]))
		}}
	var chosen []string
	for _, testSlope := range []float64{5, -5} {
		results, _ := run(t, Study{Problems: []Problem{line(5, testSlope)}, Solvers: []Solver{solver}, Steps: 5, Trials: 1, Tune: Tuning{16, 1}}, Options{})
		if chosen = append(chosen, results.Rows[0].Settings); !strings.Contains(results.String(), "edge of its range for rate") {
			t.Errorf("no warning in\n%s", results)
		}
	}
	if chosen[0] != chosen[1] || !strings.HasPrefix(chosen[0], "vanilla:rate=0.0") {
		t.Errorf("chose %q", chosen)
	}
}

func TestChosenSettingsCanBePasted(t *testing.T) {
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd", "adam:beta1=0.8", "sam"), Steps: 20, Trials: 1}
	for _, s.Tune = range []Tuning{{}, {8, 1}} {
		first, _ := run(t, s, Options{})
		for _, row := range first.Rows {
			again, _ := run(t, Study{Problems: s.Problems, Solvers: builtIns(row.Settings), Steps: 20, Trials: 1}, Options{})
			if again.Rows[0].Mean != row.Mean {
				t.Errorf("%s gives %v, and gave %v as %s", row.Settings, again.Rows[0].Mean, row.Mean, row.Solver)
			}
		}
	}
}

type stepFunc func([]gorgonia.ValueGrad) error

func (f stepFunc) Step(w []gorgonia.ValueGrad) error { return f(w) }

func TestFailuresCountAgainstTheirSolver(t *testing.T) {
	// It makes good progress first, which must not save it.
	late := func(name string, fail func() error) Solver {
		return Solver{Name: name, New: func(Setup) gorgonia.Solver {
			inner, steps := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.3)), 0
			return stepFunc(func(w []gorgonia.ValueGrad) error {
				if steps++; steps == 19 {
					return fail()
				}
				return inner.Step(w)
			})
		}}
	}
	dir := t.TempDir()
	results, _ := run(t, Study{Problems: []Problem{line(3, 3)}, Steps: 20, Trials: 12, Solvers: []Solver{
		vanilla(0.01), {Spec: "sgd:rate=1e12"}, {Name: "nil", New: func(Setup) gorgonia.Solver { return nil }},
		late("panics", func() error { panic("boom\x1b[2J") }), late("errs", func() error { return errors.New("") }),
	}}, Options{Dir: dir})
	good := results.Rows[0]
	for _, row := range results.Rows[1:] {
		if row.Failed != 12 || !(row.Mean > good.Mean) || !slices.Contains(good.Beats, row.Solver) {
			t.Errorf("%+v against %+v", row, good)
		}
	}
	if trials := read(t, dir, "trials.csv"); strings.Count(trials, ",failed,") != 48 || !strings.Contains(trials, "panic: boom [2J") {
		t.Errorf("trials.csv:\n%s", trials)
	}
}

func TestEverySolverKeepsToABudgetOfEvaluations(t *testing.T) {
	s := Study{Problems: []Problem{{Spec: tiny}}, Evaluations: 100, Trials: 1}
	for _, entry := range catalog.Solvers() {
		solver, err := catalog.ParseSolver(entry.Name)
		if err != nil {
			t.Fatal(err)
		}
		s.Solvers = append(s.Solvers, Solver{Spec: entry.Name})
		if entry.Name == "sam" {
			s.Solvers = append(s.Solvers, Solver{Name: "own sam", New: func(setup Setup) gorgonia.Solver {
				made, _ := solver.New(catalog.Run{Model: setup.Model, Steps: setup.Steps})
				return made
			}})
		}
	}
	results, _ := run(t, s, Options{})
	for _, cell := range results.analysis.Problems[0].Cells {
		if r := cell.Trials[0]; r.Failure != "" || r.Evaluations > 100 || r.Evaluations < 93 || r.Curve[len(r.Curve)-1] != float32(r.Metric) {
			t.Errorf("%s: %+v", cell.Solver, r)
		}
	}
}

func TestWorkersShardsAndRivalsGiveTheSameBytes(t *testing.T) {
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("powerhp", "zovh", "sgd"), Steps: 20, Trials: 5, Tune: Tuning{3, 2}}
	alone, sharded, contested := t.TempDir(), t.TempDir(), t.TempDir()
	_, total := run(t, s, Options{Dir: alone, Workers: 1})
	for shard := range 4 {
		_, ran := run(t, s, Options{Dir: sharded, Shard: 4 - shard, Shards: 4})
		total -= ran
	}
	if total != 0 {
		t.Errorf("the shards ran %d trials more than one run does", -total)
	}
	var rivals sync.WaitGroup
	for range 2 {
		rivals.Go(func() {
			if _, err := s.Run(t.Context(), Options{Dir: contested, Workers: 2}); err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	for _, name := range []string{"trials.csv", "summary.csv", "tuning.csv", "tests.csv"} {
		if want := read(t, alone, name); read(t, sharded, name) != want || read(t, contested, name) != want {
			t.Errorf("%s differs", name)
		}
	}
}

func TestAnUnfinishedStudyHasAReport(t *testing.T) {
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd", "adam"), Steps: 5, Trials: 3, Tune: Tuning{2, 1}}
	for _, stopAt := range []int{0, 3, 13} {
		dir := t.TempDir()
		ctx, cancel := context.WithCancel(t.Context())
		_, err := s.Run(ctx, Options{Dir: dir, Workers: 1, Progress: func(done, _ int) {
			if done == stopAt {
				cancel()
			}
		}})
		cancel()
		results, openErr := Open(dir)
		if !errors.Is(err, context.Canceled) || openErr != nil || results.Done != stopAt || results.Left != 18-stopAt {
			t.Fatalf("stopped at %d: %v, %v, %+v", stopAt, err, openErr, results)
		}
		if err := results.WriteReport(dir); err != nil {
			t.Fatal(err)
		}
		if page := read(t, dir, "report.html"); !strings.Contains(page, "unfinished") || strings.Contains(page+read(t, dir, "summary.csv"), "NaN") {
			t.Errorf("stopped at %d: the report is not marked as unfinished, or has a NaN", stopAt)
		}
	}
}

func TestASolverIsRarelyCalledDifferentFromItself(t *testing.T) {
	if testing.Short() {
		t.Skip("200 studies")
	}
	different, identical := 0, 0
	for seed := range uint64(200) {
		results, _ := run(t, Study{Problems: []Problem{{Spec: tiny}}, Steps: 8, Trials: 10, Seed: seed,
			Solvers: []Solver{{Spec: "powerhp"}, {Name: "twin", Spec: "powerhp"}}}, Options{})
		if !strings.Contains(results.String(), "no significant difference") {
			different++
		}
		if results.Rows[0].Mean == results.Rows[1].Mean {
			identical++
		}
	}
	// A true rate of 5% gives more than 16 in one seed out of forty.
	if t.Logf("called different in %d of 200", different); different > 16 || identical > 0 {
		t.Errorf("%d different, %d with one stream for both", different, identical)
	}
}

func TestMistakesInGo(t *testing.T) {
	shared, _ := line(1, 1).New(0)
	calls := uint64(0)
	for want, problem := range map[string]Problem{
		"a graph of its own": {Name: "p", Steps: 1, New: func(uint64) (*train.Task, error) { return shared, nil }},
		"different weights":  {Name: "p", Steps: 1, New: func(uint64) (*train.Task, error) { calls++; return line(1, 1).New(calls) }},
		"panic: no":          {Name: "p", Steps: 1, New: func(uint64) (*train.Task, error) { panic("no") }},
		"needs a Model":      {Name: "p", Steps: 1, New: func(uint64) (*train.Task, error) { return &train.Task{}, nil }},
		"needs a name":       {New: line(1, 1).New},
		"needs a budget":     line(1, 1),
		"either steps or":    {Spec: tiny, Steps: 1, Evaluations: 1},
		"takes 2 evaluation": {Spec: tiny, Evaluations: 1},
		"two finite numbers": {Spec: tiny, Search: map[string][]Range{"sam": {{Name: "rate", High: math.Inf(1)}}}},
	} {
		s := Study{Problems: []Problem{problem}, Solvers: builtIns("sam")}
		if _, err := s.Run(t.Context(), Options{}); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkRunner sets a study of tiny trials beside the same trials in a plain loop.
func BenchmarkRunner(b *testing.B) {
	const trials = 5000
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd"), Steps: 10, Trials: trials}
	p, err := s.prepare("", os.Stderr)
	if err != nil {
		b.Fatal(err)
	}
	dir := b.TempDir()
	for _, c := range []struct {
		name string
		work func(i int)
	}{
		{"loop", func(int) {
			for seed := range uint64(trials) {
				if _, err := p.methods[0][0][0].run(b.Context(), seed, seed, train.Options{Steps: 10, Watch: true}); err != nil {
					b.Fatal(err)
				}
			}
		}},
		{"study", func(i int) { run(b, s, Options{Dir: filepath.Join(dir, fmt.Sprint(i)), Workers: 1}) }},
		{"resume", func(int) { run(b, s, Options{Dir: filepath.Join(dir, "0"), Workers: 1}) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				c.work(i)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*trials), "µs/trial")
		})
	}
}
