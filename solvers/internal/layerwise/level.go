package layerwise

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/scaling"
)

const (
	leastWindow = 20
	// fittedBelow is the ratio of recent gradients to those of the whole run below which the samples count as being fitted.
	fittedBelow = 0.6
	// spikeSquares bounds what one bad batch adds to the run's mean, beside which all later gradients would look fitted.
	spikeSquares = 1000
	// These are shares of the mean g² of the period before, and of the whole run.
	plateauAbove, stalledBelow = 0.85, 0.003
)

// A Level follows the size of the gradient. It is a value, so that a step can keep the next one only if it succeeds.
type Level struct {
	steps           int
	Recent, Overall scaling.Normalizer
	// The run is cut into ever longer periods. These are the means of g² in this one and the last.
	period, lastPeriod scaling.Average
	// stalled is what Unfitted had fallen to if this step forgot the run so far, and otherwise 0.
	stalled float64
}

// window is the number of steps behind each mean of squares. It grows with the run: a short mean
// rises with the very gradient that it divides, and so would discount rare events for good.
func (l Level) window() float64 { return max(leastWindow, float64(l.steps)/10) }

// With takes in a gradient's squared norm, clipped unless clip is 0. It returns the factor that
// clips that gradient and frees it of the loss's units.
func (l Level) With(sumSquares, clip float64) (factor float64, _ Level, err error) {
	if l.stalled = 0; l.period.Weight > max(leastWindow, float64(l.steps)/4) {
		l = l.nextPeriod()
	}
	if factor, l.Recent, err = l.Recent.FactorOver(1-1/l.window(), sumSquares, 1, clip, true); err != nil {
		return 0, l, err
	}
	if clip > 0 {
		sumSquares = min(sumSquares, clip*clip)
	}
	if l.Overall.Sum > 0 && l.steps >= leastWindow {
		sumSquares = min(sumSquares, spikeSquares*l.Overall.Value())
	}
	l.period.Sum, l.period.Weight = l.period.Sum+sumSquares, l.period.Weight+1
	l.Overall.Sum, l.Overall.Weight, l.steps = l.Overall.Sum+sumSquares, l.Overall.Weight+1, l.steps+1
	return factor, l, nil
}

// nextPeriod forgets the run so far if the gradient has fallen far and then stopped falling. The samples were not
// being fitted, then: the start was far off, as with targets around 1,000, and what is left is noise.
func (l Level) nextPeriod() Level {
	if now := l.period.Value(); now > plateauAbove*l.lastPeriod.Value() && now < stalledBelow*l.Overall.Value() {
		return Level{stalled: math.Sqrt(now/l.Overall.Value()) / fittedBelow}
	}
	l.period, l.lastPeriod = scaling.Average{}, l.period
	return l
}

// Unfitted is 1 while the gradient keeps its size, and falls with it towards 0 as the model comes to fit every sample.
func (l Level) Unfitted() float64 {
	if l.Overall.Sum == 0 {
		return 1
	}
	return min(1, math.Sqrt(l.Recent.Value()/l.Overall.Value())/fittedBelow)
}

func (l *Level) fields(c *checkpoint.Codec) {
	c.Int(&l.steps)
	l.Recent.Fields(c)
	l.Overall.Fields(c)
	l.period.Fields(c)
	l.lastPeriod.Fields(c)
}
