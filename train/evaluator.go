package train

import (
	"errors"
	"math"
	"slices"

	"github.com/basinopt/basin/datasets"
)

// An Evaluator scores a model's present weights on every row of a set, whatever the model's batch size.
// Dropout is off and BatchNorm uses its running statistics. It binds the model's Input and Target to buffers of its own.
type Evaluator struct{ scorer scorer }

// scorer hides the model's precision.
type scorer interface {
	weights() []float64
	loss(datasets.Source) (float64, error)
	// outputs calls visit with each row's output and target.
	outputs(data datasets.Source, visit func(output, target []float64)) error
}

// Weights returns a copy of the model's weights, one after another.
func (e *Evaluator) Weights() []float64 { return e.scorer.weights() }

// Loss returns the mean loss. data is nil for a model with no Input.
func (e *Evaluator) Loss(data datasets.Source) (float64, error) { return e.scorer.loss(data) }

// Predict returns the model's Output, row after row. The set needs no targets.
func (e *Evaluator) Predict(data datasets.Source) (all []float64, err error) {
	err = e.scorer.outputs(data, func(output, _ []float64) { all = append(all, output...) })
	return all, err
}

// Accuracy returns the share of rows whose label has the highest Output.
func (e *Evaluator) Accuracy(data datasets.Source) (float64, error) {
	var rows, right int
	fits := true
	err := e.scorer.outputs(data, func(scores, label []float64) {
		rows++
		if fits = fits && len(scores) > 1 && len(label) == 1; !fits {
			return
		}
		// A row with a NaN score has no highest one.
		if float64(slices.Index(scores, slices.Max(scores))) == label[0] {
			right++
		}
	})
	if err == nil && !fits {
		err = errors.New("train: accuracy needs a label for each row and an Output with a score for each class")
	}
	return float64(right) / float64(rows), err
}

// RMSE returns the root mean squared difference between Output and the targets.
func (e *Evaluator) RMSE(data datasets.Source) (float64, error) {
	var sum, count float64
	fits := true
	err := e.scorer.outputs(data, func(output, target []float64) {
		if fits = fits && len(output) == len(target); !fits {
			return
		}
		for i, y := range target {
			sum += (output[i] - y) * (output[i] - y)
			count++
		}
	})
	if err == nil && !fits {
		err = errors.New("train: the root mean squared error needs an Output with a value for each target")
	}
	return math.Sqrt(sum / count), err
}
