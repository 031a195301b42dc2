package catalog

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/solvers"
)

func TestARobustLossIgnoresOutliersAndValidationDoesNot(t *testing.T) {
	for _, solver := range []string{"adam", "sam"} {
		p, plain := parsed(t, "outlier-regression:d=10,iterate=last", solver)
		_, robust := parsed(t, p.Name, solver+":loss=cauchy")
		a, errA := trial(t, p, plain, 1, 2000)
		b, errB := trial(t, p, robust, 1, 2000)
		if errA != nil || errB != nil {
			t.Fatal(errA, errB)
		}
		if b.Test > 0.12 || a.Test < 0.3 || b.History[0].ValidationLoss != a.History[0].ValidationLoss || b.Best.Step != 2000 {
			t.Errorf("%s: an error of %v on the Cauchy loss, and %v on its own", solver, b.Test, a.Test)
		}
	}
}

func TestSettingsThatDoNotSuitTheProblem(t *testing.T) {
	for want, c := range map[string][2]string{
		"replace a squared error": {"digits", "sgd:loss=huber"},
		"does not suit quadratic": {"quadratic", "sgd:loss=cauchy"},
		"at most 1":               {"digits", "sgd:loss=gce,loss-scale=2"},
		"cannot be changed":       {"quadratic", "sgd:batch=4"},
	} {
		p, s := parsed(t, c[0], c[1])
		if err := s.Suits(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", c, err, want)
		}
	}
	for _, problem := range []string{"digits:metric=mae", "linear-regression:metric=auc", "linear-regression:metric=accuracy"} {
		if _, err := ParseProblem(problem, ""); err == nil || !strings.Contains(err.Error(), "choose from") {
			t.Errorf("%s: got %v", problem, err)
		}
	}
}

func TestEveryMetricScoresAndChooses(t *testing.T) {
	for metric, problem := range map[string]string{"auc": "logistic", "balanced-accuracy": "logistic", "log-loss": "logistic", "mae": "linear"} {
		p, s := parsed(t, problem+"-regression:d=3,rows=200,metric="+metric, "sgd")
		r, err := trial(t, p, s, 1, 200)
		if err != nil || r.Metric.Name != metric || p.Metric.Name != metric || r.Best.Step == 0 || math.IsNaN(r.Best.ValidationMetric) {
			t.Errorf("%s: %+v, %v", metric, r, err)
		}
	}
}

func TestASolversBatchIsTheProblemsAtThatSize(t *testing.T) {
	p, s := parsed(t, "logistic-regression:d=3,rows=60", "adam:rate=0.01,batch=7")
	q, plain := parsed(t, p.Name+",batch=7", "adam:rate=0.01")
	a, _ := trial(t, p, s, 1, 10)
	b, _ := trial(t, q, plain, 1, 10)
	if a.Last.ValidationLoss != b.Last.ValidationLoss {
		t.Errorf("%v against %v", a.Last.ValidationLoss, b.Last.ValidationLoss)
	}
}

func TestRecipesLieInTheirSpace(t *testing.T) {
	for _, problem := range []string{"phase-retrieval", "teacher-student"} {
		p, _ := parsed(t, problem, "sgd")
		for name := range p.recipes {
			_, s := parsed(t, p.Name, name)
			if len(s.Recipe()) == 0 {
				t.Errorf("the recipe of %s does not parse", name)
			}
			for setting := range s.Recipe() {
				if !slices.ContainsFunc(s.Search(), func(r Range) bool { return r.Name == setting }) {
					t.Errorf("%s does not search %s", name, setting)
				}
			}
		}
	}
}

func TestThePapersSymbols(t *testing.T) {
	made := func(settings string) *solvers.PowerHP {
		p, s := parsed(t, smallProblem, "powerhp-paper:n0=1,delta=4,sigma0=2,beta=0.5,b=0.25,alpha=3,"+settings)
		solver, err := s.New(Run{Model: instanceOf(t, p, 1).Model, Steps: 8})
		if err != nil {
			t.Fatal(err)
		}
		return solver.(*solvers.PowerHP)
	}
	// At t = 4 of 8, N = 1 + 4·4/8, σ = b + 2/16, and α = 3/4^(1/2+γ).
	theory, fixed := made("gamma=0.25,k=2"), made("alpha-fall=1,power=fixed")
	got := []float64{theory.Power(3, 8), theory.Radius(3, 8), theory.Rate(3, 8), float64(theory.Probes), fixed.Power(0, 8), fixed.Rate(7, 8)}
	for i, want := range []float64{3, 0.375, 9 / math.Pow(4, 0.75), 2, 3, 15} {
		if math.Abs(got[i]-want) > 1e-12 || !theory.RawStep {
			t.Errorf("value %d is %v, want %v", i, got[i], want)
		}
	}
}
