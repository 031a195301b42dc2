package hessian_test

import (
	"slices"
	"testing"

	"github.com/basinopt/basin/solvers/hessian"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func graphMatchesFunction[T float32 | float64](t *testing.T, tolerance float64) {
	g, values := gorgonia.NewGraph(), []T{1, 2, -0.5}
	v := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking(values)), gorgonia.WithName("v"))
	s := gorgonia.NodeFromAny(g, T(0.25), gorgonia.WithName("s"))
	losses := gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Mul(v, s))))

	onGraph, onFunction := hessian.Estimator{Seed: 4}, hessian.Estimator{Seed: 4}
	got := must(onGraph.EstimateGraph(losses, gorgonia.Nodes{s, v, s}))
	want := must(onFunction.Estimate(func(x []float64) float64 {
		return x[0] * x[0] * (x[1]*x[1] + x[2]*x[2] + x[3]*x[3]) / 3
	}, []float64{0.25, 1, 2, -0.5}))
	if !mat.EqualApprox(got, want, tolerance) || !slices.Equal(values, []T{1, 2, -0.5}) {
		t.Errorf("got %v, want %v; the weights are now %v", mat.Formatted(got), mat.Formatted(want), values)
	}
	unbound := gorgonia.NewScalar(g, s.Dtype(), gorgonia.WithName("unbound"))
	for _, weights := range []gorgonia.Nodes{nil, {nil}, {unbound}, {s}} {
		if _, err := onGraph.EstimateGraph(gorgonia.Must(gorgonia.Mul(losses, unbound)), weights); err == nil {
			t.Errorf("an unbound input and %d weights were accepted", len(weights))
		}
	}
}

func TestEstimateGraph(t *testing.T) {
	graphMatchesFunction[float64](t, 1e-9)
	graphMatchesFunction[float32](t, 1e-4)
}

func TestEstimatesAreAsFarFromTheExactHessianAsTheySay(t *testing.T) {
	g := gorgonia.NewGraph()
	v := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{1, 2})), gorgonia.WithName("v"))
	s := gorgonia.NodeFromAny(g, 0.5, gorgonia.WithName("s"))
	losses, weights := gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Mul(v, s)))), gorgonia.Nodes{s, v}
	truth := must(hessian.Exact(losses, weights))
	if want := mat.NewSymDense(3, []float64{5, 1, 2, 1, 0.25, 0, 2, 0, 0.25}); !mat.EqualApprox(truth, want, 1e-14) { // of s²‖v‖²/2
		t.Fatalf("got %v", mat.Formatted(truth))
	}
	estimate := must((&hessian.Estimator{Queries: 200_000, Seed: 1}).EstimateGraph(losses, weights))
	var gap mat.Dense
	gap.Sub(estimate, truth)
	if distance := gap.Norm(2); distance > 2*estimate.StdErr() || distance > 0.1*truth.Norm(2) {
		t.Errorf("the estimate is %v from the truth, with a standard error of %v", distance, estimate.StdErr())
	}
}
