package solvers

import (
	"fmt"
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// gradients is the state common to rules that use the caller's gradients.
type gradients[T kernel.Float] struct {
	weights[T]
	normalizer normalizer

	grads [][]T // of each part; never written
}

// read fetches the gradients. It returns the factor that clips and normalises
// them, their norm after that, and the normalizer to keep on success.
func (g *gradients[T]) read(clip float64, normalize bool) (factor T, norm float64, next normalizer, err error) {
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
	wide, next, err := g.normalizer.factor(sumSquares, g.dim, clip, normalize)
	return narrow[T](wide), wide * math.Sqrt(sumSquares), next, err
}

// decayLength bounds the length of decay·w for checkUpdate. While rate·decay is at
// most 1 the decay only shrinks the weights, and there is no need to measure them.
func (g *gradients[T]) decayLength(rate, decay float64) float64 {
	if rate*decay <= 1 {
		return decay
	}
	return decay * max(1, math.Sqrt(g.sumSquares()))
}

func (g *gradients[T]) fields(c *codec) {
	g.weights.fields(c)
	g.normalizer.fields(c)
}
