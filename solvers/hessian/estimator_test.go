package hessian_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/solvers/hessian"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/functions"
)

var rosenbrock = functions.ExtendedRosenbrock{}.Func

// replay is a standard normal proposal that draws the given directions.
type replay [][]float64

func (r *replay) Rand([]float64) []float64 {
	u := (*r)[0]
	*r = (*r)[1:]
	return u
}

func (r *replay) LogProb(u []float64) float64 { return -floats.Dot(u, u) / 2 }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func distance(a, b mat.Matrix) float64 {
	var gap mat.Dense
	gap.Sub(a, b)
	return mat.Norm(&gap, 2)
}

func sameMatrix(t *testing.T, name string, got, want mat.Matrix) {
	t.Helper()
	if gap := distance(got, want) / mat.Norm(mat.DenseCopyOf(want), 2); !(gap <= 1e-9) {
		t.Errorf("%s: relative gap %g", name, gap)
	}
}

func column(v []float64) mat.Vector { return mat.NewVecDense(len(v), v) }

func TestMatchesReference(t *testing.T) {
	var fields map[string]json.RawMessage
	var ref struct {
		Theta, Gradient []float64
		U               [][]float64
		Mu, Lam         float64
		Product         []float64 `json:"bias_corrected_product"`
	}
	text := must(os.ReadFile("testdata/zeroth_order.json"))
	if err := errors.Join(json.Unmarshal(text, &fields), json.Unmarshal(text, &ref)); err != nil {
		t.Fatal(err)
	}
	check := func(name string, got mat.Matrix) {
		var rows [][]float64
		if err := json.Unmarshal(fields[name], &rows); err != nil {
			t.Fatal(err)
		}
		sameMatrix(t, name, got, mat.NewDense(len(rows), len(rows), slices.Concat(rows...)))
	}
	estimate := func(method hessian.Method, calls int) (h *hessian.Estimate) {
		directions := replay(ref.U)
		e := hessian.Estimator{Method: method, Proposal: &directions, Queries: len(ref.U) / calls, History: calls, Pooled: true, Radius: ref.Mu}
		for range calls {
			h = must(e.Estimate(rosenbrock, ref.Theta))
		}
		return h
	}
	for _, calls := range []int{1, 2} {
		check("stein_one_point", estimate(hessian.SteinOnePoint, calls))
		check("stein_two_point", estimate(hessian.SteinTwoPoint, calls))
		check("stein_three_point", estimate(hessian.SteinThreePoint, calls))
		check("central_difference", estimate(hessian.CentralDifference, calls))
		h := estimate(hessian.Averaged, calls)
		check("hessian", h)
		check("exact_inverse", must(h.Inverse(ref.Lam)))
		check("diagonal_gram_inverse", must(h.ApproxInverse(ref.Lam)))
		sameMatrix(t, "gradient", column(h.Gradient()), column(ref.Gradient))
		sameMatrix(t, "shared product", column(must(h.SharedProduct(ref.Lam))), column(ref.Product))
	}
}

func TestOperationsMatchDenseAlgebra(t *testing.T) {
	x := []float64{0.3, -0.2, 0.9, 1.1, 0.5, -0.7, 0.1}
	const lambda = 40
	for _, queries := range []int{3, len(x), 30} {
		for method := range hessian.CentralDifference + 1 {
			for directions := range hessian.Orthogonal + 1 {
				e := hessian.Estimator{Method: method, Directions: directions, Queries: queries}
				h, other := must(e.Estimate(rosenbrock, x)), must(e.Estimate(rosenbrock, x))
				dense := mat.DenseCopyOf(h)
				var product, inverse mat.Dense
				product.Mul(dense, column(x))
				sameMatrix(t, "MulVec", column(must(h.MulVec(x))), &product)
				sameMatrix(t, "Diagonal", mat.NewDiagDense(len(x), h.Diagonal()), dense.DiagView())
				norm := mat.Norm(dense, 2)
				sameMatrix(t, "Norm and Trace", column([]float64{h.Norm(), h.Trace()}), column([]float64{norm, dense.Trace()}))
				product.Mul(must(h.ApproxInverse(lambda)), column(other.Gradient()))
				sameMatrix(t, "DecoupledProduct", column(must(h.DecoupledProduct(other, lambda))), &product)
				for i := range x {
					dense.Set(i, i, dense.At(i, i)+lambda)
				}
				if err := inverse.Inverse(dense); err != nil {
					t.Fatal(err)
				}
				sameMatrix(t, "Inverse", must(h.Inverse(lambda)), &inverse)
			}
		}
	}
}

func TestSingularSystems(t *testing.T) {
	// Along the one direction, central difference finds the curvature −1.
	directions := replay{{1, 0, 0}}
	e := hessian.Estimator{Method: hessian.CentralDifference, Proposal: &directions, Queries: 1, Radius: 1}
	h := must(e.Estimate(func(x []float64) float64 { return -x[0] * x[0] }, make([]float64, 3)))
	for _, lambda := range []float64{0, 1} {
		for _, invert := range []func(float64) (*hessian.LowRank, error){h.Inverse, h.ApproxInverse} {
			if _, err := invert(lambda); !errors.Is(err, hessian.ErrSingular) {
				t.Errorf("λ = %v: got %v, want ErrSingular", lambda, err)
			}
		}
	}
	if _, err := h.SharedProduct(2); err == nil {
		t.Error("SharedProduct accepted one direction")
	}
	if _, err := h.Inverse(math.NaN()); err == nil {
		t.Error("Inverse accepted λ = NaN")
	}
	// A flat function has zero coefficients, which the inverse must allow.
	flat := must(new(hessian.Estimator).Estimate(func([]float64) float64 { return 2 }, make([]float64, 5)))
	sameMatrix(t, "flat", must(flat.Inverse(0.5)), mat.NewDiagDense(5, []float64{2, 2, 2, 2, 2}))
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for want, e := range map[string]hessian.Estimator{
		"Method": {Method: 9}, "Directions": {Directions: -1}, "Radius": {Radius: math.NaN()},
		"Queries of 2": {Queries: 1}, "History": {History: -1}, "lower Queries": {Queries: 1 << 30},
		"choose one": {Proposal: new(replay), Directions: hessian.Sphere}, "draws 1": {Proposal: &replay{{1}}},
	} {
		if _, err := e.Estimate(rosenbrock, []float64{1, 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestFailureLeavesHistory(t *testing.T) {
	x := []float64{1, 2, 3}
	clean, failed := hessian.Estimator{History: 3}, hessian.Estimator{History: 3}
	must(clean.Estimate(rosenbrock, x))
	must(failed.Estimate(rosenbrock, x))
	if _, err := failed.Estimate(func([]float64) float64 { return math.NaN() }, x); err == nil {
		t.Error("NaN was accepted")
	}
	if _, err := failed.Estimate(rosenbrock, x[:2]); err == nil {
		t.Error("another dimension was accepted")
	}
	if !mat.Equal(must(clean.Estimate(rosenbrock, x)), must(failed.Estimate(rosenbrock, x))) {
		t.Error("a failed call changed the next estimate")
	}
}

func TestMillionDimensionsStayLowRank(t *testing.T) {
	x := make([]float64, 1_000_000) // d×d would be 8 TB
	h := must(new(hessian.Estimator).Estimate(rosenbrock, x))
	if ratio := h.StdErr() / h.Norm(); ratio < 0.9 {
		t.Errorf("StdErr/Norm = %v; three queries should be reported as noise", ratio)
	}
	x[0] = 1
	back := must(must(h.Inverse(1e9)).MulVec(x))
	floats.AddScaledTo(back, must(h.MulVec(back)), 1e9, back)
	sameMatrix(t, "(H+λI)(H+λI)⁻¹x", column(back), column(x))
}
