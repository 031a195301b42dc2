// Queries tests the robustness of a small classifier that it trains itself, as in the ZoVH paper. It changes each
// pixel of a digit by at most 0.2 until the classifier gives it the next label, seeing nothing but the scores.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

const (
	bound  = 0.2
	budget = 3000 // queries for one image
)

// A classifier returns the ten scores of an image.
type classifier func(image []float64) ([]float64, error)

// A maker returns a solver that keeps each pixel within its bounds.
type maker func(lower, upper []float64) solvers.ZerothOrder

func main() {
	const images = 40
	scores, test, err := trainClassifier()
	if err != nil {
		log.Fatal(err)
	}
	rate, radius := solvers.Constant(0.02), solvers.Constant(0.05)
	for _, method := range []struct {
		name string
		make maker
	}{
		{"ZOO", func(l, u []float64) solvers.ZerothOrder {
			return &solvers.ZOO{Rate: rate, Radius: radius, Lower: l, Upper: u}
		}},
		{"HiZOO", func(l, u []float64) solvers.ZerothOrder {
			return &solvers.HiZOO{Rate: rate, Radius: radius, Lower: l, Upper: u}
		}},
		{"ZoAR", func(l, u []float64) solvers.ZerothOrder {
			return &solvers.ZoAR{Rate: rate, Radius: radius, Lower: l, Upper: u}
		}},
		{"ZoVH", func(l, u []float64) solvers.ZerothOrder {
			return &solvers.ZoVH{Rate: rate, Radius: radius, Lower: l, Upper: u}
		}},
		{"ZoDiag", func(l, u []float64) solvers.ZerothOrder { return &solvers.ZoDiag{Lower: l, Upper: u} }},
	} {
		changed, queries := 0, 0
		for i := range images {
			result, err := relabel(scores, test.X[64*i:][:64], (int(test.Y[i])+1)%10, method.make)
			if err != nil {
				log.Fatal(err)
			}
			if result.Status == optimize.Success {
				changed, queries = changed+1, queries+result.FuncEvaluations
			}
		}
		fmt.Printf("%-6s changed %d of %d labels within %d queries, in %d on average\n", method.name, changed, images, budget, queries/max(changed, 1))
	}
}

func trainClassifier() (classifier, *datasets.Set[float64], error) {
	rows, validation, test, err := datasets.Digits[float64]().Split(0.2, 0.2, 1)
	if err != nil {
		return nil, nil, err
	}
	model, err := models.NewNetwork[float64](models.Network{Shape: rows.Shape, Filters: []int{8}, Classes: 10}, 8, 1)
	if err != nil {
		return nil, nil, err
	}
	task := &train.Task{Model: model, Train: rows, Validation: validation, Test: test}
	if _, err := train.Run(context.Background(), task, &solvers.Adam{Rate: solvers.Constant(0.005)}, train.Options{Steps: 2000}); err != nil {
		return nil, nil, err
	}
	evaluator, err := train.NewEvaluator(model, 1)
	return func(image []float64) ([]float64, error) {
		return evaluator.Predict(&datasets.Set[float64]{X: image, Features: len(image)})
	}, test, err
}

// relabel searches near an image for one that gets the target label. The status is Success if the result's X is one.
func relabel(scores classifier, image []float64, target int, solver maker) (*optimize.Result, error) {
	lower, upper := make([]float64, len(image)), make([]float64, len(image))
	for i, pixel := range image {
		lower[i], upper[i] = max(0, pixel-bound), min(1, pixel+bound)
	}
	var status optimize.Status
	var failure error
	problem := optimize.Problem{
		// The loss is the lead of the best other class over the target.
		Func: func(x []float64) float64 {
			s, err := scores(x)
			if failure = err; err != nil {
				return 0
			}
			own := s[target]
			lead := floats.Max(slices.Delete(s, target, target+1)) - own
			if lead < 0 {
				status = optimize.Success
			}
			return lead
		},
		Status: func() (optimize.Status, error) { return status, failure },
	}
	return optimize.Minimize(problem, image, &optimize.Settings{FuncEvaluations: budget}, solvers.AsMethod(solver(lower, upper)))
}
