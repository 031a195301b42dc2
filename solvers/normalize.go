package solvers

import (
	"math"
)

// average is an exponential moving average with its start-up bias removed.
// It is a value, so that a step can keep the next one only if it succeeds.
type average struct{ sum, weight float64 }

func (a average) with(x, factor float64) average {
	return average{factor*a.sum + (1-factor)*x, factor*a.weight + (1 - factor)}
}

func (a average) value() float64 { return a.sum / a.weight }

func (a *average) fields(c *codec) {
	c.float(&a.sum)
	c.float(&a.weight)
}

// normalizer is v of the normalised step g/√v: one number, the mean of g² over
// all weights, averaged over steps.
type normalizer struct{ average }

const normalizerMemory = 0.999

// factor returns what to multiply a gradient by so as to clip its norm (unless
// clip is 0) and then to normalise it (if asked), and the normalizer to keep if
// the step succeeds.
func (n normalizer) factor(sumSquares float64, dim int, clip float64, normalize bool) (float64, normalizer, error) {
	return n.factorOver(normalizerMemory, sumSquares, dim, clip, normalize)
}

// factorOver is factor with another averaging factor for v.
func (n normalizer) factorOver(memory, sumSquares float64, dim int, clip float64, normalize bool) (float64, normalizer, error) {
	if err := nonNegative("Clip", clip); err != nil {
		return 0, n, err
	}
	if !finite(sumSquares) {
		return 0, n, errGradientNotFinite
	}
	factor := 1.0
	if clip > 0 && sumSquares > clip*clip {
		factor, sumSquares = clip/math.Sqrt(sumSquares), clip*clip
	}
	if normalize {
		n.average = n.with(sumSquares/float64(dim), memory)
		if n.sum > 0 {
			factor *= math.Sqrt(n.weight / n.sum)
		}
	}
	return factor, n, nil
}
