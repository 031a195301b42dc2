// Accuracy trains a linear classifier of digits on its error rate itself. That loss is a staircase,
// with no useful derivative anywhere, but ZoVH needs only its values.
package main

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func main() {
	accuracy, err := run(20_000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("test accuracy %.1f%%, with no gradient\n", 100*accuracy)
}

func run(steps int) (accuracy float64, err error) {
	rows, validation, test, err := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	if err != nil {
		return 0, err
	}
	model, err := models.NewNetwork[float32](models.Network{Shape: []int{64}, Classes: 10}, 256, 1)
	if err != nil {
		return 0, err
	}
	// A row's loss is 1 if some class scores above its label, and otherwise 0.
	labelScore := gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.HadamardProd(model.Output, model.Target)), 1))
	model.Loss = gorgonia.Must(gorgonia.Gt(gorgonia.Must(gorgonia.Max(model.Output, 1)), labelScore, true))

	// The probes must reach far enough to change some answers, so the radius is well above its default.
	solver := &solvers.ZoVH{Loss: model.Loss, Steps: steps, Radius: solvers.Constant(0.1), Rate: solvers.Linear(0.003, 0), Seed: 1}
	task := &train.Task{Model: model, Train: rows, Validation: validation, Test: test}
	result, err := train.Run(context.Background(), task, solver, train.Options{Steps: steps})
	if err != nil {
		return 0, err
	}
	return result.Test, nil
}
