package solvers

import (
	"math"
	"slices"
)

// A plan is PowerHP's default at one point of a run. docs/solvers.md gives the reasons.
type plan struct {
	rate, radius float64 // in units of the weights' scale
	powerGain    float64
	momentum     float64
	cooling      float64
}

const (
	firstRate, lastRate   = 0.17, 0.11
	firstPower, powerGain = 2, 8
	radiusFall            = 14 // σ falls by e to this power over a run
	smoothUntil           = 0.5
	coolFrom, coolFall    = 0.7, 8
	radiusPull, lossPull  = 0.1, 0.07
	deepMomentum          = 0.8

	growUntil = 0.25
	maxDepth  = 12
	maxShrink = 0.1 // of the weights in one step: bounds the pull under a huge given Rate
)

// defaultPlan is the plan after the share r of a run, for a model of the given depth.
func defaultPlan(r float64, depth int) plan {
	layers := float64(depth)
	p := plan{
		rate:      (firstRate + (lastRate-firstRate)*r) / (layers * math.Sqrt(math.Sqrt(layers))),
		powerGain: powerGain * r,
		cooling:   1,
	}
	if depth > 1 {
		p.momentum = deepMomentum
	}
	if r < smoothUntil {
		p.radius = math.Exp(-radiusFall*r) / layers
	}
	if r > coolFrom {
		p.cooling = math.Exp(-coolFall * (r - coolFrom) / (1 - coolFrom))
		p.rate *= p.cooling
	}
	return p
}

// power is N̄ times the first loss, while the given share of that loss is left.
func (p plan) power(left float64) float64 { return firstPower + p.powerGain*left }

// pull is likewise the weight decay, for weights of scale 1.
func (p plan) pull(left float64) float64 {
	left *= p.cooling
	return radiusPull*p.radius + lossPull*left*left
}

// defaultMemory is the averaging factor of v. A short run cannot wait a thousand steps for v to fall.
func defaultMemory(steps int) float64 { return 1 - 1/min(max(float64(steps)/50, 20), 1000) }

// countLayers takes for the model's depth the number of weights that start with
// unequal elements. That leaves out zero biases, unit scales and scalars.
func (w *weights[T]) countLayers() int {
	count := 0
	for _, p := range w.parts {
		if slices.ContainsFunc(p.data, func(x T) bool { return x != p.data[0] }) {
			count++
		}
	}
	return min(max(count, 1), maxDepth)
}

// grownScale lets the scale follow weights that outgrow their start, early in a
// run. Later it stands, since steps that grow with the weights can feed themselves.
func (w *weights[T]) grownScale(r float64) float64 {
	if r < growUntil && w.steps%4 == 0 {
		return max(w.scale, math.Sqrt(w.sumSquares()/float64(w.dim))/2)
	}
	return w.scale
}
