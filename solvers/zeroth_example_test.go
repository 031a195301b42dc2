package solvers_test

import (
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/optimize"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/solvers"
)

// A zeroth-order solver needs no Grad and no machine.
func ExampleZoVH() {
	g := gorgonia.NewGraph()
	w := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{1, 1})), gorgonia.WithName("w"))
	target := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{2, -1})), gorgonia.WithName("target"))
	cost := gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Abs(gorgonia.Must(gorgonia.Sub(w, target))))))

	solver := &solvers.ZoVH{Loss: cost, Steps: 2000, Seed: 1}
	for range solver.Steps {
		if err := solver.Step(gorgonia.NodesToValueGrads(gorgonia.Nodes{w})); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.1f\n", w.Value().Data())
	// Output: [2.0 -1.0]
}

func ExampleAsMethod() {
	// The function is NaN where x[0] is negative, and its minimum in x[1] lies beyond the bound.
	problem := optimize.Problem{Func: func(x []float64) float64 {
		return x[0] - 2*math.Log(x[0]) + (x[1]-9)*(x[1]-9)
	}}
	method := solvers.AsMethod(&solvers.ZoDiag{Upper: []float64{5}, Seed: 1})
	result, err := optimize.Minimize(problem, []float64{0.1, 1}, nil, method)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", result.X)
	// Output: [2.00 5.00]
}
