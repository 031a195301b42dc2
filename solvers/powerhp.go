package solvers

import (
	"cmp"
	"errors"
	"io"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// PowerHP is Progressive Power Homotopy (arXiv 2601.15915). It maximises the
// mean of exp(−N·loss) over samples and over weights drawn from N(w, σ²I). A step
// draws K probes wₖ = w + σεₖ and, for a batch of J samples, takes
//
//	g = (1/KJ) Σₖ Σⱼ exp(−N·lossⱼ(wₖ)) ∇lossⱼ(wₖ)
//	w ← w − Rate·g/√v
//
// where v is the running mean of g². It costs K forward and K backward passes.
//
// The default is basin's own variant, which holds no units and needs no tuning. On every model it
// adds the step above to that of [Auto]. The power, the smoothing and that step guide the search
// for three quarters of the run and then go, so that the run ends at a minimum of Loss itself.
// They are the weaker the deeper the model is, and absent if it starts from trained weights;
// to tell that, the first step may make a few more forward passes. docs/solvers.md has the formulas.
//
// With Rate, Power and Radius all set, the step is exactly the one above, with one v for all weights.
// [PowerHPPaper] sets the fields from the paper's symbols. The paper
// returns the iterate with the best validation loss, which is the loop's job.
type PowerHP struct {
	// Loss is the node of per-sample losses, or the cost: the solver looks
	// through a final Mean or Sum for the per-sample losses. Any other scalar
	// is a batch of one, which makes a weaker method; Report tells which it found.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	// Without it the search is brief, and over after 370 steps.
	Steps int
	// Robust keeps the default power to the end, so that the fit ignores outliers and wrong labels.
	// It ignores rare true values too: a regression moves from the mean towards the mode.
	Robust bool
	// RateScale multiplies the rate, and changes nothing else. The default is 1.
	RateScale float64
	// Rate is the length of a step for each weight. The default follows each weight's scale.
	Rate Schedule
	// Base, if set, applies g in place of the step above, and holds the rate. It is any solver
	// that uses given gradients, as in [SAM]. The default Radius then does not pull on the weights.
	Base gorgonia.Solver
	// Power is N. The default takes no single N but averages over all, with a
	// mean N̄ set by the first losses: a sample then counts by 1/(1 + N̄·loss).
	Power Schedule
	// Radius is σ. The default follows each weight's scale, mirrors each probe at the
	// next step, and draws the weights towards zero while it searches.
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

	lossSolver[*PowerHP]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (p *PowerHP) Step(model []gorgonia.ValueGrad) error { return p.step(p, model) }

// WriteScored calls that method of Base, if Base has one as [ScheduleFree] does. Otherwise it does nothing.
func (p *PowerHP) WriteScored(model []gorgonia.ValueGrad) error { return writeScored(p.Base, model) }

// MarshalBinary saves the solver's state.
func (p *PowerHP) MarshalBinary() ([]byte, error) { return p.marshal(p) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (p *PowerHP) WriteTo(w io.Writer) (int64, error) { return p.writeTo(p, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (p *PowerHP) UnmarshalBinary(data []byte) error { return p.unmarshal(p, data) }

func (p *PowerHP) base() gorgonia.Solver { return p.Base }

func (p *PowerHP) name() string {
	if p.Base != nil {
		return "PowerHP with a Base"
	}
	return "PowerHP"
}

func (p *PowerHP) check() error {
	switch {
	case p.Base != nil && (p.Rate != nil || p.RawStep || p.RateScale != 0):
		return errors.New("the field Base holds the rate; leave Rate, RateScale and RawStep unset")
	case p.RawStep && p.Rate == nil:
		return errors.New("the raw step (RawStep) has no default Rate; set one")
	case p.Robust && p.Power != nil:
		return errors.New("the field Robust keeps the default power, and a Power that is set stays anyway; keep one")
	}
	return cmp.Or(checkBase(p.Base), check.NonNegative("Steps", float64(p.Steps)), check.NonNegative("RateScale", p.RateScale))
}

func (*PowerHP) newStates() (single, double core.State[*PowerHP]) {
	return new(powerHPState[float32]), new(powerHPState[float64])
}

type powerHPState[T vector.Float] struct {
	smoother[T]
	levels lossLevels
	search exploration[T]
	rule   *layerwise.Rule[T] // nil until the default step is taken

	coefficients []T
	mirror       mirror[T]
}

func (st *powerHPState[T]) Step(p *PowerHP) error {
	seed, err := st.Begin(evaluate.Settings{Loss: p.Loss, Seed: p.Seed, Threads: p.Threads, Reads: p.FillReads, Gradients: true})
	rate, rateErr := p.Rate.at("Rate", st.Steps, p.Steps, 0)
	radius, radiusErr := p.Radius.at("Radius", st.Steps, p.Steps, 0)
	power, powerErr := p.Power.at("Power", st.Steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(err, p.check(), rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	allSet := (p.Rate != nil || p.Base != nil) && p.Power != nil && p.Radius != nil
	search, levels := st.search, st.levels
	if st.Steps == 0 && !allSet {
		if search.trained, err = st.startsTrained(seed); err != nil {
			return err
		}
	}
	if len(search.tensors) == 0 {
		search.measure(&st.Weights)
	}
	h := search.homotopyAt(st.Steps, p.Steps, p.Robust)

	// g = Σₖ Σⱼ cⱼₖ∇lossⱼ(wₖ)
	var loss float64
	for k := range count {
		// wₖ = w + σεₖ
		var point vector.Vector[T]
		if p.Radius != nil {
			point = st.near(radius, random.Derive(seed, uint64(k)))
		} else if h.radius > 0 {
			point = st.mirrored(&search, h.radius, p.Seed, k)
		}
		losses, mean, err := st.Losses(point)
		if err != nil {
			return err
		}
		loss += mean / float64(count)
		st.observe(&levels, losses, mean, k)
		// cⱼₖ = exp(−N·lossⱼ(wₖ)), or by default its mean over N
		if p.Power != nil {
			st.exponentiate(&levels, losses, power, k)
		} else {
			st.mixPowers(&levels, losses, h.power(levels.left(), p.Robust))
		}
		if _, err := st.accumulate(k, st.coefficients); err != nil {
			return err
		}
	}
	st.Pending.Loss = loss

	// w ← w − Rate·g/KJ, over √v unless the step is raw; or Base applies g/KJ; or the default does.
	u := descent{rate: rate * cmp.Or(p.RateScale, 1), scale: 1 / float64(count*st.Pending.Samples), clip: p.Clip, normalize: !p.RawStep, base: p.Base}
	shift := shiftBetween(power, &st.levels, &levels)
	if allSet || p.RawStep || p.Base != nil {
		err = st.descend(shift.apply(st.normalizer), u)
	} else {
		err = st.explore(p, &search, h, u, shift, levels.left())
	}
	if err == nil {
		st.search, st.levels = search, levels
	}
	return err
}

// explore ends a step of the default: each weight takes the search's step and then that of Auto, both on g.
func (st *powerHPState[T]) explore(p *PowerHP, search *exploration[T], h homotopy, u descent, shift lossShift, left float64) error {
	rule := st.rule
	if rule == nil {
		rule = layerwise.New(&st.Weights, search.trained)
	}
	var sumSquares float64
	for i := range st.Parts {
		sumSquares += st.Parts[i].GradientSquares(st.Parts[i].Of(st.grad))
	}
	level := rule.Level
	level.Recent, level.Overall = shift.apply(level.Recent), shift.apply(level.Overall)
	factor, level, err := level.With(u.scale*u.scale*sumSquares, u.clip)
	if err != nil {
		return err
	}
	usual, pull := level.Scheduled(st.Steps, p.Steps, factor*u.scale), 0.0
	if p.Radius == nil {
		pull = h.pull(left)
	}
	// plan returns a weight's two steps. A Rate that is set becomes their length together.
	plan := func(i int) (searchRate float64, own layerwise.Step) {
		own, stretch := search.beside(usual, i, h, p, st.Steps, left), cmp.Or(p.RateScale, 1)
		if p.Rate != nil {
			stretch = u.rate / (own.Rate*rule.Length(i) + h.rate*search.tensors[i].scale)
		}
		own.Rate *= stretch
		return stretch * h.rate, own
	}
	var most float64
	for i := range st.Parts {
		searchRate, own := plan(i)
		most = max(most, own.Rate+searchRate*max(1, search.tensors[i].scale/rule.Length(i)))
	}
	if err := cmp.Or(rule.Plan(&st.Weights), rule.Check(&st.Weights, most)); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.rule, rule.Level = rule, level
	for i := range st.Parts {
		g := st.Parts[i].Of(st.grad)
		searchRate, own := plan(i)
		search.move(&st.Weights, i, g, own.Factor, searchRate*level.Unfitted(), pull, cmp.Or(p.Steps, assumedSearch))
		rule.Move(&st.Weights, i, g, own)
	}
	return nil
}

func (st *powerHPState[T]) Fields(c *checkpoint.Codec) {
	st.smoother.Fields(c)
	st.levels.Fields(c)
	st.search.fields(c, st.Tensors())
	if c.Section("layerwise", st.rule != nil) {
		st.rule = cmp.Or(st.rule, new(layerwise.Rule[T]))
		st.rule.Fields(c, st.Tensors())
	}
}
