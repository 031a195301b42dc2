package models

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/construct"
)

// Huber turns each sample's squared error r² into r² for |r| ≤ delta, and 2·delta·|r| − delta² beyond.
// Like the other losses here it adds nodes to the graph, and suits train.Task's TrainingLoss.
func Huber(squaredErrors *gorgonia.Node, delta float64) (*gorgonia.Node, error) {
	return reshapeLoss("Huber", squaredErrors, delta, math.MaxFloat32, func(f scalars) *gorgonia.Node {
		// The root never meets zero, where it has no derivative.
		excess := gorgonia.Must(gorgonia.Rectify(f.plus(squaredErrors, -delta*delta)))
		beyond := f.plus(gorgonia.Must(gorgonia.Sqrt(f.plus(excess, delta*delta))), -delta)
		return gorgonia.Must(gorgonia.Add(gorgonia.Must(gorgonia.Sub(squaredErrors, excess)), f.times(beyond, 2*delta)))
	})
}

// Cauchy turns each sample's squared error r² into scale²·log(1 + r²/scale²).
func Cauchy(squaredErrors *gorgonia.Node, scale float64) (*gorgonia.Node, error) {
	return reshapeLoss("Cauchy", squaredErrors, scale, math.MaxFloat32, func(f scalars) *gorgonia.Node {
		return f.times(gorgonia.Must(gorgonia.Log1p(f.times(squaredErrors, 1/(scale*scale)))), scale*scale)
	})
}

// GeneralizedCrossEntropy turns each sample's cross-entropy −log p into (1 − p^q)/q, with q in (0, 1].
func GeneralizedCrossEntropy(crossEntropies *gorgonia.Node, q float64) (*gorgonia.Node, error) {
	return reshapeLoss("GeneralizedCrossEntropy", crossEntropies, q, 1, func(f scalars) *gorgonia.Node {
		return f.times(gorgonia.Must(gorgonia.Expm1(f.times(crossEntropies, -q))), -1/q)
	})
}

// LabelSmoothing gives each sample's cross-entropy against a target that spreads the share epsilon over all classes
// that a logit of −Inf has not ruled out. logits has a row for each sample.
func LabelSmoothing(crossEntropies, logits *gorgonia.Node, epsilon float64) (*gorgonia.Node, error) {
	return reshapeLoss("LabelSmoothing", crossEntropies, epsilon, 1, func(f scalars) *gorgonia.Node {
		if logits == nil || logits.Dims() != 2 || logits.Shape()[0] != crossEntropies.Shape()[0] {
			panic("the logits must be a matrix with a row for each loss")
		}
		must := gorgonia.Must
		allowed := must(gorgonia.Gt(logits, f.constant(math.Inf(-1)), true))
		// The bound keeps 0·log 0 from being NaN on Gorgonia's tape.
		bounded := must(gorgonia.MaxBetween(must(gorgonia.LogSoftMax(logits)), f.times(f.plus(allowed, 1), -1e30)))
		total := must(gorgonia.Sum(must(gorgonia.HadamardProd(bounded, allowed)), 1))
		spread := must(gorgonia.HadamardDiv(f.times(total, -epsilon), must(gorgonia.Sum(allowed, 1))))
		return must(gorgonia.Add(f.times(crossEntropies, 1-epsilon), spread))
	})
}

// reshapeLoss checks a loss's arguments, and turns the panics of gorgonia.Must into an error.
func reshapeLoss(name string, losses *gorgonia.Node, parameter, limit float64, build func(scalars) *gorgonia.Node) (*gorgonia.Node, error) {
	switch {
	case losses == nil || losses.Dims() == 0:
		return nil, fmt.Errorf("models: %s needs a loss for each sample, not a scalar cost", name)
	case !(parameter > 0 && parameter <= limit):
		return nil, fmt.Errorf("models: %s needs a parameter above 0 and at most %.3g, not %v", name, limit, parameter)
	}
	return construct.Alone(func() (_ *gorgonia.Node, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("models: %s: %v", name, cause)
			}
		}()
		return build(scalars{losses.Dtype()}), nil
	})
}

// scalars combines nodes with numbers in the nodes' precision.
type scalars struct{ dtype tensor.Dtype }

func (f scalars) constant(v float64) *gorgonia.Node {
	if f.dtype == tensor.Float32 {
		return gorgonia.NewConstant(float32(v))
	}
	return gorgonia.NewConstant(v)
}

func (f scalars) plus(x *gorgonia.Node, v float64) *gorgonia.Node {
	return gorgonia.Must(gorgonia.Add(x, f.constant(v)))
}

func (f scalars) times(x *gorgonia.Node, v float64) *gorgonia.Node {
	return gorgonia.Must(gorgonia.Mul(x, f.constant(v)))
}
