// Package scaling clips and normalises gradients.
package scaling

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
)

// Average is an exponential moving average with its start-up bias removed.
// It is a value, so that a step can keep the next one only if it succeeds.
type Average struct{ Sum, Weight float64 }

// With returns the average with x taken in. factor is the share of the past that is kept.
func (a Average) With(x, factor float64) Average {
	return Average{factor*a.Sum + (1-factor)*x, factor*a.Weight + (1 - factor)}
}

// Value returns the average.
func (a Average) Value() float64 { return a.Sum / a.Weight }

// Fields lists what a checkpoint holds.
func (a *Average) Fields(c *checkpoint.Codec) {
	c.Float(&a.Sum)
	c.Float(&a.Weight)
}

// Normalizer is v of the normalised step g/√v: one number, the mean of g² over
// all weights, averaged over steps.
type Normalizer struct{ Average }

// Memory is the usual averaging factor of v.
const Memory = 0.999

// Factor returns what to multiply a gradient by so as to clip its norm (unless
// clip is 0) and then to normalise it (if asked), and the normalizer to keep if
// the step succeeds.
func (n Normalizer) Factor(sumSquares float64, dim int, clip float64, normalize bool) (float64, Normalizer, error) {
	return n.FactorOver(Memory, sumSquares, dim, clip, normalize)
}

// FactorOver is Factor with another averaging factor for v.
func (n Normalizer) FactorOver(memory, sumSquares float64, dim int, clip float64, normalize bool) (float64, Normalizer, error) {
	if err := check.NonNegative("Clip", clip); err != nil {
		return 0, n, err
	}
	if !check.Finite(sumSquares) {
		return 0, n, check.ErrGradientNotFinite
	}
	factor := 1.0
	if clip > 0 && sumSquares > clip*clip {
		factor, sumSquares = clip/math.Sqrt(sumSquares), clip*clip
	}
	if normalize {
		n.Average = n.With(sumSquares/float64(dim), memory)
		if n.Sum > 0 {
			factor *= math.Sqrt(n.Weight / n.Sum)
		}
	}
	return factor, n, nil
}
