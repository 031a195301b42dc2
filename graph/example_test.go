package graph_test

import (
	"cmp"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// leastSquares is a linear model of three samples, with its squared errors.
func leastSquares() (w, errors *gorgonia.Node) {
	g := gorgonia.NewGraph()
	x := gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(3, 2), tensor.WithBacking([]float64{1, 0, 0, 1, 1, 1})), gorgonia.WithName("x"))
	y := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{1, 2, 3})), gorgonia.WithName("y"))
	w = gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(2), gorgonia.WithName("w"), gorgonia.WithInit(gorgonia.Zeroes()))
	return w, gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Mul(x, w)), y))))
}

func ExampleNewLispMachine() {
	w, errors := leastSquares()
	cost := gorgonia.Must(gorgonia.Mean(errors))
	vm := graph.NewLispMachine(w.Graph()) // was gorgonia.NewLispMachine
	if err := vm.RunAll(); err != nil {
		log.Fatal(err)
	}
	gradient, err := w.Grad()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f %.3f\n", cost.Value().Data(), gradient.Data())
	// Output: 4.667 [-2.667 -3.333]
}

// Two costs get a graph each, over the same tensors. Here a chases b + 1, and b chases a / 2.
func Example_twoOptimisers() {
	a, b := tensor.New(tensor.WithBacking([]float64{0, 0})), tensor.New(tensor.WithBacking([]float64{0, 0}))
	player := func(own, other *tensor.Dense, times, plus float64) func() error {
		g, must := gorgonia.NewGraph(), gorgonia.Must
		w, rival := gorgonia.NodeFromAny(g, own, gorgonia.WithName("own")), gorgonia.NodeFromAny(g, other, gorgonia.WithName("other"))
		goal := must(gorgonia.Add(must(gorgonia.Mul(rival, gorgonia.NewConstant(times))), gorgonia.NewConstant(plus)))
		if _, err := gorgonia.Grad(must(gorgonia.Sum(must(gorgonia.Square(must(gorgonia.Sub(w, goal)))))), w); err != nil {
			log.Fatal(err)
		}
		vm, solver := graph.NewTapeMachine(g), gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.25))
		return func() error { return cmp.Or(vm.RunAll(), solver.Step([]gorgonia.ValueGrad{w})) }
	}
	first, second := player(a, b, 1, 1), player(b, a, 0.5, 0)
	for range 100 {
		if err := cmp.Or(first(), second()); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f %.3f\n", a.Data(), b.Data())
	// Output: [2.000 2.000] [1.000 1.000]
}

func ExampleMachine() {
	w, errors := leastSquares()
	cost := gorgonia.Must(gorgonia.Mean(errors))
	if _, err := gorgonia.Grad(cost, w); err != nil {
		log.Fatal(err)
	}
	vm, err := graph.NewMachine(w.Graph()) // was gorgonia.NewTapeMachine(g)
	if err != nil {
		log.Fatal(err)
	}
	solver := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.5))
	for range 50 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step([]gorgonia.ValueGrad{w}); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	fmt.Printf("%.3f\n", w.Value().Data())
	// Output: [1.000 2.000]
}

func ExampleObjective() {
	w, errors := leastSquares()
	objective, err := graph.NewObjective[float64](errors, gorgonia.Nodes{w})
	if err != nil {
		log.Fatal(err)
	}
	losses, err := objective.Losses([]float64{1, 1})
	if err != nil {
		log.Fatal(err)
	}
	gradient, rows := make([]float64, 2), make([]float64, 3*2)
	if err := objective.Gradient(gradient, []float64{0, 1, 0.5}); err != nil {
		log.Fatal(err)
	}
	if err := objective.SampleGradients(rows); err != nil {
		log.Fatal(err)
	}
	fmt.Println(losses, gradient, rows[4:])
	// Output: [0 1 1] [-1 -3] [-2 -2]
}

func ExampleObjective_Dump() {
	w, errors := leastSquares()
	objective, err := graph.NewObjective[float64](errors, gorgonia.Nodes{w})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(objective.Dump())
	// Output:
	// forward:
	//   v2[1 3 1] = product(x, w) → memory+0
	//   v4[3] = sub(v2, y) → memory+0
	//   v5[3] = square(v4) → losses
	//   v6[3] = store(v5) → output
	// memory: 16 elements of float64
}

func ExampleGrad() {
	g := gorgonia.NewGraph()
	x := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float64{1, 2, 3})), gorgonia.WithName("x"))
	first, err := graph.Grad(gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.Cube(x)))), x)
	if err != nil {
		log.Fatal(err)
	}
	second, err := graph.Grad(gorgonia.Must(gorgonia.Sum(first[0])), x)
	if err != nil {
		log.Fatal(err)
	}
	if err := graph.NewTapeMachine(g).RunAll(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(first[0].Value().Data(), second[0].Value().Data())
	// Output: [3 12 27] [6 12 18]
}
