package train_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func ExampleRun() {
	rows, validation, test, err := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	if err != nil {
		log.Fatal(err)
	}
	model, err := models.NewNetwork[float32](models.Network{Shape: []int{64}, Hidden: []int{64}, Classes: 10}, 32, 1)
	if err != nil {
		log.Fatal(err)
	}
	task := &train.Task{Model: model, Train: rows, Validation: validation, Test: test}
	result, err := train.Run(context.Background(), task, &solvers.Adam{}, train.Options{Steps: 2000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Metric.Name, "above 0.94:", result.Test > 0.94)
	// Output: accuracy above 0.94: true
}

// Any graph will do, with any solver: here one of Gorgonia's own.
func ExampleRun_ownGraph() {
	g := gorgonia.NewGraph()
	x := gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithName("x"), gorgonia.WithShape(4, 2))
	y := gorgonia.NewVector(g, tensor.Float64, gorgonia.WithName("y"), gorgonia.WithShape(4))
	w := gorgonia.NewVector(g, tensor.Float64, gorgonia.WithName("w"), gorgonia.WithShape(2), gorgonia.WithInit(gorgonia.Zeroes()))
	losses := gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Mul(x, w)), y))))

	task := &train.Task{
		Model: &models.Model{Input: x, Target: y, Loss: losses, Weights: gorgonia.Nodes{w}},
		Train: &datasets.Set[float64]{X: []float64{1, 0, 0, 1, 1, 1}, Y: []float64{2, -3, -1}, Features: 2},
	}
	solver := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.1))
	if _, err := train.Run(context.Background(), task, solver, train.Options{Steps: 300}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", w.Value().Data())
	// Output: [2.000 -3.000]
}
