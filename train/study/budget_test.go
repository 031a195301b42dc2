package study

import (
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

const smallRegression = "linear-regression:d=3,rows=200,batch=8,precision=float64"

func TestAWrappedSolverTiesWithItsBuiltInTwin(t *testing.T) {
	results, _ := run(t, Study{Problems: []Problem{{Spec: smallRegression}}, Evaluations: 150, Trials: 3, Solvers: []Solver{
		{Spec: "sam:rate=0.2"},
		{Name: "wrapped", New: func(s Setup) gorgonia.Solver {
			return stepFunc((&solvers.SAM{Loss: s.Model.Loss, Base: &solvers.SGD{Rate: solvers.Constant(0.2)}}).Step)
		}},
	}}, Options{})
	if rows := results.Rows; rows[0].Mean != rows[1].Mean || results.Failed > 0 {
		t.Errorf("got\n%s", results)
	}
}

func TestUnreportedPassesKeepToTheBudget(t *testing.T) {
	greedy := func(name string, passes func(s Setup, step int) int, search ...Range) Solver {
		return Solver{Name: name, Search: search, New: func(s Setup) gorgonia.Solver {
			objective, err := graph.NewObjective[float64](s.Model.Loss, s.Model.Weights)
			step := 0
			return stepFunc(func([]gorgonia.ValueGrad) error {
				step++
				for i := 0; i < passes(s, step) && err == nil; i++ {
					_, err = objective.Losses(nil)
				}
				return err
			})
		}}
	}
	results, _ := run(t, Study{Problems: []Problem{{Spec: smallRegression}}, Evaluations: 120, Trials: 4, Tune: Tuning{Candidates: 1}, Solvers: []Solver{
		greedy("two", func(Setup, int) int { return 2 }),
		greedy("more later", func(_ Setup, step int) int { return 1 + 4*min(step/10, 1) }),
		greedy("as tuned", func(s Setup, _ int) int { return int(s.Values["passes"]) }, Range{Name: "passes", Low: 1, High: 6, Whole: true}),
		{Spec: "sgd:batch=24", Untuned: true},
	}}, Options{})
	for i, cell := range results.analysis.Problems[0].Cells {
		for _, r := range cell.Trials {
			if r.Failure != "" || r.Evaluations > 120 || r.Evaluations < 116 || i == 0 && r.Steps != 60 || i == 3 && r.Steps != 40 {
				t.Errorf("%s: %d evaluations in %d steps %s", cell.Solver, r.Evaluations, r.Steps, r.Failure)
			}
		}
	}
}

func TestABudgetInSeconds(t *testing.T) {
	s, dir := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd", "powerhp"), Seconds: 0.01, Trials: 3}, t.TempDir()
	results, _ := run(t, s, Options{Dir: dir})
	if results.Done != 6 || !strings.Contains(results.String(), "0.01 seconds a trial") || strings.Contains(read(t, dir, "curves.csv"), "NaN") {
		t.Errorf("got\n%s", results)
	}
	s.Seconds = 0.011
	if _, ran := run(t, s, Options{Dir: dir}); ran != 6 {
		t.Errorf("another budget ran %d trials", ran)
	}
}

func TestOnesOwnSolverCanTuneItsLoss(t *testing.T) {
	solver := vanilla(0.02)
	solver.Training = []Range{{Name: "loss", Choices: []string{"own", "cauchy"}}, {Name: "iterate", Choices: []string{"last"}}}
	results, _ := run(t, Study{Problems: []Problem{{Spec: "outlier-regression:d=5,metric=mae"}}, Steps: 500, Trials: 1, Tune: Tuning{Candidates: 2},
		Solvers: []Solver{solver, {Spec: "powerhp", Untuned: true}}}, Options{})
	if rows := results.Rows; rows[0].Label != "vanilla + Cauchy loss + last iterate" || rows[0].Mean > 0.12 || rows[1].Label != "powerhp (basin's variant, untuned)" {
		t.Errorf("got\n%s", results)
	}
}
