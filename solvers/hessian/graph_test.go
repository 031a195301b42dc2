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
