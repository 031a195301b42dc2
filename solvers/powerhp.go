package solvers

import (
	"cmp"
	"errors"
	"math"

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
// formulas. [PowerHPPaper] sets the fields from the paper's symbols. The paper
// returns the iterate with the best validation loss, which is the loop's job.
type PowerHP struct {
	// Loss is the node of per-sample losses, or the cost: the solver looks
	// through a final Mean or Sum for the per-sample losses. Any other scalar
	// is a batch of one, which makes a weaker method; Report tells which it found.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate is the length of a step for each weight. The default follows the weights' scale.
	Rate Schedule
	// Power is N. The default follows the inverse of the loss.
	Power Schedule
	// Radius is σ. The default follows the weights' scale.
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

type powerHPState[T kernel.Float] struct {
	smoother[T]
	level average
	first float64
	shift float64

	coefficients []T
	exp          func(dst, x []T)
}

var defaultRadius = Geometric(1.5, 1.5*0.003).CoolDown(0.2, 0.001)

func (st *powerHPState[T]) step(p *PowerHP) error {
	seed, err := st.begin(p.Loss, p.Seed, p.Threads)
	if err != nil {
		return err
	}
	if p.RawStep && p.Rate == nil {
		return errors.New("the raw step (RawStep) has no default Rate; set one")
	}
	if p.Rate == nil || p.Power == nil || p.Radius == nil {
		if err := needSteps(p.Steps); err != nil {
			return err
		}
	}
	rate, rateErr := p.Rate.at("Rate", st.steps, p.Steps, st.scale*normalizedRate(st.steps, p.Steps))
	radius, radiusErr := p.Radius.at("Radius", st.steps, p.Steps, st.scale*defaultRadius(st.steps, p.Steps))
	power, powerErr := p.Power.at("Power", st.steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	level, first, shift, v := st.level, st.first, st.shift, st.normalizer
	var loss float64
	for k := range count {
		losses, mean, err := st.lossesNear(radius, random.Derive(seed, uint64(k)))
		if err != nil {
			return err
		}
		loss += mean / float64(count)
		if k == 0 && p.Power == nil {
			level = level.with(math.Abs(mean), 0.99)
			if st.steps < 100 {
				first = level.value()
			}
			if l := level.value(); l > 0 && first > 0 {
				power = (1.25 + 0.75*progress(st.steps, p.Steps)) / (first * math.Pow(l/first, 0.2))
			}
		}
		if len(st.coefficients) != len(losses) {
			st.coefficients, st.exp = make([]T, len(losses)), kernel.UnaryFunc[T](kernel.Exp)
		}
		for j, l := range losses {
			st.coefficients[j] = T(-power * (float64(l) - shift))
		}
		st.exp(st.coefficients, st.coefficients)
		if _, err := st.accumulate(k, st.coefficients); err != nil {
			return err
		}
	}
	st.pending.Loss = loss
	if err := st.descend(v, rate, 1/float64(count*len(st.coefficients)), p.Clip, !p.RawStep); err != nil {
		return err
	}
	st.level, st.first, st.shift = level, first, shift
	return nil
}

func (st *powerHPState[T]) fields(c *codec) {
	st.smoother.fields(c)
	st.level.fields(c)
	c.float(&st.first)
	c.float(&st.shift)
}
