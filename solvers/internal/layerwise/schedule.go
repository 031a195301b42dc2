package layerwise

import (
	"cmp"
	"math"
)

const (
	warmUpShare                = 0.05
	shortestRun, assumedLength = 100, 4000

	leastDecay, fittedDecay = 0.05, 0.5
	fadeFrom, fadeUntil     = 0.6, 0.8
	growUntil               = 0.5
	// The rate anneals while a weight's spread, in squared strides, is below these. A free walk has about 7, and
	// one that only rattles about a minimum less than ½. With no horizon, nothing else would quieten the last iterate.
	confinedBelow, confinedWithoutHorizon = 2.5, 4.5
	// GrowthShare is the default of [Step.Growth].
	GrowthShare = 0.8
)

// A Step holds the constants of one weight's update.
type Step struct {
	// Factor is the one that [Level.With] gave.
	Factor float64
	// Rate is the length of the step, as a share of the weight's scale.
	Rate float64
	// Decay, times Rate, is the share of the weight that the step takes away. It spares vectors and trained weights.
	Decay float64
	// DecayAll has Decay spare none.
	DecayAll bool
	// Growth is the share of its present root mean square that the weight's scale rises to.
	Growth float64
	// Age counts the steps since the weight's rate began to anneal itself. It is negative before that.
	Age int

	confinedBelow float64
}

// Scheduled returns the default Step after so many steps of a horizon, which is 0 if it is not known.
func (l Level) Scheduled(step, steps int, factor float64) Step {
	r := float64(step) / float64(cmp.Or(steps, assumedLength))
	s := Step{Factor: factor, Rate: Rate(step, steps), Age: step, confinedBelow: confinedBelow}
	if steps == 0 {
		s.confinedBelow = confinedWithoutHorizon
	}
	s.Decay = (leastDecay + fittedDecay*(1-l.Unfitted())) * Fade(r, fadeFrom, fadeUntil)
	if r < growUntil || steps == 0 {
		s.Growth = GrowthShare
	}
	return s
}

// Rate warms up, and then falls linearly to the horizon, or as 1/√t if there is none.
func Rate(step, steps int) float64 {
	t, total := float64(step), float64(steps)
	if steps == 0 {
		return 0.3 * min((t+1)/50, 1) / math.Sqrt(t+shortestRun)
	}
	return min((t+1)/(warmUpShare*total), 1) * max(total-t, 1) / total / math.Sqrt(max(total, shortestRun))
}

// Fade falls linearly from 1 to 0 as r goes from one value to the other.
func Fade(r, from, until float64) float64 { return min(1, max(0, (until-r)/(until-from))) }
