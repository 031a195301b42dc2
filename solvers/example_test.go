package solvers_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/solvers"
)

// line is a model whose best weights are 2 and −1.
func line() (cost, w *gorgonia.Node) {
	g := gorgonia.NewGraph()
	node := func(name string, data []float64, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), gorgonia.WithName(name))
	}
	x, y := node("x", []float64{-1, 1, 0, 1, 1, 1, 2, 1}, 4, 2), node("y", []float64{-3, -1, 1, 3}, 4)
	w = node("w", []float64{0, 0}, 2)
	residual := gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Mul(x, w)), y))
	return gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Square(residual)))), w
}

// repeat takes steps with a solver that has a Loss, which needs no machine.
func repeat(solver gorgonia.Solver, steps int, weights ...*gorgonia.Node) {
	for range steps {
		if err := solver.Step(gorgonia.NodesToValueGrads(weights)); err != nil {
			log.Fatal(err)
		}
	}
}

func ExamplePowerHP() {
	cost, w := line()
	solver := &solvers.PowerHP{Loss: cost, Steps: 500}
	repeat(solver, solver.Steps, w)
	fmt.Printf("%.2f from batches of %d\n", w.Value().Data(), solver.Report().Samples)
	// Output: [2.00 -1.00] from batches of 4
}

func ExamplePowerHPPaper() {
	cost, w := line()
	solver, err := solvers.PowerHPPaper{Power: 0.1, PowerGain: 0.4, Radius: 0.5, RadiusDecay: 0.98, Rate: 5, Gamma: 0.05}.Solver(cost, 1000)
	if err != nil {
		log.Fatal(err)
	}
	solver.Probes = 4
	repeat(solver, solver.Steps, w)
	fmt.Printf("%.2f\n", w.Value().Data())
	// Output: [2.00 -1.00]
}

func ExampleSAM() {
	cost, w := line()
	base := &solvers.Adam{Rate: solvers.Cosine(0.1, 0), Steps: 500}
	repeat(&solvers.SAM{Loss: cost, Base: base, Radius: solvers.Constant(0.01)}, 500, w)
	fmt.Printf("%.1f\n", w.Value().Data())
	// Output: [2.0 -1.0]
}

func ExampleSGD() {
	cost, w := line()
	if _, err := gorgonia.Grad(cost, w); err != nil {
		log.Fatal(err)
	}
	vm := gorgonia.NewTapeMachine(cost.Graph(), gorgonia.BindDualValues(w))
	defer vm.Close()
	solver := &solvers.SGD{Rate: solvers.Constant(0.1), Momentum: 0.5}
	for range 100 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step([]gorgonia.ValueGrad{w}); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	fmt.Printf("%.2f\n", w.Value().Data())
	// Output: [2.00 -1.00]
}

func ExampleSchedule() {
	rate := solvers.Linear(1, 0).WarmUp(2)
	for step := range 4 {
		fmt.Println(rate(step, 4)) // a solver passes its own Steps
	}
	// Output:
	// 0.5
	// 0.75
	// 0.5
	// 0.25
}

func ExamplePowerHP_MarshalBinary() {
	cost, w := line()
	first := &solvers.PowerHP{Loss: cost, Steps: 500}
	repeat(first, 200, w)
	state, err := first.MarshalBinary() // save the weights beside it
	if err != nil {
		log.Fatal(err)
	}

	second := &solvers.PowerHP{Loss: cost, Steps: 500}
	if err := second.UnmarshalBinary(state); err != nil {
		log.Fatal(err)
	}
	repeat(second, 300, w)
	fmt.Printf("%.2f after %d passes\n", w.Value().Data(), second.Report().Forward)
	// Output: [2.00 -1.00] after 500 passes
}
