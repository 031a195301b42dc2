// Adapters pre-trains a network on digits, freezes it, and then fits it to mirrored digits by training
// low-rank adapters with no backward pass.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

const rank = 4

func main() {
	result, frozen, err := run(10_000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("accuracy on mirrored digits: %.1f%% frozen, %.1f%% with adapters, after %d forward and %d backward passes\n",
		100*frozen, 100*result.Test, result.Last.Forward, result.Last.Backward)
}

// run returns the result of fine-tuning, and the accuracy before it.
func run(steps int) (result *train.Result, frozen float64, err error) {
	rows, validation, test, err := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	if err != nil {
		return nil, 0, err
	}
	base, err := models.NewNetwork[float32](models.Network{Shape: []int{64}, Hidden: []int{64}, Classes: 10}, 32, 1)
	if err != nil {
		return nil, 0, err
	}
	task := &train.Task{Model: base, Train: rows, Validation: validation, Test: test}
	if _, err := train.Run(context.Background(), task, &solvers.Adam{}, train.Options{Steps: 2000}); err != nil {
		return nil, 0, err
	}

	tuned, err := adapt(base)
	if err != nil {
		return nil, 0, err
	}
	task = &train.Task{Model: tuned, Train: mirror(rows), Validation: mirror(validation), Test: mirror(test)}
	result, err = train.Run(context.Background(), task, &solvers.ZoVH{Loss: tuned.Loss, Steps: steps, Seed: 1}, train.Options{Steps: steps, Watch: true})
	if err != nil {
		return nil, 0, err
	}
	return result, result.History[0].Metric, nil
}

// adapt builds the network again on the same nodes, with an adapter on each layer. Only the adapters are weights.
func adapt(base *models.Model) (*models.Model, error) {
	g, x := base.Loss.Graph(), base.Input
	tuned := &models.Model{Input: base.Input, Target: base.Target}
	for i, layer := range []string{"dense1", "output"} {
		adapter, err := models.NewAdapter(g.ByName(layer + ".weight")[0], rank, uint64(i))
		if err != nil {
			return nil, err
		}
		tuned.Weights = append(tuned.Weights, adapter.Down, adapter.Up)
		x = gorgonia.Must(gorgonia.BroadcastAdd(gorgonia.Must(adapter.Apply(x)), g.ByName(layer + ".bias")[0], nil, []byte{0}))
		if layer != "output" {
			x = gorgonia.Must(gorgonia.Rectify(x))
		}
	}
	logLikelihood := gorgonia.Must(gorgonia.HadamardProd(gorgonia.Must(gorgonia.LogSoftMax(x)), base.Target))
	tuned.Output, tuned.Loss = x, gorgonia.Must(gorgonia.Neg(gorgonia.Must(gorgonia.Sum(logLikelihood, 1))))
	return tuned, nil
}

// mirror swaps left and right in each 8×8 image.
func mirror(set *datasets.Set[float32]) *datasets.Set[float32] {
	mirrored := *set
	mirrored.X = slices.Clone(set.X)
	for line := range slices.Chunk(mirrored.X, 8) {
		slices.Reverse(line)
	}
	return &mirrored
}
