package solvers

import (
	"cmp"
	"errors"
	"io"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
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
// The default is basin's own variant, holds no units and needs no tuning. From the starting
// weights it picks one of two rules, whose formulas are in docs/solvers.md. A model of one or
// two random tensors gets the search rule: the step above, with a wide radius at first. Any
// other gets the network rule: each matrix steps by its whitened momentum, with no smoothing,
// and with a power only where some samples seem to be wrong. Setting Rate or Base, or
// several Probes with no Radius, selects the search rule.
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
	// The search rule needs it. Without it the default is the network rule, and ends less well.
	Steps int
	// Rate is the length of a step for each weight. The default follows the weights' scale.
	Rate Schedule
	// Base, if set, applies g in place of the step above, and holds the rate. It is any solver
	// that uses given gradients, as in [SAM]. The default Radius then does not pull on the weights.
	Base gorgonia.Solver
	// Power is N. The default takes no single N but averages over all, with a
	// mean N̄ set by the first losses: a sample then counts by 1/(1 + N̄·loss).
	Power Schedule
	// Radius is σ. The search rule's follows the weights' scale, mirrors each probe at the
	// next step, and draws the weights towards zero while it searches. The network rule's is 0.
	Radius Schedule
	// Probes is K. The default is 1.
	Probes int
	// RawStep selects the paper's step w ← w − Rate·g, in which Rate is α·N and has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// FillReads has each step fill the graph's Reads with their values at the last probe.
	FillReads bool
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

// WriteScored calls that method of Base, if Base has one as [ScheduleFree] does. Otherwise it does nothing.
func (p *PowerHP) WriteScored(model []gorgonia.ValueGrad) error { return writeScored(p.Base, model) }

// MarshalBinary saves the solver's state.
func (p *PowerHP) MarshalBinary() ([]byte, error) { return p.core.marshal(p) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (p *PowerHP) WriteTo(w io.Writer) (int64, error) { return p.core.writeTo(p, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (p *PowerHP) UnmarshalBinary(data []byte) error { return p.core.unmarshal(p, data) }

func (p *PowerHP) base() gorgonia.Solver { return p.Base }

func (p *PowerHP) name() string {
	if p.Base != nil {
		return "PowerHP with a Base"
	}
	return "PowerHP"
}

func (p *PowerHP) check() error {
	switch {
	case p.Base != nil && (p.Rate != nil || p.RawStep):
		return errors.New("the field Base holds the rate; leave Rate and RawStep unset")
	case p.RawStep && p.Rate == nil:
		return errors.New("the raw step (RawStep) has no default Rate; set one")
	}
	return checkBase(p.Base)
}

// asksForSearch reports whether a field is set that has a meaning only under the search rule or the paper's.
func (p *PowerHP) asksForSearch() bool {
	return p.Rate != nil || p.Base != nil || p.Probes > 1 && p.Radius == nil
}

func (*PowerHP) newState(double bool) state[*PowerHP] {
	if double {
		return new(powerHPState[float64])
	}
	return new(powerHPState[float32])
}

type powerHPState[T kernel.Float] struct {
	smoother[T]
	depth   int
	levels  lossLevels
	network *network[T] // nil under the other rules

	coefficients []T
	elementwise[T]
	mirror mirror[T]
}

func (st *powerHPState[T]) step(p *PowerHP) error {
	seed, err := st.Begin(evaluate.Settings{Loss: p.Loss, Seed: p.Seed, Threads: p.Threads, Reads: p.FillReads, Gradients: true})
	if err := cmp.Or(err, p.check()); err != nil {
		return err
	}
	if st.loadKernels(); st.Steps == 0 {
		st.depth = countLayers(&st.Weights)
		if !p.asksForSearch() {
			st.network = readStart(&st.Weights, p.Steps)
		}
	}
	// Every rule keeps the scale and the levels, so that a schedule may be set or unset between steps.
	scale, levels := grownScale(&st.Weights, progress(st.Steps, p.Steps)), st.levels
	switch {
	case (p.Rate != nil || p.Base != nil) && p.Power != nil && p.Radius != nil:
		err = st.paperStep(p, seed, &levels)
	case st.network == nil || p.asksForSearch():
		err = st.searchStep(p, seed, &levels, scale)
	default:
		err = st.networkStep(p, seed, &levels)
	}
	if err == nil {
		st.Scale, st.levels = scale, levels
	}
	return err
}

// paperStep is a step of the paper's Algorithm 1.
func (st *powerHPState[T]) paperStep(p *PowerHP, seed uint64, levels *lossLevels) error {
	// Raise N and shrink σ.
	rate, rateErr := p.Rate.at("Rate", st.Steps, p.Steps, 0)
	radius, radiusErr := p.Radius.at("Radius", st.Steps, p.Steps, 0)
	power, powerErr := p.Power.at("Power", st.Steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	// wₖ = w + σεₖ
	probe := func(k int) ([]T, float64, error) { return st.lossesNear(radius, random.Derive(seed, uint64(k))) }
	// g = Σₖ Σⱼ exp(−N·lossⱼ(wₖ)) ∇lossⱼ(wₖ)
	weigh := func(k int, losses []T) []T { return st.exponentiate(levels, losses, power, k) }
	if err := st.sumProbes(count, levels, probe, weigh); err != nil {
		return err
	}
	// w ← w − Rate·g/KJ, over √v unless the step is raw; or Base applies g/KJ.
	return st.descend(shifted(st.normalizer, power, &st.levels, levels),
		descent{rate: rate, scale: 1 / float64(count*st.Pending.Samples), clip: p.Clip, normalize: !p.RawStep, base: p.Base})
}

// sumProbes sets grad to Σₖ Σⱼ cⱼₖ∇lossⱼ(wₖ), and reports the mean loss. probe evaluates the batch at wₖ,
// and weigh returns the coefficients of those losses, which levels has by then taken in.
func (st *powerHPState[T]) sumProbes(count int, levels *lossLevels, probe func(k int) ([]T, float64, error), weigh func(k int, losses []T) []T) error {
	var loss float64
	for k := range count {
		losses, mean, err := probe(k)
		if err != nil {
			return err
		}
		loss += mean / float64(count)
		st.observe(levels, losses, mean, k)
		if _, err := st.accumulate(k, weigh(k, losses)); err != nil {
			return err
		}
	}
	st.Pending.Loss = loss
	return nil
}

func (st *powerHPState[T]) Fields(c *checkpoint.Codec) {
	st.smoother.Fields(c)
	c.Int(&st.depth)
	st.levels.Fields(c)
	if c.Section("network", st.network != nil) {
		st.network = cmp.Or(st.network, new(network[T]))
		st.network.fields(c, st.Tensors())
	}
}
