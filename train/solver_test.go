package train

import (
	"math"
	"testing"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// opaque hides all but Step, and transparent lets Run look through it.
type (
	opaque      struct{ gorgonia.Solver }
	transparent struct{ gorgonia.Solver }
)

func (w transparent) Unwrap() gorgonia.Solver { return w.Solver }

// silent makes two passes of its own a step, and reports none.
type silent struct {
	objective *graph.Objective[float64]
	usesOurs  bool
}

func (s silent) Step(weights []gorgonia.ValueGrad) error {
	for range 2 {
		must(s.objective.Losses(nil))
	}
	if s.usesOurs {
		must(weights[0].Grad())
	}
	return nil
}

// modest reports one pass a step, whatever it made.
type modest struct {
	silent
	steps int
}

func (m *modest) Step(weights []gorgonia.ValueGrad) error { m.steps++; return m.silent.Step(weights) }
func (m *modest) Report() solvers.Report                  { return solvers.Report{Forward: m.steps} }

func TestPassesAreCountedForAnySolver(t *testing.T) {
	sam := func(task *Task) gorgonia.Solver { return &solvers.SAM{Loss: task.Model.Loss} }
	own := func(task *Task) *graph.Objective[float64] {
		return must(graph.NewObjective[float64](task.Model.Loss, task.Model.Weights))
	}
	plain := classifier[float64]()
	must(Run(t.Context(), plain, sam(plain), Options{Evaluations: 12}))
	for name, c := range map[string]struct {
		solver func(*Task) gorgonia.Solver
		steps  int
		isSAM  bool
	}{
		"behind an opaque wrapper": {func(task *Task) gorgonia.Solver { return opaque{sam(task)} }, 6, true},
		"behind a Wrapper":         {func(task *Task) gorgonia.Solver { return transparent{sam(task)} }, 6, true},
		"a wrapped gradient step":  {func(*Task) gorgonia.Solver { return opaque{&solvers.SGD{}} }, 12, false},
		"unreported":               {func(task *Task) gorgonia.Solver { return silent{own(task), false} }, 6, false},
		"unreported, and ours too": {func(task *Task) gorgonia.Solver { return silent{own(task), true} }, 4, false},
		"under-reported":           {func(task *Task) gorgonia.Solver { return &modest{silent: silent{own(task), false}} }, 6, false},
	} {
		task := classifier[float64]()
		r, err := Run(t.Context(), task, c.solver(task), Options{Evaluations: 12})
		if err != nil || r.Last.Step != c.steps || r.Last.Forward != 12 {
			t.Errorf("%s: %+v, %v; want %d steps", name, r, err, c.steps)
		}
		if c.isSAM && learnt(task) != learnt(plain) {
			t.Errorf("%s: SAM learnt something else", name)
		}
	}
}

// halving would have half its iterate scored, and notes the iterates that its steps start from.
type halving struct {
	scripted
	seen []float64
}

func (h *halving) Step(weights []gorgonia.ValueGrad) error {
	h.seen = append(h.seen, weights[0].Value().Data().(float64))
	return h.scripted.Step(weights)
}

func (h *halving) WriteScored(weights []gorgonia.ValueGrad) error {
	*weights[0].Value().(*gorgonia.F64) /= 2
	return nil
}

func TestTheScoredIterate(t *testing.T) {
	for keepLast, want := range map[bool]float64{false: 1, true: 3} {
		task, solver := parabola(9), &halving{scripted: scripted{[]float64{4, 2, 6}}}
		task.KeepLast = keepLast
		r := must(Run(t.Context(), task, transparent{solver}, Options{Steps: 3}))
		if weightsOf(task)[0] != want || r.Test != want*want || r.History[3].Kept != keepLast || solver.seen[1] != 4 || solver.seen[2] != 2 {
			t.Errorf("KeepLast %t: returned %v, and the steps saw %v", keepLast, weightsOf(task), solver.seen)
		}
	}
	task := parabola(1)
	task.KeepLast = true
	if _, err := Run(t.Context(), task, &scripted{[]float64{0, math.Inf(1)}}, Options{Steps: 2}); err == nil {
		t.Error("an earlier iterate stood in for a last one that diverged")
	}
}

func TestTimeEndsARun(t *testing.T) {
	r := must(Run(t.Context(), parabola(1), &solvers.SGD{}, Options{Steps: math.MaxInt32, Time: time.Millisecond}))
	if r.Last.Elapsed < time.Millisecond || r.Last.Step == math.MaxInt32 || r.Best.Step != r.Last.Step {
		t.Errorf("got %+v", r.Last)
	}
}
