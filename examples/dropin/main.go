// Dropin is a stock Gorgonia program with one line changed: the solver.
//
// It fits a curve to points of which a tenth are far off, first with Gorgonia's
// Adam and then with Prog-PowerHP, asked to ignore outliers, and prints each fit's error on clean points.
package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/solvers"
)

const (
	batch, hidden = 32, 16
	steps         = 2000
)

func stock(*gorgonia.Node) gorgonia.Solver {
	return gorgonia.NewAdamSolver(gorgonia.WithLearnRate(0.01))
}

func basin(cost *gorgonia.Node) gorgonia.Solver {
	return &solvers.PowerHP{Loss: cost, Steps: steps, Robust: true} // the one line
}

func main() {
	before, err := fit(stock)
	if err != nil {
		log.Fatal(err)
	}
	after, err := fit(basin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("root mean square error\n  Gorgonia's Adam  %.3f\n  Prog-PowerHP     %.3f\n", before, after)
}

// fit trains a small network and returns its error on clean points.
func fit(newSolver func(cost *gorgonia.Node) gorgonia.Solver) (float64, error) {
	rng := rand.New(rand.NewPCG(1, 2))
	g := gorgonia.NewGraph()
	matrix := func(name string, rows, cols int, deviation float64) *gorgonia.Node {
		data := make([]float64, rows*cols)
		for i := range data {
			data[i] = deviation * rng.NormFloat64()
		}
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(data)), gorgonia.WithName(name))
	}
	x, y := matrix("x", batch, 2, 0), matrix("y", batch, 1, 0)
	weights := gorgonia.Nodes{matrix("w1", 2, hidden, 0.7), matrix("w2", hidden, 1, 0.25)}

	must := gorgonia.Must
	prediction := must(gorgonia.Mul(must(gorgonia.Tanh(must(gorgonia.Mul(x, weights[0])))), weights[1]))
	cost := must(gorgonia.Mean(must(gorgonia.Square(must(gorgonia.Sub(prediction, y))))))
	var lastCost gorgonia.Value
	gorgonia.Read(cost, &lastCost)
	if _, err := gorgonia.Grad(cost, weights...); err != nil {
		return 0, err
	}
	vm := gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(weights...))
	defer vm.Close()
	run := func(outliers float64) error {
		inputs, targets := draw(rng, outliers)
		vm.Reset()
		return errors.Join(gorgonia.Let(x, inputs), gorgonia.Let(y, targets), vm.RunAll())
	}

	solver := newSolver(cost)
	for range steps {
		if err := run(0.1); err != nil {
			return 0, err
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(weights)); err != nil {
			return 0, err
		}
	}
	if err := run(0); err != nil {
		return 0, err
	}
	return math.Sqrt(lastCost.Data().(float64)), nil
}

// draw returns a batch of points on a sine wave, the given share of them far off.
// The second feature is a constant, for the hidden layer's bias.
func draw(rng *rand.Rand, outliers float64) (x, y *tensor.Dense) {
	inputs, targets := make([]float64, 0, 2*batch), make([]float64, batch)
	for i := range targets {
		at := 4*rng.Float64() - 2
		inputs, targets[i] = append(inputs, at, 1), math.Sin(1.5*at)
		if rng.Float64() < outliers {
			targets[i] += 10 * rng.NormFloat64()
		}
	}
	return tensor.New(tensor.WithShape(batch, 2), tensor.WithBacking(inputs)), tensor.New(tensor.WithShape(batch, 1), tensor.WithBacking(targets))
}
