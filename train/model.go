package train

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models"
)

// joined returns first, unless it is nil, and then the rest, without repeats.
func joined(first *gorgonia.Node, rest gorgonia.Nodes) (all gorgonia.Nodes) {
	if first != nil {
		all = append(all, first)
	}
	for _, n := range rest {
		if !slices.Contains(all, n) {
			all = append(all, n)
		}
	}
	return all
}

// fed returns the nodes that take data: the inputs, then the targets.
func fed(m *models.Model) gorgonia.Nodes {
	return append(joined(m.Input, m.Inputs), joined(m.Target, m.Targets)...)
}

// checkModel reports whether the model is in float64, or what is wrong with it.
func checkModel(m *models.Model) (double bool, err error) {
	if m == nil || m.Loss == nil {
		return false, errors.New("train: the task needs a Model with a Loss")
	}
	dtype := m.Loss.Dtype()
	if dtype != tensor.Float32 && dtype != tensor.Float64 {
		return false, fmt.Errorf("train: the loss is of type %v; it must be float32 or float64", dtype)
	}
	inputs := append(fed(m), joined(m.Mask, nil)...)
	if err := checkInputs(m, inputs); err != nil {
		return false, err
	}
	if m.MostRows != nil {
		if err := checkSplit(m); err != nil {
			return false, fmt.Errorf("train: the model has a MostRows, but its batch cannot be split: %w", err)
		}
	}
	for _, w := range m.Weights {
		switch {
		case w == nil || w.Value() == nil:
			return false, errors.New("train: a weight is nil or has no starting value")
		case slices.Contains(inputs, w):
			return false, fmt.Errorf("train: %s is both a weight and an input; Gorgonia merges nodes of one shape unless they have different names", w.Name())
		case dtype == tensor.Float32 && memory[float32](w) == nil, dtype == tensor.Float64 && memory[float64](w) == nil:
			return false, fmt.Errorf("train: weight %s must be a scalar or a contiguous dense tensor of type %v", w.Name(), dtype)
		}
	}
	return dtype == tensor.Float64, nil
}

func checkInputs(m *models.Model, inputs gorgonia.Nodes) error {
	if m.Input == nil && len(m.Inputs) == 0 && len(inputs) > 0 {
		return errors.New("train: the model has a Target or a Mask but no Input")
	}
	dtype := m.Loss.Dtype()
	for i, n := range inputs {
		switch {
		case n == nil:
			return errors.New("train: one of the model's Inputs or Targets is nil")
		case n == m.Mask && (n.Dtype() != dtype || n.Shape().Dims() != 2):
			return fmt.Errorf("train: the Mask must be of type %v and have shape (batch, length)", dtype)
		case !n.IsVar() || n.Graph() != m.Loss.Graph() || n.Dtype() != dtype && n.Dtype() != tensor.Int:
			return fmt.Errorf("train: %s must be an input node of type %v or int in the loss's graph", n.Name(), dtype)
		case n.Shape().Dims() == 0 || n.Shape().TotalSize() < 1 || n.Shape()[0] != inputs[0].Shape()[0]:
			return fmt.Errorf("train: %s has shape %v; the first dimension of Input and Target must be the batch", n.Name(), n.Shape())
		case slices.Contains(inputs[:i], n):
			return errors.New("train: Input and Target are one node, or the Mask is one of them; Gorgonia merges inputs of one shape unless they have different names")
		}
	}
	return nil
}

// memory returns the elements of a weight themselves, or nil if they are not a plain run of T.
func memory[T graph.Float](w *gorgonia.Node) []T {
	data, _ := dense.Writable[T](w.Value())
	return data
}
