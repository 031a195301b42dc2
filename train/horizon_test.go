package train

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// timedRun descends w² at a rate that falls from 0.01 to 0, and returns each step's rate. On the clock of
// a synctest bubble, the n-th step takes cost(n) and a validation an hour.
func timedRun(steps int, o Options, cost func(n int) time.Duration, stop int) (r *Result, rates []float64, err error) {
	task, w, done := parabola(1), 1.0, 0
	rate := solvers.Linear(0.01, 0)
	if steps > 0 {
		rate = rate.Over(steps)
	}
	solver := &solvers.SGD{Steps: steps, Rate: rate}
	o.OnValidation = func(Point) error { time.Sleep(time.Hour); return nil }
	o.OnStep = func(n int, _ float64) error {
		if done, rates = n, append(rates, (1-weightsOf(task)[0]/w)/2); n == stop {
			return ErrStop
		}
		return nil
	}
	r, err = Run(context.Background(), task, slow{solver, func() { w = weightsOf(task)[0]; time.Sleep(cost(done)) }}, o)
	if solver.Steps != steps {
		panic("the solver's Steps were changed")
	}
	return r, rates, err
}

// slow is a Wrapper that does something before each step.
type slow struct {
	*solvers.SGD
	before func()
}

func (s slow) Unwrap() gorgonia.Solver { return s.SGD }
func (s slow) Step(model []gorgonia.ValueGrad) error {
	s.before()
	return s.SGD.Step(model)
}

func TestASchedulesPlaceIsTheShareOfTheTime(t *testing.T) {
	for name, cost := range map[string]func(int) time.Duration{
		"steady":       func(int) time.Duration { return time.Second },
		"slowing":      func(n int) time.Duration { return time.Second * time.Duration(1+4*min(n/100, 1)) },
		"speeding":     func(n int) time.Duration { return time.Second * time.Duration(5-4*min(n/50, 1)) },
		"a slow start": func(n int) time.Duration { return time.Second * time.Duration(30-29*min(n, 1)) },
	} {
		for _, steps := range []int{0, 5000} {
			synctest.Test(t, func(t *testing.T) {
				const budget = 400 * time.Second
				r, rates, err := timedRun(steps, Options{Time: budget}, cost, -1)
				if err != nil || r.Last.Elapsed < budget || r.Last.Elapsed >= budget+cost(r.Last.Step) || len(r.History) > 102 || len(r.History) < 50 {
					t.Fatalf("%s: %v; ended at %+v after %d validations", name, err, r.Last, len(r.History))
				}
				var spent time.Duration
				for n, rate := range rates {
					if want := 0.01 * (1 - float64(spent)/float64(budget)); math.Abs(rate-want) > 2e-4 {
						t.Fatalf("%s: step %d has the rate %v, want %v", name, n, rate, want)
					}
					spent += cost(n)
				}
			})
		}
	}
}

func TestAResumedRunCountsTheTimeSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		second := func(int) time.Duration { return time.Second }
		o := Options{Time: time.Minute}
		_, want, _ := timedRun(0, o, second, -1)
		o.Checkpoint.Dir = t.TempDir()
		_, first, _ := timedRun(0, o, second, 25)
		longer := o
		longer.Time *= 2
		if _, _, err := timedRun(0, longer, second, -1); err == nil || !strings.Contains(err.Error(), "time: was 1m0s, now 2m0s") {
			t.Errorf("a larger budget for an unfinished run: %v", err)
		}
		r, rest, err := timedRun(0, o, second, -1)
		if err != nil || len(want) != 60 || !slices.Equal(slices.Concat(first, rest), want) || r.Last.Elapsed != time.Minute {
			t.Errorf("%v: rates %v and %v, want %v", err, first, rest, want)
		}
		if saved := must(ReadCheckpoint(o.Checkpoint.Dir)); saved.Time != time.Minute || saved.ValidateEvery != 0 {
			t.Errorf("saved %+v", saved)
		}
	})
}

func TestEverySolverFitsAndExtendsABudgetInTime(t *testing.T) {
	for name, solver := range allSolvers {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			run := func(o Options, steps int) *Result {
				task := classifier[float32]()
				task.KeepLast = true
				o.OnEstimate = func(int) { time.Sleep(time.Second) } // it is within the next step's time
				return must(Run(t.Context(), task, solver(task.Model.Loss, steps), o))
			}
			first := run(Options{Time: 20 * time.Second, ValidateEvery: 1000, Checkpoint: Checkpoint{Dir: dir}}, 500)
			second := run(Options{Time: 30 * time.Second, ValidateEvery: 1000, Checkpoint: Checkpoint{Dir: dir}}, 500)
			if first.Last.Step > 22 || second.Resumed != first.Last.Step || second.Last.Step < 29 || second.Last.Step > 33 || name == "powerhp" && second.Restarted == 0 {
				t.Errorf("%s: %+v, then %+v from %d", name, first.Last, second.Last, second.Resumed)
			}
		})
	}
}
