package train

import (
	"slices"

	"github.com/basinopt/basin/datasets"
)

// An Evaluator scores a model's present weights on every row of a set, whatever the model's batch size.
// Dropout is off and BatchNorm uses its running statistics. It binds the model's inputs and targets to buffers of its own.
//
// Goroutines that score one model take turns, and none may do so while it trains. To serve a model, use package models/predict.
type Evaluator struct{ scorer scorer }

// scorer hides the model's precision.
type scorer interface {
	weights() []float64
	loss(data datasets.Source, visit func(row int, loss float64)) (float64, error)
	// outputs calls visit with each row's output and target, in any order.
	outputs(data datasets.Source, visit func(row int, output, target []float64)) error
}

// Weights returns a copy of the model's weights, one after another.
func (e *Evaluator) Weights() []float64 { return e.scorer.weights() }

// Loss returns the mean loss. data is nil for a model with no Input.
func (e *Evaluator) Loss(data datasets.Source) (float64, error) { return e.scorer.loss(data, nil) }

// Losses returns the loss of each row. A cost that does not come apart into samples gives each row that of its batch.
func (e *Evaluator) Losses(data datasets.Source) (losses []float64, err error) {
	_, err = e.scorer.loss(data, func(row int, loss float64) {
		losses = append(losses, make([]float64, max(0, row+1-len(losses)))...)
		losses[row] = loss
	})
	return losses, err
}

// Predict returns the model's Output, row after row. The set needs no targets.
// An Output of shape (batch, length, …) is cut to the length of each row's sequences.
func (e *Evaluator) Predict(data datasets.Source) ([]float64, error) {
	var rows [][]float64
	err := e.scorer.outputs(data, func(row int, output, _ []float64) {
		for len(rows) <= row {
			rows = append(rows, nil)
		}
		rows[row] = slices.Clone(output)
	})
	return slices.Concat(rows...), err
}
