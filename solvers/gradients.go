package solvers

import (
	"fmt"
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// gradients is the state common to rules that use the caller's gradients.
type gradients[T kernel.Float] struct {
	weights[T]
	scaling scaling

	grads [][]T // of each part; never written
}

// scaling is what clipping and normalising remember of earlier gradients.
type scaling struct {
	unit       clipUnit
	normalizer normalizer
}

// read fetches the gradients. It returns the factor that clips and normalises
// them, their norm after that, and the scaling to keep on success.
func (g *gradients[T]) read(clip, relativeClip float64, normalize bool) (factor T, norm float64, next scaling, err error) {
	g.grads = g.grads[:0]
	var sumSquares float64
	for i := range g.parts {
		p := &g.parts[i]
		value, err := p.weight.Grad()
		if err != nil || value == nil {
			return 0, 0, next, fmt.Errorf("%v has no gradient; pass it to gorgonia.Grad, and call RunAll before Step", p)
		}
		grad, err := elements[T](value)
		if err != nil {
			return 0, 0, next, fmt.Errorf("the gradient of %v %w", p, err)
		}
		if len(grad) != len(p.data) {
			return 0, 0, next, fmt.Errorf("%v has %d elements, but its gradient has %d", p, len(p.data), len(grad))
		}
		g.grads = append(g.grads, grad)
		sumSquares += kernel.SumSquares(grad)
	}
	norm = math.Sqrt(sumSquares)
	if clip, next.unit, err = g.scaling.unit.limit(clip, relativeClip, norm); err != nil {
		return 0, 0, next, err
	}
	var wide float64
	wide, next.normalizer, err = g.scaling.normalizer.factor(sumSquares, g.dim, clip, normalize)
	return narrow[T](wide), wide * norm, next, err
}

func (g *gradients[T]) fields(c *codec) {
	g.weights.fields(c)
	g.scaling.normalizer.fields(c)
	g.scaling.unit.fields(c)
}
