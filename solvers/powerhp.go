package solvers

import (
	"cmp"
	"errors"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gorgonia.org/gorgonia"
)

// PowerHP is Progressive Power Homotopy (arXiv 2601.15915). It maximises the
// mean of exp(−N·loss) over samples and over weights drawn from N(w, σ²I),
// raising the power N and shrinking the radius σ as it goes. A step draws K
// probes wₖ = w + σεₖ and, for a batch of J samples, takes
//
//	g = (1/KJ) Σₖ Σⱼ exp(−N·lossⱼ(wₖ)) ∇lossⱼ(wₖ)
//	w ← w − Rate·g/√v
//
// where v is one number, the running mean of g² over all weights. It costs K
// forward and K backward passes.
//
// The defaults hold no units and need no tuning; docs/solvers.md gives their
// formulas. They search widely before they settle, so to refine weights that
// are already good, set Radius to Constant(0) and give a small Rate.
//
// With Rate, Power and Radius all set, the step is exactly the one above.
// [PowerHPPaper] sets the fields from the paper's symbols. The paper
// returns the iterate with the best validation loss, which is the loop's job.
type PowerHP struct {
	// Loss is the node of per-sample losses, or the cost: the solver looks
	// through a final Mean or Sum for the per-sample losses. Any other scalar
	// is a batch of one, which makes a weaker method; Report tells which it found.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate is the length of a step for each weight. The default follows the
	// weights' scale, and in a model of several layers comes with momentum.
	Rate Schedule
	// Power is N. The default takes no single N but averages over all, with a
	// mean N̄ set by the first losses: a sample then counts by 1/(1 + N̄·loss).
	Power Schedule
	// Radius is σ. The default follows the weights' scale, mirrors each probe
	// at the next step, and draws the weights towards zero while it searches.
	Radius Schedule
	// Probes is K. The default is 1.
	Probes int
	// RawStep selects the paper's step w ← w − Rate·g, in which Rate is α·N and has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// Seed fixes the probes, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	core core[*PowerHP]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (p *PowerHP) Step(model []gorgonia.ValueGrad) error { return p.core.step(p, model) }

// Report tells what the solver has seen and done so far.
func (p *PowerHP) Report() Report { return p.core.report() }

// MarshalBinary saves the solver's state.
func (p *PowerHP) MarshalBinary() ([]byte, error) { return p.core.marshal(p) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (p *PowerHP) UnmarshalBinary(data []byte) error { return p.core.unmarshal(p, data) }

func (*PowerHP) name() string { return "PowerHP" }

func (*PowerHP) newState(double bool) state[*PowerHP] {
	if double {
		return new(powerHPState[float64])
	}
	return new(powerHPState[float32])
}

func (p *PowerHP) check() error {
	if p.RawStep && p.Rate == nil {
		return errors.New("the raw step (RawStep) has no default Rate; set one")
	}
	if p.Rate == nil || p.Power == nil || p.Radius == nil {
		return needSteps(p.Steps)
	}
	return nil
}

type powerHPState[T kernel.Float] struct {
	smoother[T]
	depth int
	tilt  tilt

	coefficients []T
	exp          func(dst, x []T)
	noise        []T // kept for the mirrored probe
	noiseSeed    uint64
}

func (st *powerHPState[T]) step(p *PowerHP) error {
	seed, err := st.begin(p.Loss, p.Seed, p.Threads)
	if err = cmp.Or(err, p.check()); err != nil {
		return err
	}
	if st.exp == nil {
		st.exp = kernel.UnaryFunc[T](kernel.Exp)
	}
	if st.steps == 0 {
		st.depth = st.countLayers()
	}
	r := progress(st.steps, p.Steps)
	scale := st.grownScale(r)
	plan := defaultPlan(r, st.depth)
	rate, rateErr := p.Rate.at("Rate", st.steps, p.Steps, scale*plan.rate)
	radius, radiusErr := p.Radius.at("Radius", st.steps, p.Steps, scale*plan.radius)
	power, powerErr := p.Power.at("Power", st.steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	mirrored := p.Radius == nil
	if mirrored {
		seed = random.Derive(random.Derive(p.Seed, noiseLabel), uint64(st.steps/2))
	}

	tilt := st.tilt
	var loss float64
	for k := range count {
		losses, mean, err := st.lossesAt(radius, random.Derive(seed, uint64(k)), mirrored)
		if err != nil {
			return err
		}
		loss += mean / float64(count)
		st.coefficients = zeros(st.coefficients, len(losses))
		penalty := float64(st.objective.Penalty())
		tilt.observe(mean-penalty, float64(least(losses))-penalty, st.steps, k)
		if p.Power == nil {
			st.mixPowers(&tilt, losses, penalty, plan.power(tilt.left()))
		} else {
			st.exponentiate(&tilt, losses, penalty, power, k)
		}
		if _, err := st.accumulate(k, st.coefficients); err != nil {
			return err
		}
	}
	st.pending.Loss = loss

	u := descent{rate: rate, scale: 1 / float64(count*len(st.coefficients)), clip: p.Clip, normalize: !p.RawStep}
	if p.Rate == nil {
		u.memory, u.momentum = defaultMemory(p.Steps), plan.momentum
	}
	if p.Radius == nil && !p.RawStep {
		u.decay = min(plan.pull(tilt.left())/scale, maxShrink/rate)
	}
	if err := st.descend(st.normalizer.shifted(power, &st.tilt, &tilt), u); err != nil {
		return err
	}
	st.tilt, st.scale = tilt, scale
	return nil
}

// lossesAt is lossesNear, except that if mirrored an odd step negates the noise.
func (st *powerHPState[T]) lossesAt(radius float64, seed uint64, mirrored bool) ([]T, float64, error) {
	if !mirrored || radius == 0 {
		return st.lossesNear(radius, seed)
	}
	if st.noise == nil || st.noiseSeed != seed {
		st.noise, st.probe, st.noiseSeed = st.vector(st.noise), st.vector(st.probe), seed
		random.Normal(st.noise, seed, 0)
	}
	if st.steps%2 == 1 {
		radius = -radius
	}
	for i := range st.parts {
		p := &st.parts[i]
		kernel.AddScaled(p.of(st.probe), p.data, T(radius), p.of(st.noise))
	}
	return st.losses(st.probe)
}

func (st *powerHPState[T]) fields(c *codec) {
	st.smoother.fields(c)
	c.int(&st.depth)
	st.tilt.fields(c)
}
