package solvers_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basinopt/basin/solvers"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gorgonia.org/gorgonia"
)

// zerothOrder returns every zeroth-order solver with its defaults.
func zerothOrder(loss *gorgonia.Node, steps int, lower, upper []float64) []solvers.ZerothOrder {
	return []solvers.ZerothOrder{
		&solvers.ZoDiag{Loss: loss, Seed: 1, Lower: lower, Upper: upper},
		&solvers.ZoVH{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
		&solvers.ZoAR{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
		&solvers.ZOO{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
		&solvers.MeZO{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
		&solvers.FZOO{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
		&solvers.HiZOO{Loss: loss, Steps: steps, Seed: 1, Lower: lower, Upper: upper},
	}
}

func minimize(t *testing.T, solver solvers.ZerothOrder, f func([]float64) float64, start []float64, settings optimize.Settings) *optimize.Result {
	t.Helper()
	settings.Converger = optimize.NeverTerminate{}
	result, err := optimize.Minimize(optimize.Problem{Func: f}, start, &settings, solvers.AsMethod(solver))
	if err != nil {
		t.Fatalf("%T: %v", solver, err)
	}
	return result
}

// squaredDistance is least where every variable is to.
func squaredDistance(to float64) func([]float64) float64 {
	return func(x []float64) (sum float64) {
		for _, v := range x {
			sum += (v - to) * (v - to)
		}
		return sum
	}
}

func TestMethodKeepsToTheEvaluationLimit(t *testing.T) {
	for _, solver := range zerothOrder(nil, 10, nil, nil) {
		for limit := 1; limit < 25; limit++ {
			for _, concurrent := range []int{1, 3} {
				var mu sync.Mutex
				var seen []float64
				result := minimize(t, solver, func(x []float64) float64 {
					mu.Lock()
					defer mu.Unlock()
					seen = append(seen, floats.Dot(x, x))
					return seen[len(seen)-1]
				}, []float64{1, 2}, optimize.Settings{FuncEvaluations: limit, Concurrent: concurrent})
				if len(seen) < limit || len(seen) >= limit+concurrent || result.Status != optimize.FunctionEvaluationLimit {
					t.Fatalf("%T: %d evaluations of %d, %d at once; status %v", solver, len(seen), limit, concurrent, result.Status)
				}
				if result.F != floats.Min(seen) || result.F != floats.Dot(result.X, result.X) {
					t.Fatalf("%T: the result %v is not the best of %v", solver, result.F, seen)
				}
			}
		}
	}
}

func TestConcurrentQueriesOverlapAndChangeNothing(t *testing.T) {
	for _, solver := range zerothOrder(nil, 20, nil, nil) {
		var running atomic.Int32
		var overlapped atomic.Bool
		slow := func(x []float64) float64 {
			if running.Add(1) > 1 {
				overlapped.Store(true)
			}
			defer running.Add(-1)
			time.Sleep(time.Duration(math.Mod(math.Abs(x[0])*1e12, 5e5)))
			return math.Floor(20 * floats.Dot(x, x)) // with ties
		}
		together := minimize(t, solver, slow, []float64{1, 2, 3}, optimize.Settings{MajorIterations: 20, Concurrent: 8})
		alone := minimize(t, solver, func(x []float64) float64 { return math.Floor(20 * floats.Dot(x, x)) }, []float64{1, 2, 3}, optimize.Settings{MajorIterations: 20})
		if !overlapped.Load() || !slices.Equal(together.X, alone.X) || together.MajorIterations != 20 {
			t.Errorf("%T: overlapped %v; %v together and %v alone", solver, overlapped.Load(), together.X, alone.X)
		}
	}
}

func TestMethodGoesAroundBadRegions(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for name, c := range map[string]struct {
			inside      func(x []float64) bool
			start       []float64
			least, near float64
		}{
			"beside the path":  {func(x []float64) bool { return floats.Min(x) < 0.999 }, []float64{1, 1, 1, 1}, 0, 0.05},
			"over the minimum": {func(x []float64) bool { return x[0] > 1.5 }, []float64{1, 1, 1, 1}, 0.25, 0.03},
			"over the start":   {func(x []float64) bool { return x[0] < 1.3 }, []float64{1, 1, 1, 1}, 0, 0.05},
			"scattered":        {func(x []float64) bool { return math.Float64bits(x[0])>>8%10 == 3 }, []float64{1, 1, 1, 1}, 0, 0.05},
		} {
			f := func(x []float64) float64 {
				if c.inside(x) {
					return bad
				}
				return squaredDistance(2)(x)
			}
			for _, solver := range zerothOrder(nil, 1000, nil, nil) {
				result := minimize(t, solver, f, c.start, optimize.Settings{FuncEvaluations: 5000})
				near := c.near
				if _, ok := solver.(*solvers.FZOO); ok && c.least > 0 {
					near = 0.5 // directions of ±1 have no tails to feel a wall with, so it slides along one slowly
				}
				if result.Status != optimize.FunctionEvaluationLimit || result.F != f(result.X) || !(math.Abs(result.F-c.least) < near) {
					t.Errorf("%T, %v %s: %v at %v, status %v", solver, bad, name, result.F, result.X, result.Status)
				}
			}
		}
	}
}

func TestMethodStaysInTheBox(t *testing.T) {
	lower, upper := []float64{-1}, []float64{1, 3, math.Inf(1), -1}
	for _, solver := range zerothOrder(nil, 1500, lower, upper) {
		result := minimize(t, solver, func(x []float64) float64 {
			for i, v := range x {
				if v < lower[0] || v > upper[i] {
					t.Errorf("%T queries %v", solver, x)
				}
			}
			return squaredDistance(2)(x)
		}, []float64{0, 9, -5, 0}, optimize.Settings{FuncEvaluations: 7000})
		if !floats.EqualApprox(result.X, []float64{1, 2, 2, -1}, 0.03) {
			t.Errorf("%T ends at %v", solver, result.X)
		}
	}
}

func TestMethodReportsWhatIsWrong(t *testing.T) {
	one := solvers.Constant(1)
	for want, solver := range map[string]solvers.ZerothOrder{
		"nil solver": (*solvers.ZoVH)(nil), "Steps": &solvers.ZoVH{}, "FirstRadius": &solvers.ZoDiag{FirstRadius: -1},
		"Lower has 3": &solvers.ZoDiag{Lower: []float64{1, 2, 3}}, "Upper has 3": &solvers.ZoDiag{Upper: []float64{1, 2, 3}},
		"no value lies": &solvers.ZoDiag{Lower: []float64{1}, Upper: []float64{2, 0}}, "Lower (NaN)": &solvers.ZoDiag{Lower: []float64{math.NaN()}},
		"Queries is -1": &solvers.ZOO{Rate: one, Queries: -1}, "History is -1": &solvers.ZoAR{Rate: one, History: -1},
		"set Anchor": &solvers.ZoVH{Rate: one, Queries: 1}, "at most 65536": &solvers.ZoVH{Rate: one, Queries: 1 << 30, History: 1 << 30},
		"ExactInverse": &solvers.ZoVH{Rate: one, Queries: 999, ExactInverse: true}, "Regularization": &solvers.ZoVH{Rate: one, Regularization: -1},
		"Radius is 0": &solvers.MeZO{Rate: one, Radius: solvers.Constant(0)}, "no default Rate": &solvers.ZoVH{Steps: 5, Literal: true},
		"Smoothing": &solvers.HiZOO{Rate: one, Smoothing: 1}, "Clip": &solvers.MeZO{Rate: one, Clip: -1},
	} {
		result, err := optimize.Minimize(optimize.Problem{Func: squaredDistance(0)}, []float64{1, 2}, nil, solvers.AsMethod(solver))
		if !strings.Contains(fmt.Sprint(err), want) || result.Status != optimize.Failure {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for _, solver := range zerothOrder(nil, 10, nil, nil) {
		nowhere := optimize.Problem{Func: func([]float64) float64 { return math.NaN() }}
		if _, err := optimize.Minimize(nowhere, []float64{1, 2}, nil, solvers.AsMethod(solver)); !errors.Is(err, solvers.ErrNotFinite) {
			t.Errorf("%T on a function that is NaN everywhere: %v", solver, err)
		}
	}
}

func TestMethodConvergesFromANaNStart(t *testing.T) {
	f := func(x []float64) float64 {
		if x[0] < 4 {
			return math.NaN()
		}
		return squaredDistance(5)(x)
	}
	for _, solver := range zerothOrder(nil, 3000, nil, nil) {
		result, err := optimize.Minimize(optimize.Problem{Func: f}, []float64{1, 1, 1}, nil, solvers.AsMethod(solver))
		if err != nil || result.Status != optimize.FunctionConvergence || !(result.F < 0.01) {
			t.Errorf("%T: %+v, error %v", solver, result, err)
		}
	}
}

func TestMethodTakesASolverThatIsEmbedded(t *testing.T) {
	type byPointer struct{ *solvers.HiZOO }
	type byValue struct{ solvers.ZoDiag }
	type byInterface struct{ solvers.ZerothOrder }
	end := func(solver solvers.ZerothOrder) []float64 {
		return minimize(t, solver, squaredDistance(2), []float64{1, 3}, optimize.Settings{FuncEvaluations: 60}).X
	}
	sameBits(t, end(byPointer{&solvers.HiZOO{Steps: 20}}), end(&solvers.HiZOO{Steps: 20}))
	sameBits(t, end(&byValue{}), end(&solvers.ZoDiag{}))
	sameBits(t, end(byInterface{&solvers.ZoDiag{}}), end(&solvers.ZoDiag{}))
	for _, solver := range []solvers.ZerothOrder{nil, byPointer{}, (*byValue)(nil), byInterface{}} {
		_, err := optimize.Minimize(optimize.Problem{Func: squaredDistance(0)}, []float64{1}, nil, solvers.AsMethod(solver))
		failWith(t, err, "nil solver")
	}
}
