package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// gradientSettings are the fields that the solvers of given gradients share.
type gradientSettings struct {
	steps               int
	rate, decaySchedule Schedule
	defaultRate, decay  float64
	clip, relativeClip  float64
	normalize           bool
	groups              []Group
}

// gradients is the state common to methods that use the caller's gradients.
type gradients[T vector.Float] struct {
	flat.Weights[T]
	scaling scalingState
	groups  grouping[T]

	// What begin found.
	grads  []vector.Vector[T] // of each part; never written
	factor T                  // clips and normalises them
	norm   float64            // after that
	next   scalingState
}

// scalingState is what clipping and normalising remember of earlier gradients.
type scalingState struct {
	unit       scaling.ClipUnit
	normalizer scaling.Normalizer
}

// begin evaluates the schedules for each weight, and fetches and measures the gradients. It changes nothing saved.
func (g *gradients[T]) begin(o *gradientSettings) error {
	rate, err := o.rate.at("Rate", g.Steps, o.steps, o.defaultRate)
	decay, decayErr := weightDecay(o.decay, o.decaySchedule, g.Steps, o.steps)
	if err != nil || decayErr != nil {
		return cmp.Or(err, decayErr)
	}
	if err := g.groups.assign(&g.Weights, o.groups, rates{rate, decay}, o.steps); err != nil {
		return err
	}
	return g.read(o.clip, o.relativeClip, o.normalize)
}

// read fetches the gradients, sets each part's Lookup, and finds the factor and the norm.
func (g *gradients[T]) read(clip, relativeClip float64, normalize bool) (err error) {
	g.grads = g.grads[:0]
	var sumSquares float64
	if g.Device != nil {
		if sumSquares, err = g.readOnGPU(); err != nil {
			return err
		}
	} else {
		for i := range g.Parts {
			p := &g.Parts[i]
			grad, err := p.Gradient()
			if err != nil {
				return err
			}
			g.grads = append(g.grads, vector.Of(grad))
			sumSquares += p.GradientSquares(vector.Of(grad))
		}
	}
	norm := math.Sqrt(sumSquares)
	if clip, g.next.unit, err = g.scaling.unit.Limit(clip, relativeClip, norm); err != nil {
		return err
	}
	var wide float64
	wide, g.next.normalizer, err = g.scaling.normalizer.Factor(sumSquares, g.Dim, clip, normalize)
	g.factor, g.norm = check.Narrow[T](wide), wide*norm
	return err
}

// readOnGPU sets grads, and returns their squared norm.
func (g *gradients[T]) readOnGPU() (float64, error) {
	whole, err := g.DeviceGradient()
	if err != nil {
		return 0, err
	}
	for i := range g.Parts {
		g.grads = append(g.grads, g.Parts[i].Of(whole))
	}
	return whole.SumSquares(), nil
}

// checkUpdate refuses a step that could overflow the weights or the gradient's square. The rate is divided by bias.
func (g *gradients[T]) checkUpdate(bias float64) error {
	most := g.groups.most
	return check.Update[T](max(g.norm*g.norm, most.rate*max(g.norm, g.DecayLength(most.rate, most.decay), 1)/bias))
}

// Finish ends a step, and if it succeeded keeps what clipping and normalising saw.
func (g *gradients[T]) Finish(succeeded bool) {
	if succeeded {
		g.scaling = g.next
	}
	g.Weights.Finish(succeeded)
}

func (g *gradients[T]) Fields(c *checkpoint.Codec) {
	g.Weights.Fields(c)
	g.scaling.normalizer.Fields(c)
	g.scaling.unit.Fields(c)
}

// shrinkAndMove is a step with decoupled weight decay, along length times direction. Rate 0 changes no bit.
func shrinkAndMove[T vector.Float](w vector.Vector[T], p rates, length float64, direction vector.Vector[T]) {
	if p.rate > 0 {
		w.Mix(T(1-p.rate*p.decay), w, T(-p.rate*length), direction)
	}
}
