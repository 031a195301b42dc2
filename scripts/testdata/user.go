// This is a stock Gorgonia loop with one line changed. install-check.sh runs it in a module of its own.
package main

import (
	"fmt"
	"log"
	"math"

	"github.com/basinopt/basin/solvers"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func main() {
	g, must := gorgonia.NewGraph(), gorgonia.Must
	input := func(name string, values []float64, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values)), gorgonia.WithName(name))
	}
	x := input("x", []float64{1, 0, 0, 1, 1, 1, 1, -1}, 4, 2)
	y := input("y", []float64{2, -1, 1, 3}, 4)
	w := input("w", []float64{0.5, 0.5}, 2)
	cost := must(gorgonia.Mean(must(gorgonia.Square(must(gorgonia.Sub(must(gorgonia.Mul(x, w)), y))))))
	if _, err := gorgonia.Grad(cost, w); err != nil {
		log.Fatal(err)
	}
	vm := gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(w))
	defer vm.Close()

	const steps = 2000
	solver := &solvers.PowerHP{Loss: cost, Steps: steps} // was gorgonia.NewAdamSolver()
	for range steps {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(gorgonia.Nodes{w})); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	got := w.Value().Data().([]float64)
	if !(math.Hypot(got[0]-2, got[1]+1) < 0.05) {
		log.Fatalf("learnt %v, not [2 -1]", got)
	}
	fmt.Printf("learnt %.3f\n", got)
}
