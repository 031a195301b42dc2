package models_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/functions"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

func testFunctions(d int) map[string]*models.Function {
	all := map[string]*models.Function{
		"quadratic": models.Quadratic(slices.Repeat([]float64{3}, d), slices.Repeat([]float64{-2}, d)),
		"sphere":    models.Ellipsoid(d, 1), "ellipsoid": models.Ellipsoid(d, 100), "rotated": models.RotatedEllipsoid(d, 100, 1),
		"ackley": models.Ackley(d), "styblinski-tang": models.StyblinskiTang(d),
	}
	if d > 1 {
		all["rosenbrock"], all["levy"] = models.Rosenbrock(d), models.Levy(d)
	}
	return all
}

func TestFunctionGraphsMatchTheirValues(t *testing.T) {
	for _, d := range []int{1, 2, 3, 7, 300} {
		for name, f := range testFunctions(d) {
			t.Run(fmt.Sprint(name, d), func(t *testing.T) {
				model, err := models.NewFunction[float64](f, 5)
				if err != nil {
					t.Fatal(err)
				}
				objective, err := graph.NewObjective[float64](model.Loss, model.Weights)
				if err != nil {
					t.Fatal(err)
				}
				x, gradient := make([]float64, d), make([]float64, d)
				for i := range x {
					x[i] = 1.5 * math.Cos(float64(i*i+1))
				}
				losses, err := objective.Losses(x)
				if want := f.Value(x); err != nil || len(losses) != 1 || !(math.Abs(losses[0]/want-1) < 1e-12) {
					t.Fatalf("losses %v, error %v; want [%v]", losses, err, want)
				}
				if err := objective.Gradient(gradient, []float64{1}); err != nil {
					t.Fatal(err)
				}
				want := fd.Gradient(nil, f.Value, x, &fd.Settings{Formula: fd.Central})
				if gap := floats.Distance(gradient, want, 2) / floats.Norm(want, 2); !(gap < 1e-6) {
					t.Errorf("the gradient is %g from finite differences", gap)
				}
				if fallbacks := objective.Fallbacks(); len(fallbacks) > 0 {
					t.Errorf("slow ops: %v", fallbacks)
				}
				if _, err := models.NewFunction[float32](f, 5); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestFunctionValues(t *testing.T) {
	x := []float64{0.5, -1.25, 2}
	rotated := models.RotatedEllipsoid(300, 1, 3) // rotating a sphere changes nothing
	for name, c := range map[string][2]float64{
		"ellipsoid":       {models.Ellipsoid(3, 100).Value(x), (0.25 + 15.625 + 400) / 2},
		"rotated":         {rotated.Value(slices.Repeat(x, 100)), 50 * floats.Dot(x, x)},
		"rosenbrock":      {models.Rosenbrock(3).Value(x), functions.ExtendedRosenbrock{}.Func(x)},
		"levy":            {models.Levy(3).Value(x), functions.Levy{}.Func(x)},
		"ackley":          {models.Ackley(3).Value(x), functions.Ackley{}.Func(x)},
		"styblinski-tang": {models.StyblinskiTang(2).Value([]float64{1, -2}), (1 - 16 + 5 + 16 - 64 - 10) / 2},
	} {
		if !(math.Abs(c[0]/c[1]-1) < 1e-12) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}

func TestExactHessians(t *testing.T) {
	x := []float64{0.5, -1.25, 2, 0.1}
	for _, name := range []string{"quadratic", "ellipsoid", "rosenbrock", "styblinski-tang"} {
		f := testFunctions(len(x))[name]
		var want mat.SymDense
		fd.Hessian(&want, f.Value, x, &fd.Settings{Formula: fd.Central, Step: 1e-4})
		if got, err := f.Hessian(x); err != nil || !mat.EqualApprox(got, &want, 1e-4) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestWrongFunctionsAreErrors(t *testing.T) {
	for i, f := range []*models.Function{
		nil, {}, models.Rosenbrock(1), models.Levy(-1), models.Ellipsoid(1<<40, 2), models.Ellipsoid(2, math.NaN()),
		models.RotatedEllipsoid(10_007, 2, 1), models.Quadratic([]float64{1, 2}, []float64{1}),
	} {
		_, graphErr := models.NewFunction[float32](f, 1)
		_, hessianErr := f.Hessian([]float64{1, 2})
		if graphErr == nil || hessianErr == nil || !math.IsNaN(f.Value([]float64{1, 2})) {
			t.Errorf("function %d was accepted", i)
		}
	}
}

func ExampleRosenbrock() {
	f := models.Rosenbrock(2)
	fmt.Println(f.Value([]float64{-1, 1}), f.Value([]float64{1, 1}))
	// Output: 4 0
}
