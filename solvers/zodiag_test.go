package solvers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func normalStart(d int, seed uint64) []float64 {
	rng, x := rand.New(rand.NewPCG(seed, 1)), make([]float64, d)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

// evaluationsToGoal counts the evaluations until f, whose minimum is 0, is below 1e-6 of its
// value at the start. It is +Inf if the run ends first.
func evaluationsToGoal(t testing.TB, method optimize.Method, f func([]float64) float64, start []float64, settings optimize.Settings) float64 {
	t.Helper()
	goal, status := 1e-6*f(start), optimize.NotTerminated
	result, err := optimize.Minimize(optimize.Problem{
		Func: func(x []float64) float64 {
			y := f(x)
			if y < goal {
				status = optimize.Success
			}
			return y
		},
		Status: func() (optimize.Status, error) { return status, nil },
	}, start, &settings, method)
	if err != nil {
		t.Fatal(err)
	}
	if status != optimize.Success {
		return math.Inf(1)
	}
	return float64(result.FuncEvaluations)
}

func median(x []float64) float64 {
	slices.Sort(x)
	return (x[len(x)/2] + x[(len(x)-1)/2]) / 2
}

// These runs keep gonum's default Converger, which must not end them early.
func TestZoDiagUntuned(t *testing.T) {
	for name, c := range map[string]struct {
		f           *models.Function
		d, perD     int
		startFactor float64
	}{
		"ellipsoid 1e2": {models.Ellipsoid(100, 1e2), 100, 55, 1}, "ellipsoid 1e6": {models.Ellipsoid(100, 1e6), 100, 55, 1},
		"ackley": {models.Ackley(100), 100, 100, 1}, "rosenbrock": {models.Rosenbrock(20), 20, 2200, 1},
		"d = 1": {models.Ellipsoid(1, 1), 1, 100, 1}, "d = 2": {models.Rosenbrock(2), 2, 2500, 1},
		"from zero": {models.Rosenbrock(4), 4, 2500, 0}, "from almost zero": {models.Rosenbrock(4), 4, 4000, 1e-20},
	} {
		var counts []float64
		for seed := range uint64(5) {
			start := normalStart(c.d, seed)
			floats.Scale(c.startFactor, start)
			counts = append(counts, evaluationsToGoal(t, solvers.AsMethod(&solvers.ZoDiag{Seed: seed}), c.f.Value, start, optimize.Settings{FuncEvaluations: c.perD * c.d}))
		}
		if math.IsInf(median(counts), 1) {
			t.Errorf("%s: evaluations %v, want a median of at most %d", name, counts, c.perD*c.d)
		}
	}
}

func TestZoDiagIgnoresTheUnitsOfTheLoss(t *testing.T) {
	f := models.Rosenbrock(10)
	end := func(unit float64) []float64 {
		return minimize(t, &solvers.ZoDiag{}, func(x []float64) float64 { return unit * f.Value(x) }, normalStart(10, 1), optimize.Settings{FuncEvaluations: 700}).X
	}
	for _, unit := range []float64{1e-12, 1e12} {
		if gap := floats.Distance(end(unit), end(1), 2); gap > 1e-8 {
			t.Errorf("a unit of %g moves the result by %g", unit, gap)
		}
	}
}

func TestZoDiagConvergesInABox(t *testing.T) {
	const d = 40
	for name, c := range map[string]struct {
		lower, upper []float64
		f            func([]float64) float64
	}{
		"half the bounds active": {slices.Repeat([]float64{1, -5}, d/2), nil, func(x []float64) float64 { return floats.Dot(x, x) - d/2 }},
		"just inside the bounds": {[]float64{1.99}, nil, squaredDistance(2.005)},
		"a narrow box":           {[]float64{1.99}, []float64{2.01}, squaredDistance(2.005)},
		"a box narrow in part":   {slices.Repeat([]float64{1.99, -50}, d/2), slices.Repeat([]float64{2.01, 50}, d/2), squaredDistance(2.005)},
	} {
		method := solvers.AsMethod(&solvers.ZoDiag{Lower: c.lower, Upper: c.upper})
		if n := evaluationsToGoal(t, method, c.f, slices.Repeat([]float64{2}, d), optimize.Settings{FuncEvaluations: 500 * d}); n > 500*d {
			t.Errorf("%s: no convergence", name)
		}
	}
}

func TestZoDiagOnVariablesOfDifferentSizes(t *testing.T) {
	sizes := []float64{1e-9, 1, 1e3}
	relative := func(x []float64) float64 { return squaredDistance(2)(floats.DivTo(make([]float64, 3), x, sizes)) }
	upper := []float64{1e-8, 10, 1e4}
	for name, c := range map[string]struct {
		f            func([]float64) float64
		start, upper []float64
		most         int
	}{
		"told by the start":           {relative, sizes, nil, 300},
		"told by both":                {relative, sizes, upper, 300},
		"told by the bounds":          {relative, make([]float64, 3), upper, 300},
		"a start that only avoids 0":  {squaredDistance(2), []float64{1e-9, 1, 1}, nil, 300},
		"one of 30 left at 1e-12":     {squaredDistance(2), append(normalStart(29, 1), 1e-12), nil, 1500},
		"a start far out in one part": {squaredDistance(2), []float64{1, 1, 1e6}, nil, 300},
	} {
		var counts []float64
		for seed := range uint64(21) {
			solver := &solvers.ZoDiag{Seed: seed, Upper: c.upper}
			if c.upper != nil {
				solver.Lower = []float64{0}
			}
			counts = append(counts, evaluationsToGoal(t, solvers.AsMethod(solver), c.f, c.start, optimize.Settings{FuncEvaluations: 20_000}))
		}
		t.Log(name, median(counts), slices.Max(counts))
		if median(counts) > float64(c.most) || math.IsInf(slices.Max(counts), 1) {
			t.Errorf("%s: evaluations %v, want a median of at most %d", name, counts, c.most)
		}
	}
}

func TestZoDiagKeepsSizesInItsCheckpoint(t *testing.T) {
	run := func(resume bool) []float64 {
		x := []float32{1e-9, 1, 1e3}
		w, model := freeVector(x)
		inverse := gorgonia.NewConstant(tensor.New(tensor.WithBacking([]float32{1e9, 1, 1e-3})))
		loss := must(gorgonia.Sum(must(gorgonia.Square(must(gorgonia.HadamardProd(w, inverse))))))
		s := &solvers.ZoDiag{Loss: loss}
		for range 40 {
			if takeSteps(t, s, model, 1); resume {
				state := saved(t, s)
				s = &solvers.ZoDiag{Loss: loss}
				succeed(t, s.UnmarshalBinary([]byte(state)))
			}
		}
		return []float64{float64(x[0]) * 1e9, float64(x[1]), float64(x[2]) / 1e3}
	}
	got := run(true)
	if sameBits(t, got, run(false)); floats.Norm(got, 2) > 1e-3 {
		t.Errorf("ends at %v times the start", got)
	}
}

func TestZoDiagLearnsUnderBatchNoise(t *testing.T) {
	rows, validation, test, _ := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	model, _ := models.NewNetwork[float32](models.Network{Shape: []int{64}, Hidden: []int{32}, Classes: 10}, 32, 1)
	task := &train.Task{Model: model, Train: rows, Validation: validation, Test: test}
	result, err := train.Run(t.Context(), task, &solvers.ZoDiag{Loss: model.Loss}, train.Options{Steps: 2000})
	if err != nil || result.Test < 0.87 {
		t.Errorf("result %+v, error %v", result, err)
	}
}

// BenchmarkGoal reports the median evaluations ÷ d and seconds to 1e-6 of the first gap,
// over as many seeds as iterations. A run may take 3,000·d evaluations or 30 seconds.
func BenchmarkGoal(b *testing.B) {
	for _, d := range []int{10, 100} {
		b.Run(fmt.Sprint("d=", d), func(b *testing.B) { benchmarkGoal(b, d) })
	}
}

func benchmarkGoal(b *testing.B, d int) {
	for _, method := range []struct {
		name string
		make func(seed uint64) optimize.Method
	}{
		{"ZoDiag", func(seed uint64) optimize.Method { return solvers.AsMethod(&solvers.ZoDiag{Seed: seed}) }},
		{"CMA-ES", func(seed uint64) optimize.Method {
			// With its default population it does not solve even the sphere at d = 10.
			return &optimize.CmaEsChol{Population: 10 * d, StopLogDet: math.NaN(), Src: rand.NewPCG(seed, 2)}
		}},
		{"NelderMead", func(uint64) optimize.Method { return &optimize.NelderMead{SimplexSize: 0.5} }},
	} {
		for _, c := range []struct {
			name string
			f    *models.Function
		}{
			{"sphere", models.Ellipsoid(d, 1)}, {"ellipsoid-1e2", models.Ellipsoid(d, 1e2)}, {"ellipsoid-1e4", models.Ellipsoid(d, 1e4)},
			{"ellipsoid-1e6", models.Ellipsoid(d, 1e6)}, {"rotated-1e4", models.RotatedEllipsoid(d, 1e4, 1)},
			{"rosenbrock", models.Rosenbrock(d)}, {"ackley", models.Ackley(d)},
		} {
			b.Run(method.name+"/"+c.name, func(b *testing.B) {
				var counts, seconds []float64
				for seed := uint64(1); b.Loop(); seed++ {
					start := time.Now()
					settings := optimize.Settings{FuncEvaluations: 3000 * d, Runtime: 30 * time.Second, Converger: optimize.NeverTerminate{}}
					counts = append(counts, evaluationsToGoal(b, method.make(seed), c.f.Value, normalStart(d, seed), settings))
					seconds = append(seconds, time.Since(start).Seconds())
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(counts)/float64(d), "evaluations/d")
				b.ReportMetric(median(seconds), "s")
				b.ReportMetric(float64(len(slices.DeleteFunc(counts, func(n float64) bool { return math.IsInf(n, 1) }))), "solved")
			})
		}
	}
}
