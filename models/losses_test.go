package models_test

import (
	"math"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

// The errors and logits are weights here, so that the gradient is the derivative of the formula.
func TestOtherLossesMatchTheirFormulas(t *testing.T) {
	start := []float64{0, 0.3, -0.5, 2, -40, 1}
	entropy := func(x []float64, class int) float64 {
		return math.Log(math.Exp(x[0])+math.Exp(x[1])) - x[class]
	}
	squared := func(x *gorgonia.Node) *gorgonia.Node {
		return gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.Square(x)), 1))
	}
	firstClass := func(x *gorgonia.Node) *gorgonia.Node {
		target := gorgonia.NewConstant(tensor.New(tensor.WithShape(3, 2), tensor.WithBacking([]float64{-1, 0, -1, 0, -1, 0})))
		return gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.HadamardProd(gorgonia.Must(gorgonia.LogSoftMax(x)), target)), 1))
	}
	for name, c := range map[string]struct {
		build func(x *gorgonia.Node) (*gorgonia.Node, error)
		want  func(row []float64) float64
	}{
		"Huber": {func(x *gorgonia.Node) (*gorgonia.Node, error) { return models.Huber(squared(x), 0.5) }, func(x []float64) float64 {
			if r := math.Hypot(x[0], x[1]); r > 0.5 {
				return r - 0.25
			}
			return x[0]*x[0] + x[1]*x[1]
		}},
		"Cauchy": {func(x *gorgonia.Node) (*gorgonia.Node, error) { return models.Cauchy(squared(x), 2) },
			func(x []float64) float64 { return 4 * math.Log(1+(x[0]*x[0]+x[1]*x[1])/4) }},
		"generalised": {func(x *gorgonia.Node) (*gorgonia.Node, error) {
			return models.GeneralizedCrossEntropy(firstClass(x), 0.7)
		},
			func(x []float64) float64 { return (1 - math.Pow(math.Exp(-entropy(x, 0)), 0.7)) / 0.7 }},
		"smoothed": {func(x *gorgonia.Node) (*gorgonia.Node, error) { return models.LabelSmoothing(firstClass(x), x, 0.2) },
			func(x []float64) float64 { return 0.9*entropy(x, 0) + 0.1*entropy(x, 1) }},
	} {
		x := gorgonia.NodeFromAny(gorgonia.NewGraph(), tensor.New(tensor.WithShape(3, 2), tensor.WithBacking(append([]float64{}, start...))), gorgonia.WithName("x"))
		loss, err := c.build(x)
		if err != nil {
			t.Fatal(name, err)
		}
		objective, err := graph.NewObjective[float64](loss, gorgonia.Nodes{x})
		if err != nil {
			t.Fatal(name, err)
		}
		losses, err := objective.Losses(nil)
		gradient := make([]float64, len(start))
		if err != nil || objective.Gradient(gradient, []float64{1, 1, 1}) != nil {
			t.Fatal(name, err)
		}
		for i := range start {
			at := func(shift float64) float64 {
				row := []float64{start[i&^1], start[i|1]}
				row[i%2] += shift
				return c.want(row)
			}
			if slope := (at(1e-6) - at(-1e-6)) / 2e-6; !(math.Abs(losses[i/2]-at(0)) < 1e-9 && math.Abs(gradient[i]-slope) < 1e-6) {
				t.Errorf("%s at %d: %v with slope %v, want %v with %v", name, i, losses[i/2], gradient[i], at(0), slope)
			}
		}
	}
}

func TestOtherLossesRefuseWhatTheyCannotUse(t *testing.T) {
	losses := gorgonia.NewVector(gorgonia.NewGraph(), tensor.Float32, gorgonia.WithShape(3))
	for i, build := range []func() (*gorgonia.Node, error){
		func() (*gorgonia.Node, error) { return models.Huber(nil, 1) },
		func() (*gorgonia.Node, error) { return models.Huber(gorgonia.Must(gorgonia.Mean(losses)), 1) },
		func() (*gorgonia.Node, error) { return models.Cauchy(losses, math.NaN()) },
		func() (*gorgonia.Node, error) { return models.GeneralizedCrossEntropy(losses, 2) },
		func() (*gorgonia.Node, error) { return models.LabelSmoothing(losses, losses, 0.1) },
	} {
		if _, err := build(); err == nil {
			t.Errorf("case %d was accepted", i)
		}
	}
}
