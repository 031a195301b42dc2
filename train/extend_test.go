package train

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func TestAnExtendedRunEqualsALongerOne(t *testing.T) {
	rate := solvers.Constant(0.01)
	for name, solver := range map[string]makeSolver{
		"no horizon":    allSolvers["muon"],
		"an average":    allSolvers["schedule-free"],
		"warm-up":       func(_ *gorgonia.Node, n int) gorgonia.Solver { return &solvers.Adam{Steps: n, Rate: rate.WarmUp(3)} },
		"fixed horizon": func(loss *gorgonia.Node, _ int) gorgonia.Solver { return &solvers.PowerHP{Loss: loss, Steps: 50} },
		"a base": func(loss *gorgonia.Node, n int) gorgonia.Solver {
			return &solvers.SAM{Loss: loss, Steps: n, Base: &solvers.SGD{Steps: n, Momentum: 0.9}}
		},
		"zeroth order": func(loss *gorgonia.Node, n int) gorgonia.Solver {
			return &solvers.ZoVH{Loss: loss, Steps: n, Rate: rate}
		},
	} {
		for _, budget := range []func(n int) Options{func(n int) Options { return Options{Steps: n} }, func(n int) Options { return Options{Evaluations: n} }} {
			run := func(n int, dir string) (*Result, string) {
				task, o := classifier[float32](), budget(n)
				o.ValidateEvery, o.Checkpoint.Dir = 4, dir
				r := must(Run(t.Context(), task, solver(task.Model.Loss, n), o))
				for i := range r.History {
					r.History[i].Elapsed = 0
				}
				return r, fmt.Sprint(r.History, learnt(task))
			}
			dir := t.TempDir()
			short, _ := run(10, dir)
			_, want := run(25, "")
			if r, got := run(25, dir); got != want || r.Resumed != short.Last.Step || r.Restarted != 0 {
				t.Errorf("%s: resumed at %d, restarted at %d\n got %s\nwant %s", name, r.Resumed, r.Restarted, got, want)
			}
		}
	}
}

func TestAnExtensionRestartsASchedule(t *testing.T) {
	// On w² a step multiplies w by 1 - 2·rate.
	run := func(steps, stop int, dir string) (*Result, []float64) {
		task, solver := parabola(1), &solvers.SGD{Steps: steps, Rate: solvers.Linear(0.25, 0)}
		var path []float64
		r := must(Run(t.Context(), task, solver, Options{Steps: steps, ValidateEvery: 10, Checkpoint: Checkpoint{Dir: dir}, OnStep: func(n int, _ float64) error {
			if path = append(path, weightsOf(task)[0]); n == stop {
				return ErrStop
			}
			return nil
		}}))
		if solver.Steps != steps || solver.Rate(1, 2) != 0.125 {
			t.Errorf("the solver's settings were changed")
		}
		return r, path
	}
	dir := t.TempDir()
	_, first := run(2, -1, dir)
	_, second := run(4, 3, dir)
	r, third := run(4, -1, dir)
	if got, want := slices.Concat(first, second, third), []float64{0.5, 0.375, 0.1875, 0.140625}; !slices.Equal(got, want) || r.Restarted != 2 || r.Resumed != 3 {
		t.Errorf("iterates %v, want %v; result %+v", got, want, r)
	}
}

func TestAnExtensionChangesOnlyTheBudgetOfAFinishedRun(t *testing.T) {
	finished := Checkpoint{Dir: t.TempDir()}
	must(Run(t.Context(), classifier[float32](), &solvers.Adam{}, Options{Steps: 10, Checkpoint: finished}))
	for want, c := range map[string]struct {
		solver  gorgonia.Solver
		options Options
	}{
		"must finish before":         {&solvers.Adam{}, Options{Steps: 20, Checkpoint: interrupted(t)}},
		"steps: was 10, now 9":       {&solvers.Adam{}, Options{Steps: 9, Checkpoint: finished}},
		"evaluations: was 0, now 20": {&solvers.Adam{}, Options{Evaluations: 20, Checkpoint: finished}},
		"solver.clip: was not set":   {&solvers.Adam{Clip: 1}, Options{Steps: 20, Checkpoint: finished}},
	} {
		if _, err := Run(t.Context(), classifier[float32](), c.solver, c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
