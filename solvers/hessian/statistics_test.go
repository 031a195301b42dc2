package hessian_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/basinopt/basin/solvers/hessian"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
)

var (
	truth = mat.NewSymDense(3, []float64{4, 1, -1, 1, 2, 0.5, -1, 0.5, 1})
	point = []float64{0.1, -0.1, 0.2}
)

func quadratic(x []float64) float64 { return 5 + mat.Inner(column(x), truth, column(x))/2 }

// sample returns the mean of n estimates, their root mean square distance from
// want, and the root mean square of the standard errors that they report.
func sample(e hessian.Estimator, n int, want mat.Matrix) (mean *mat.Dense, spread, reported float64) {
	mean = mat.NewDense(3, 3, nil)
	for range n {
		h := must(e.Estimate(quadratic, point))
		mean.Add(mean, h)
		spread += math.Pow(distance(h, want), 2) / float64(n)
		reported += math.Pow(h.StdErr(), 2) / float64(n)
	}
	mean.Scale(1/float64(n), mean)
	return mean, math.Sqrt(spread), math.Sqrt(reported)
}

func TestExpectation(t *testing.T) {
	biased := mat.DenseCopyOf(truth)
	for i := range 3 {
		biased.Set(i, i, biased.At(i, i)+truth.Trace()/2)
	}
	for method := range hessian.CentralDifference + 1 {
		for directions := range hessian.Orthogonal + 1 {
			want := mat.Matrix(truth)
			if method == hessian.CentralDifference {
				want = biased
			}
			const n = 6000
			mean, spread, _ := sample(hessian.Estimator{Method: method, Directions: directions, Queries: 4, Radius: 2, Seed: 1}, n, want)
			// Dividing by K in place of K−1 would put the mean 1.2 away.
			if gap, limit := distance(mean, want), 2.5*spread/math.Sqrt(n); gap > limit || limit > 0.7 {
				t.Errorf("method %d, directions %d: the mean is %.3f away, limit %.3f", method, directions, gap, limit)
			}
		}
	}
}

func TestLimitAsQueriesGrow(t *testing.T) {
	wide, _ := distmv.NewNormal([]float64{0.3, 0, 0}, mat.NewDiagDense(3, []float64{2, 3, 1.5}), rand.NewPCG(1, 2))
	for name, e := range map[string]hessian.Estimator{
		"importance": {Proposal: wide}, "sphere": {Directions: hessian.Sphere}, "orthogonal": {Directions: hessian.Orthogonal},
		"Stein with importance": {Method: hessian.SteinThreePoint, Proposal: wide},
	} {
		e.Radius, e.Queries = 1, 100
		_, coarse, _ := sample(e, 10, truth)
		e.Queries = 40_000
		_, fine, _ := sample(e, 2, truth)
		if fine > coarse/8 || fine > 0.04*mat.Norm(truth, 2) {
			t.Errorf("%s: error %.3f at K = 100 and %.3f at K = 40,000", name, coarse, fine)
		}
	}
}

func TestAveragedBaselineAndReuseLowerTheVariance(t *testing.T) {
	spread := func(e hessian.Estimator) float64 {
		e.Radius, e.Queries = 1, 8
		_, s, _ := sample(e, 2000, truth)
		return s
	}
	averaged := spread(hessian.Estimator{})
	for _, method := range []hessian.Method{hessian.SteinOnePoint, hessian.SteinTwoPoint, hessian.SteinThreePoint, hessian.CentralDifference} {
		if other := spread(hessian.Estimator{Method: method}); other < 1.15*averaged {
			t.Errorf("method %d: error %.2f, against Averaged's %.2f", method, other, averaged)
		}
	}
	if reused := spread(hessian.Estimator{History: 4}); math.Abs(reused/averaged-0.5) > 0.06 {
		t.Errorf("History 4 gives %.2f of the error, want half", reused/averaged)
	}
}

func TestStdErrMatchesTheRealError(t *testing.T) {
	for method := range hessian.CentralDifference {
		for _, directions := range []hessian.Directions{hessian.Gaussian, hessian.Sphere} {
			_, spread, reported := sample(hessian.Estimator{Method: method, Directions: directions, Queries: 50, Radius: 0.5}, 400, truth)
			if math.Abs(reported/spread-1) > 0.15 {
				t.Errorf("method %d, directions %d: reports %.3f, real error %.3f", method, directions, reported, spread)
			}
		}
	}
}

func TestCentringSurvivesADriftingFunction(t *testing.T) {
	last := func(drift float64) (h *hessian.Estimate) {
		e := hessian.Estimator{History: 3}
		for call := range 3 {
			h = must(e.Estimate(func(x []float64) float64 { return quadratic(x) + drift*float64(call) }, point))
		}
		return h
	}
	sameMatrix(t, "drift", last(100), last(0))
}

func TestApproxInverse(t *testing.T) {
	// gap is ‖(approximate − exact)g‖ over ‖(exact − I/λ)g‖ for the gradient g, which
	// lies in the span of the directions. λ keeps the coefficients of order one.
	gap := func(dim int, directions hessian.Directions, seed uint64) float64 {
		e := hessian.Estimator{Directions: directions, Queries: 6, Radius: 1, Seed: seed}
		h := must(e.Estimate(func(x []float64) float64 { return x[0] }, make([]float64, dim)))
		lambda, g := 2*float64(dim), h.Gradient()
		exact := must(must(h.Inverse(lambda)).MulVec(g))
		approx := must(must(h.ApproxInverse(lambda)).MulVec(g))
		return floats.Distance(approx, exact, 2) / floats.Distance(exact, floats.ScaleTo(g, 1/lambda, g), 2)
	}
	if g := gap(50, hessian.Orthogonal, 1); g > 1e-12 {
		t.Errorf("orthogonal directions: gap %g", g)
	}
	var logDim, logGap []float64
	for _, dim := range []int{50, 200, 800, 3200} {
		for seed := range uint64(40) {
			logDim = append(logDim, math.Log(float64(dim)))
			logGap = append(logGap, math.Log(gap(dim, hessian.Gaussian, seed)))
		}
	}
	if _, slope := stat.LinearRegression(logDim, logGap, nil, false); math.Abs(slope+0.5) > 0.1 {
		t.Errorf("the gap falls with slope %.3f in log d, want −0.5", slope)
	}
}
