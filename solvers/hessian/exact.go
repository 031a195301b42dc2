package hessian

import (
	"errors"
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// maxExact is the most weights that Exact takes. Their matrix fills 2 GiB.
const maxExact = 1 << 14

// Exact returns the true Hessian of the function that [Estimator.EstimateGraph] estimates at Seed 0. It
// takes one [graph.Objective.HessianProduct] for each weight; call that yourself if the matrix is too large.
func Exact(loss *gorgonia.Node, weights gorgonia.Nodes) (h *mat.SymDense, err error) {
	switch {
	case loss == nil || len(weights) == 0:
		return nil, errors.New("hessian: Exact needs a loss and at least one weight")
	case loss.Dtype() == tensor.Float32:
		h, err = exact[float32](loss, weights)
	default:
		h, err = exact[float64](loss, weights)
	}
	if err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	return h, nil
}

func exact[T graph.Float](loss *gorgonia.Node, weights gorgonia.Nodes) (*mat.SymDense, error) {
	objective, err := graph.NewObjective[T](loss, weights, graph.Evaluation())
	if err != nil {
		return nil, err
	}
	d := objective.Dim()
	if d > maxExact {
		return nil, fmt.Errorf("%d weights are more than the %d that Exact takes; use graph.Objective's HessianProduct", d, maxExact)
	}
	losses, err := objective.Losses(nil)
	if err != nil {
		return nil, err
	}
	h, mean := mat.NewSymDense(d, nil), slices.Repeat([]T{1 / T(len(losses))}, len(losses))
	unit, row := make([]T, d), make([]T, d)
	for i := range d {
		clear(unit)
		unit[i] = 1
		if err := objective.HessianProduct(row, mean, unit); err != nil {
			return nil, err
		}
		for j := i; j < d; j++ {
			h.SetSym(i, j, float64(row[j]))
		}
	}
	return h, nil
}
