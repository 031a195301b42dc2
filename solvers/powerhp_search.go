package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
)

// searchStep is a step of the search rule. Each schedule that is set replaces its own part of it.
// A checkpoint with no network in it finishes under this rule, so its results must keep their bits.
func (st *powerHPState[T]) searchStep(p *PowerHP, seed uint64, levels *lossLevels, scale float64) error {
	plan := planSearch(progress(st.Steps, p.Steps), st.depth)
	rate, rateErr := p.Rate.at("Rate", st.Steps, p.Steps, scale*plan.rate)
	radius, radiusErr := p.Radius.at("Radius", st.Steps, p.Steps, scale*plan.radius)
	power, powerErr := p.Power.at("Power", st.Steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(needSteps(p.Steps), rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	probe := func(k int) ([]T, float64, error) {
		if p.Radius == nil && radius > 0 {
			st.probe = st.Vector(st.probe)
			st.Displace(st.probe, mirrorSign(st.Steps)*radius, st.mirror.noise(&st.Weights, p.Seed, k))
			return st.Losses(st.probe)
		}
		return st.lossesNear(radius, random.Derive(seed, uint64(k)))
	}
	weigh := func(k int, losses []T) []T {
		if p.Power != nil {
			return st.exponentiate(levels, losses, power, k)
		}
		return st.mixPowers(levels, losses, plan.power(levels.left()))
	}
	if err := st.sumProbes(count, levels, probe, weigh); err != nil {
		return err
	}

	u := descent{rate: rate, scale: 1 / float64(count*st.Pending.Samples), clip: p.Clip, normalize: !p.RawStep, base: p.Base}
	if p.Rate == nil {
		u.memory, u.momentum = searchMemory(p.Steps), plan.momentum
	}
	if p.Radius == nil && !p.RawStep {
		u.decay = min(plan.pull(levels.left())/scale, maxShrink/rate)
	}
	return st.descend(shifted(st.normalizer, power, &st.levels, levels), u)
}

// A mirror keeps a probe's noise for the next step, which uses it with the opposite sign.
type mirror[T kernel.Float] struct {
	kept []T
	seed uint64
}

// noise returns ε for the k-th probe of the present pair of steps.
func (m *mirror[T]) noise(w *flat.Weights[T], seed uint64, k int) []T {
	seed = random.Derive(random.Derive(random.Derive(seed, evaluate.NoiseLabel), uint64(w.Steps/2)), uint64(k))
	if m.kept == nil || m.seed != seed {
		m.kept, m.seed = w.Vector(m.kept), seed
		random.Normal(m.kept, seed, 0)
	}
	return m.kept
}

func mirrorSign(step int) float64 { return float64(1 - 2*(step%2)) }

// A searchPlan is the search rule at one point of a run. docs/solvers.md gives the reasons.
type searchPlan struct {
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

// planSearch is the plan after the share r of a run, for a model of the given depth.
func planSearch(r float64, depth int) searchPlan {
	layers := float64(depth)
	p := searchPlan{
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
func (p searchPlan) power(left float64) float64 { return firstPower + p.powerGain*left }

// pull is likewise the weight decay, for weights of scale 1.
func (p searchPlan) pull(left float64) float64 {
	left *= p.cooling
	return radiusPull*p.radius + lossPull*left*left
}

// searchMemory is the averaging factor of v. A short run cannot wait a thousand steps for v to fall.
func searchMemory(steps int) float64 { return 1 - 1/min(max(float64(steps)/50, 20), 1000) }

// countLayers takes for the model's depth the number of weights that start with
// unequal elements. That leaves out zero biases, unit scales and scalars.
func countLayers[T kernel.Float](w *flat.Weights[T]) int {
	count := 0
	for _, p := range w.Parts {
		if unequal(p.Data) {
			count++
		}
	}
	return min(max(count, 1), maxDepth)
}

// grownScale lets the scale follow weights that outgrow their start, early in a
// run. Later it stands, since steps that grow with the weights can feed themselves.
func grownScale[T kernel.Float](w *flat.Weights[T], r float64) float64 {
	if r < growUntil && w.Steps%4 == 0 {
		return max(w.Scale, math.Sqrt(w.SumSquares()/float64(w.Dim))/2)
	}
	return w.Scale
}
