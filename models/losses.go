package models

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models/internal/expr"
)

// Huber turns each sample's squared error r² into r² for |r| ≤ delta, and 2·delta·|r| − delta² beyond.
// Like the other losses here it adds nodes to the graph, and suits train.Task's TrainingLoss.
func Huber(squaredErrors *gorgonia.Node, delta float64) (*gorgonia.Node, error) {
	return reshapeLoss("Huber", squaredErrors, delta, math.MaxFloat32, func(b *expr.Builder) *gorgonia.Node {
		// The root never meets zero, where it has no derivative.
		excess := b.Unary(gorgonia.Rectify, b.Plus(squaredErrors, -delta*delta))
		beyond := b.Plus(b.Unary(gorgonia.Sqrt, b.Plus(excess, delta*delta)), -delta)
		return b.Add(b.Sub(squaredErrors, excess), b.Times(beyond, 2*delta))
	})
}

// Cauchy turns each sample's squared error r² into scale²·log(1 + r²/scale²).
func Cauchy(squaredErrors *gorgonia.Node, scale float64) (*gorgonia.Node, error) {
	return reshapeLoss("Cauchy", squaredErrors, scale, math.MaxFloat32, func(b *expr.Builder) *gorgonia.Node {
		return b.Times(b.Unary(gorgonia.Log1p, b.Times(squaredErrors, 1/(scale*scale))), scale*scale)
	})
}

// GeneralizedCrossEntropy turns each sample's cross-entropy −log p into (1 − p^q)/q, with q in (0, 1].
func GeneralizedCrossEntropy(crossEntropies *gorgonia.Node, q float64) (*gorgonia.Node, error) {
	return reshapeLoss("GeneralizedCrossEntropy", crossEntropies, q, 1, func(b *expr.Builder) *gorgonia.Node {
		return b.Times(b.Unary(gorgonia.Expm1, b.Times(crossEntropies, -q)), -1/q)
	})
}

// LabelSmoothing gives each sample's cross-entropy against a target that spreads the share epsilon over all classes
// that a logit of −Inf has not ruled out. logits has a row for each sample.
func LabelSmoothing(crossEntropies, logits *gorgonia.Node, epsilon float64) (*gorgonia.Node, error) {
	return reshapeLoss("LabelSmoothing", crossEntropies, epsilon, 1, func(b *expr.Builder) *gorgonia.Node {
		b.Require(logits != nil && logits.Dims() == 2 && logits.Shape()[0] == crossEntropies.Shape()[0], "the logits must be a matrix with a row for each loss")
		allowed := b.Compare(logits, gorgonia.Gt, b.Scalar(math.Inf(-1)))
		logProbability := b.Do(func() (*gorgonia.Node, error) { return gorgonia.LogSoftMax(logits) })
		// The bound keeps 0·log 0 from being NaN on Gorgonia's tape.
		bounded := b.Binary(gorgonia.MaxBetween, logProbability, b.Times(b.Plus(allowed, 1), -1e30))
		spread := b.Div(b.Times(b.Sum(b.Mul(bounded, allowed), 1), -epsilon), b.Sum(allowed, 1))
		return b.Add(b.Times(crossEntropies, 1-epsilon), spread)
	})
}

// reshapeLoss checks a loss's arguments, and turns a panic of Gorgonia's into an error.
func reshapeLoss(name string, losses *gorgonia.Node, parameter, limit float64, build func(*expr.Builder) *gorgonia.Node) (_ *gorgonia.Node, err error) {
	switch {
	case losses == nil || losses.Dims() == 0:
		return nil, fmt.Errorf("models: %s needs a loss for each sample, not a scalar cost", name)
	case !(parameter > 0 && parameter <= limit):
		return nil, fmt.Errorf("models: %s needs a parameter above 0 and at most %.3g, not %v", name, limit, parameter)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("models: %s: %v", name, cause)
		}
	}()
	b := &expr.Builder{Dtype: losses.Dtype(), Alone: true}
	if reshaped := build(b); b.Err == nil {
		return reshaped, nil
	}
	return nil, fmt.Errorf("models: %s: %w", name, b.Err)
}
