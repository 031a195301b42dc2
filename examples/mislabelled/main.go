// Mislabelled finds wrong labels with per-sample gradients. Once a network has learnt what most rows agree on,
// the rows that still pull hardest on its weights are those whose labels disagree.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func main() {
	clean := datasets.Digits[float32]()
	noisy, err := clean.WithLabelNoise(0.05, 1)
	if err != nil {
		log.Fatal(err)
	}
	rows, err := suspects(noisy)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range rows[:5] {
		fmt.Printf("row %4d is labelled %v, and shows a %v\n", row, noisy.Y[row], clean.Y[row])
	}
	found := 0
	for _, row := range rows[:90] {
		if noisy.Y[row] != clean.Y[row] {
			found++
		}
	}
	fmt.Printf("90 of %d labels were changed; %d of them have one of the 90 largest gradients\n", len(rows), found)
}

// suspects returns the rows, the one with the largest gradient first.
func suspects(set *datasets.Set[float32]) ([]int, error) {
	const batch = 32
	model, err := models.NewNetwork[float32](models.Network{Shape: []int{set.Features}, Hidden: []int{64}, Classes: set.Classes}, batch, 1)
	if err != nil {
		return nil, err
	}
	// A short run learns the pattern, and has no time to learn the exceptions by heart.
	solver := &solvers.Adam{Rate: solvers.Cosine(0.01, 0), Steps: 600}
	if _, err := train.Run(context.Background(), &train.Task{Model: model, Train: set}, solver, train.Options{Steps: 600}); err != nil {
		return nil, err
	}

	objective, err := graph.NewObjective[float32](model.Loss, model.Weights)
	if err != nil {
		return nil, err
	}
	x, y := make([]float32, batch*set.Features), make([]float32, batch*set.Classes)
	if err := errors.Join(bind(model.Input, x), bind(model.Target, y)); err != nil {
		return nil, err
	}
	norms := make([]float32, set.Rows()+batch) // the last batch runs over
	for first := 0; first < set.Rows(); first += batch {
		copy(x, set.X[first*set.Features:])
		clear(y)
		for i, label := range set.Y[first:min(first+batch, set.Rows())] {
			y[i*set.Classes+int(label)] = 1
		}
		if _, err := objective.Losses(nil); err != nil {
			return nil, err
		}
		if err := objective.SampleGradientNorms(norms[first : first+batch]); err != nil {
			return nil, err
		}
	}

	rows := make([]int, set.Rows())
	for i := range rows {
		rows[i] = i
	}
	slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(norms[b], norms[a]) })
	return rows, nil
}

func bind(input *gorgonia.Node, values []float32) error {
	return gorgonia.Let(input, tensor.New(tensor.WithShape(input.Shape()...), tensor.WithBacking(values)))
}
