package solvers

import (
	"cmp"
	"errors"
	"io"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/homotopy"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/smoothing"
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
func (p *PowerHP) WriteScored(model []gorgonia.ValueGrad) error {
	return writeScored(p.Base, model, p.Sync)
}

// Exploring reports whether the weights after so many steps were still shaped by the default power,
// and so were not those of a run that minimises Loss. It is false under Robust or a Power that is set.
func (p *PowerHP) Exploring(step int) (exploring bool) {
	_ = p.alone(p, func(state core.State[*PowerHP]) error { // it is busy only if it is misused, and then Step says so
		st, begun := state.(interface{ unsettled(step, steps int) bool })
		exploring = begun && st.unsettled(step, p.Steps)
		return nil
	})
	return exploring && p.Power == nil && !p.Robust
}

// MarshalBinary saves the solver's state.
func (p *PowerHP) MarshalBinary() ([]byte, error) { return p.marshal(p) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (p *PowerHP) WriteTo(w io.Writer) (int64, error) { return p.writeTo(p, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (p *PowerHP) UnmarshalBinary(data []byte) error { return p.unmarshal(p, data) }

// On moves the solver, and a Base of this package, to a GPU. Each step copies the weights there and back.
func (p *PowerHP) On(d *graph.Device) error { return p.move(p, d, false) }

// KeepOn is On, except that the weights stay on the GPU until Sync.
func (p *PowerHP) KeepOn(d *graph.Device) error { return p.move(p, d, true) }

// Sync brings the weights' Go values up to date after KeepOn.
func (p *PowerHP) Sync() error { return p.sync(p) }

func (p *PowerHP) base() gorgonia.Solver { return p.Base }

func (p *PowerHP) name() string {
	if p.Base != nil {
		return "PowerHP with a Base"
	}
	return "PowerHP"
}

func (p *PowerHP) usesDefaults() bool {
	return p.Rate == nil && p.Base == nil || p.Power == nil || p.Radius == nil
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
	evaluate.Evaluator[T]
	probes      smoothing.Probes[T]
	levels      homotopy.Levels
	exploration homotopy.Exploration[T]
	auto        *layerwise.Rule[T] // nil until the default step is taken

	coefficients []T
	squares      []float64 // of each weight's gradient
	mirror       homotopy.Mirror[T]
}

func (st *powerHPState[T]) Step(p *PowerHP) error {
	seed, err := st.Begin(evaluate.Settings{Loss: p.Loss, Seed: p.Seed, Threads: p.Threads, Reads: p.FillReads, Gradients: true})
	rate, rateErr := p.Rate.at("Rate", st.Steps, p.Steps, 0)
	radius, radiusErr := p.Radius.at("Radius", st.Steps, p.Steps, 0)
	power, powerErr := p.Power.at("Power", st.Steps, p.Steps, 0)
	count, countErr := smoothing.Count(p.Probes)
	if err := cmp.Or(err, p.check(), rateErr, radiusErr, powerErr, countErr); err != nil {
		return err
	}
	exploration, levels := st.exploration, st.levels // copies, which are kept if the step succeeds
	if st.Steps == 0 && p.usesDefaults() {
		if exploration.Trained, err = homotopy.StartsTrained(&st.Evaluator, &st.probes.Point, seed); err != nil {
			return err
		}
	}
	exploration.Measure(&st.Weights)
	stage := exploration.StageAt(st.Steps, p.Steps, p.Robust)

	// g = Σₖ Σⱼ cⱼₖ∇lossⱼ(wₖ)
	var loss float64
	for k := range count {
		// wₖ = w + σεₖ; an empty point stands for w itself
		var point vector.Vector[T]
		if p.Radius != nil {
			point = st.probes.Near(&st.Evaluator, radius, random.Derive(seed, uint64(k)))
		} else if stage.Radius > 0 {
			st.probes.Point = st.Vector(st.probes.Point)
			point = st.probes.Point
			st.mirror.Probe(point, &st.Weights, &exploration, stage.Radius, p.Seed, k)
		}
		losses, mean, err := st.Losses(point)
		if err != nil {
			return err
		}
		loss += mean / float64(count)
		penalty := float64(st.Objective.Penalty())
		levels.Observe(float64(homotopy.Least(losses))-penalty, mean-penalty, st.Steps, k)
		// cⱼₖ = exp(−N·lossⱼ(wₖ)), or by default its mean over N
		st.coefficients = flat.Resize(st.coefficients, len(losses))
		if p.Power == nil {
			homotopy.MixPowers(st.coefficients, losses, &levels, penalty, stage.Power(levels.Left(), p.Robust))
		} else if factor := homotopy.Exponentiate(st.coefficients, losses, &levels, &st.levels, penalty, power); k > 0 && factor != 1 {
			st.probes.Gradient.Scale(T(factor), st.probes.Gradient)
		}
		if _, err := st.probes.Accumulate(&st.Evaluator, k, st.coefficients); err != nil {
			return err
		}
	}
	st.Pending.Loss = loss

	// w ← w − Rate·g/KJ, over √v unless the step is raw; or Base applies g/KJ; or the default does.
	u := smoothing.Descent{
		Rate: rate * cmp.Or(p.RateScale, 1), Scale: 1 / float64(count*st.Pending.Samples), Clip: p.Clip, Normalize: !p.RawStep,
		Base: p.Base, Shared: sharesDevice(p.Base, &st.Weights),
	}
	shift := homotopy.ShiftBetween(power, &st.levels, &levels)
	if !p.usesDefaults() || p.RawStep || p.Base != nil {
		err = st.probes.Descend(&st.Evaluator, shift.Apply(st.probes.Normalizer), u)
	} else {
		err = st.explore(p, &exploration, stage, &u, shift, levels.Left())
	}
	if err == nil {
		st.exploration, st.levels = exploration, levels
	}
	return err
}

// explore ends a step of the default: each weight takes the exploring step and then that of Auto, both on g.
func (st *powerHPState[T]) explore(p *PowerHP, exploration *homotopy.Exploration[T], stage homotopy.Stage, u *smoothing.Descent, shift homotopy.Shift, left float64) error {
	rule := st.auto
	if rule == nil {
		rule = layerwise.New(&st.Weights, exploration.Trained)
	}
	st.squares = st.GradientSquares(st.squares, st.probes.Gradient)
	var sumSquares float64
	for _, squares := range st.squares {
		sumSquares += squares
	}
	level := rule.Level
	level.Recent, level.Overall = shift.Apply(level.Recent), shift.Apply(level.Overall)
	factor, level, err := level.With(u.Scale*u.Scale*sumSquares, u.Clip)
	if err != nil {
		return err
	}
	usual, pull := level.Scheduled(st.Steps, p.Steps, factor*u.Scale), 0.0
	if p.Radius == nil {
		pull = stage.Pull(left)
	}
	settings := homotopy.Settings{Steps: p.Steps, Robust: p.Robust, PowerGiven: p.Power != nil}
	// plan returns a weight's two steps. A Rate that is set becomes their length together.
	plan := func(i int) (exploringRate float64, own layerwise.Step) {
		own, stretch := exploration.Beside(usual, i, stage, settings, st.Steps, left, level.Unfitted()), cmp.Or(p.RateScale, 1)
		if p.Rate != nil {
			stretch = u.Rate / (own.Rate*rule.Length(i) + stage.Rate*exploration.Scale(i))
		}
		own.Rate *= stretch
		return stretch * stage.Rate, own
	}
	var most float64
	for i := range st.Parts {
		exploringRate, own := plan(i)
		most = max(most, own.Rate+exploringRate*max(1, exploration.Scale(i)/rule.Length(i)))
	}
	if err := cmp.Or(rule.Plan(&st.Weights), rule.Check(&st.Weights, most)); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.auto, rule.Level = rule, level
	for i := range st.Parts {
		g := st.Parts[i].Of(st.probes.Gradient)
		exploringRate, own := plan(i)
		exploration.Move(&st.Weights, i, g, st.squares[i], own.Factor, exploringRate*level.Unfitted(), pull, p.Steps)
		rule.Move(&st.Weights, i, g, own)
	}
	rule.Finish(&st.Weights)
	exploration.Grow(&st.Weights)
	return nil
}

func (st *powerHPState[T]) unsettled(step, steps int) bool {
	return st.exploration.Unsettled(step, steps)
}

func (st *powerHPState[T]) Fields(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.probes.Fields(c)
	st.levels.Fields(c)
	st.exploration.Fields(c, st.Tensors())
	if c.Section("layerwise", st.auto != nil) {
		st.auto = cmp.Or(st.auto, new(layerwise.Rule[T]))
		st.auto.Fields(c, st.Tensors())
	}
}
