package hessian

import (
	"errors"
	"fmt"

	"github.com/basinopt/basin/graph"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// EstimateGraph is Estimate for the mean of a loss node, on the inputs bound now,
// as a function of the given weights at their present values. They count in order,
// each row by row, and a repeat counts once.
//
// The graph needs no derivative and is left as it is. Dropout is off, BatchNorm
// uses its running statistics, and random nodes keep one draw. A float32 graph
// needs a Radius large enough to rise above its rounding.
func (e *Estimator) EstimateGraph(loss *gorgonia.Node, weights gorgonia.Nodes) (*Estimate, error) {
	if loss == nil || len(weights) == 0 {
		return nil, errors.New("hessian: EstimateGraph needs a loss and at least one weight")
	}
	if loss.Dtype() == tensor.Float32 {
		return estimateGraph[float32](e, loss, weights)
	}
	return estimateGraph[float64](e, loss, weights)
}

func estimateGraph[T graph.Float](e *Estimator, loss *gorgonia.Node, weights gorgonia.Nodes) (*Estimate, error) {
	objective, err := graph.NewObjective[T](loss, weights, graph.Evaluation(), graph.Seed(e.Seed))
	if err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	x, err := flatten[T](weights)
	if err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	w := make([]T, len(x))
	return e.estimate(func(probe []float64) (mean float64, err error) {
		for i, v := range probe {
			w[i] = T(v)
		}
		losses, err := objective.Losses(w)
		for _, l := range losses {
			mean += float64(l)
		}
		return mean / float64(len(losses)), err
	}, x)
}

// flatten reads each weight as an Objective does, whatever the layout of its tensor.
func flatten[T graph.Float](weights gorgonia.Nodes) (x []float64, err error) {
	seen := map[*gorgonia.Node]bool{}
	for _, w := range weights {
		if seen[w] {
			continue
		}
		seen[w] = true
		reader, err := graph.NewObjective[T](w, nil)
		if err != nil {
			return nil, err
		}
		if _, err := reader.Losses(nil); err != nil {
			return nil, err
		}
		for _, v := range reader.Output() {
			x = append(x, float64(v))
		}
	}
	return x, nil
}
