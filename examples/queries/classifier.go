package main

import (
	"context"
	"math"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// readImages returns sets whose pixels are from 0 to 1.
func readImages(folder string) (sets *datasets.Parts[float32], err error) {
	if folder == "" {
		sets = new(datasets.Parts[float32])
		sets.Train, sets.Validation, sets.Test, err = datasets.Digits[float32]().Split(0.2, 0.2, 1)
		return sets, err
	}
	table, err := datasets.File{Path: folder}.Read()
	if err != nil {
		return nil, err
	}
	if sets, err = datasets.Split[float32](table, 1); err != nil {
		return nil, err
	}
	for _, set := range []*datasets.Set[float32]{sets.Train, sets.Validation, sets.Test} {
		for i, x := range set.X {
			column := &sets.Schema.Features[i%set.Features]
			set.X[i] = float32(math.Round(float64(x)*column.Scale+column.Mean) / 255)
		}
	}
	return sets, nil
}

func image(set *datasets.Set[float32], row int) []float64 {
	pixels := make([]float64, set.Features)
	for i := range pixels {
		pixels[i] = float64(set.X[row*set.Features+i])
	}
	return pixels
}

// A classifier returns an image's score for each class.
type classifier func(image []float64) ([]float64, error)

// trainClassifier trains basin's default CNN.
func trainClassifier(sets *datasets.Parts[float32], steps int) (_ classifier, accuracy float64, err error) {
	network := models.Network{Shape: sets.Train.Shape, Filters: []int{16, 32}, Classes: sets.Train.Classes}
	model, err := models.NewNetwork[float32](network, 32, 1)
	if err != nil {
		return nil, 0, err
	}
	task := &train.Task{Model: model, Train: sets.Train, Validation: sets.Validation}
	result, err := train.Run(context.Background(), task, &solvers.Adam{Rate: solvers.Cosine(0.005, 0), Steps: steps}, train.Options{Steps: steps, ValidateEvery: steps})
	if err != nil {
		return nil, 0, err
	}
	single, err := models.NewNetwork[float32](network, 1, 1)
	if err != nil {
		return nil, 0, err
	}
	for i, w := range single.Weights {
		copy(w.Value().Data().([]float32), model.Weights[i].Value().Data().([]float32))
	}
	evaluator, err := train.NewEvaluator(single, 1)
	query := &datasets.Set[float32]{X: make([]float32, sets.Train.Features), Features: sets.Train.Features}
	return func(image []float64) ([]float64, error) {
		for i, pixel := range image {
			query.X[i] = float32(pixel)
		}
		return evaluator.Predict(query)
	}, result.Test, err
}
