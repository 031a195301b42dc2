package solvers

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
)

// gradients is the state common to rules that use the caller's gradients.
type gradients[T kernel.Float] struct {
	flat.Weights[T]
	scaling scalingState
	grouping[T]

	grads [][]T // of each part; never written
}

// scalingState is what clipping and normalising remember of earlier gradients.
type scalingState struct {
	unit       scaling.ClipUnit
	normalizer scaling.Normalizer
}

// read fetches the gradients, and sets each part's Lookup. It returns the factor that clips and
// normalises them, their norm after that, and the scaling to keep on success.
func (g *gradients[T]) read(clip, relativeClip float64, normalize bool) (factor T, norm float64, next scalingState, err error) {
	g.grads = g.grads[:0]
	var sumSquares float64
	for i := range g.Parts {
		p := &g.Parts[i]
		grad, err := p.Gradient()
		if err != nil {
			return 0, 0, next, err
		}
		g.grads = append(g.grads, grad)
		sumSquares += p.GradientSquares(grad)
	}
	norm = math.Sqrt(sumSquares)
	if clip, next.unit, err = g.scaling.unit.Limit(clip, relativeClip, norm); err != nil {
		return 0, 0, next, err
	}
	var wide float64
	wide, next.normalizer, err = g.scaling.normalizer.Factor(sumSquares, g.Dim, clip, normalize)
	return check.Narrow[T](wide), wide * norm, next, err
}

// checkUpdate refuses a step that could overflow the weights or the gradient's square. The rate is divided by bias.
func (g *gradients[T]) checkUpdate(norm float64, most pace, bias float64) error {
	return check.Update[T](max(norm*norm, most.rate*max(norm, g.DecayLength(most.rate, most.decay), 1)/bias))
}

func (g *gradients[T]) Fields(c *checkpoint.Codec) {
	g.Weights.Fields(c)
	g.scaling.normalizer.Fields(c)
	g.scaling.unit.Fields(c)
}

// shrinkAndMove is a step with decoupled weight decay, along length times direction. Rate 0 changes no bit.
func shrinkAndMove[T kernel.Float](w []T, p pace, length float64, direction []T) {
	if p.rate > 0 {
		kernel.Mix(w, T(1-p.rate*p.decay), w, T(-p.rate*length), direction)
	}
}
