package solvers

import (
	"cmp"
	"fmt"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Adam is the method of Kingma and Ba (2015), with PyTorch's formulas and defaults:
//
//	g ← g + WeightDecay·w
//	m ← β₁·m + (1−β₁)·g
//	v ← β₂·v + (1−β₂)·g²
//	w ← w − Rate·m̂/(√v̂ + Epsilon), where m̂ = m/(1−β₁ᵗ) and v̂ = v/(1−β₂ᵗ)
//
// Clip, RelativeClip and Normalize act on g first.
type Adam struct {
	// Rate is the learning rate. The default is 0.001.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). The default, if both are 0, is {0.9, 0.999}.
	Betas [2]float64
	// Epsilon keeps the divisor above zero. The default is 1e-8.
	Epsilon float64
	// WeightDecay is the factor of an L2 penalty. The default is none.
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Normalize divides the gradient by its running root mean square, as in [SGD].
	Normalize bool
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group
	// Threads limits the cores that update a large model. The default is all. It does not change the result.
	Threads int

	solver[*Adam]
}

// Step updates the weights from their gradients.
func (a *Adam) Step(model []gorgonia.ValueGrad) error { return a.step(a, model) }

func (*Adam) name() string { return "Adam" }

func (*Adam) newStates() (single, double core.State[*Adam]) {
	return new(adamState[*Adam, float32]), new(adamState[*Adam, float64])
}

func (a *Adam) variant() adamSettings {
	return adamSettings{betas: a.Betas, epsilon: a.Epsilon, threads: a.Threads, common: gradientSettings{
		steps: a.Steps, rate: a.Rate, defaultRate: defaultAdamRate, decay: a.WeightDecay, decaySchedule: a.WeightDecaySchedule,
		clip: a.Clip, relativeClip: a.RelativeClip, normalize: a.Normalize, groups: a.Groups,
	}}
}

// adamSettings are those of Adam, AdamW or SparseAdam.
type adamSettings struct {
	common    gradientSettings
	betas     [2]float64
	epsilon   float64
	threads   int
	decoupled bool // the weight decay is AdamW's
	lazy      bool // tables take the step of SparseAdam
}

type adamState[S interface{ variant() adamSettings }, T vector.Float] struct {
	gradients[T]
	moments moments[T]
	updater flat.Updater[T, vector.AdamStep[T]]
}

func (st *adamState[S, T]) Step(settings S) error {
	a := settings.variant()
	betas, epsilon, err := adamConstants[T](a.betas, a.epsilon)
	if err := cmp.Or(err, check.NonNegative("Threads", float64(a.threads))); err != nil {
		return err
	}
	if err := st.begin(&a.common); err != nil {
		return err
	}
	bias := st.moments.bias.next(betas)
	if err := st.checkUpdate(bias[0].Weight); err != nil {
		return err
	}
	st.moments.advance(&st.Weights, bias)
	for i, own := range st.groups.rates {
		step := st.moments.adamW(own, betas, epsilon, st.factor)
		if !a.decoupled {
			step.Decay, step.Shrink = T(own.decay), 1
		}
		lazy := a.lazy && st.Parts[i].IsTable()
		if lazy { // PyTorch's SparseAdam adds ε before the correction of v
			step.Rate, step.InvSqrtBias2 = T(own.rate*math.Sqrt(bias[1].Weight)/bias[0].Weight), 1
		}
		st.updater.Add(step, lazy)
	}
	st.updater.Run(st, &st.Weights, st.grads, a.threads)
	return nil
}

func (st *adamState[S, T]) Move(w, grad vector.Vector[T], offset int, step *vector.AdamStep[T]) {
	w.Adam(st.moments.mean.From(offset), st.moments.square.From(offset), grad, *step)
}

func (st *adamState[S, T]) MoveRows(p *flat.Part[T], grad vector.Vector[T], step *vector.AdamStep[T]) {
	p.Data.AdamRows(p.Rows, p.Width, p.Of(st.moments.mean), p.Of(st.moments.square), grad, *step)
}

func (st *adamState[S, T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	st.moments.fields(c)
}

const defaultAdamRate = 0.001

// adamConstants checks the fields Betas and Epsilon, and applies their defaults.
func adamConstants[T vector.Float](given [2]float64, epsilon float64) ([2]float64, T, error) {
	betas, err := betasOr(given, [2]float64{0.9, 0.999})
	narrow := T(cmp.Or(epsilon, 1e-8))
	if err = cmp.Or(err, check.NonNegative("Epsilon", epsilon)); err == nil && narrow == 0 {
		err = check.BadSetting("Epsilon", epsilon, "above 0 in float32")
	}
	return betas, narrow, err
}

// betasOr checks the field Betas. Go fills a short array with zeros, and with
// momentum but β₂ = 0 one small gradient makes a step of any length.
func betasOr(given, fallback [2]float64) ([2]float64, error) {
	betas := cmp.Or(given, fallback)
	if err := cmp.Or(check.Fraction("Betas[0]", betas[0]), check.Fraction("Betas[1]", betas[1])); err != nil || betas[1] > 0 {
		return betas, err
	}
	return betas, fmt.Errorf("the field Betas is {%v, 0}, and β₂ = 0 averages nothing; give both, as in {%[1]v, %v}", betas[0], fallback[1])
}

// moments are Adam's m and v.
type moments[T vector.Float] struct {
	mean, square vector.Vector[T]
	bias         corrections
}

// advance starts a step with the given corrections.
func (m *moments[T]) advance(w *flat.Weights[T], bias corrections) {
	m.mean, m.square, m.bias = w.Vector(m.mean), w.Vector(m.square), bias
}

func (m *moments[T]) fields(c *checkpoint.Codec) {
	checkpoint.Flat(c, &m.mean)
	checkpoint.Flat(c, &m.square)
	m.bias.fields(c)
}

// adamW returns the kernel's constants for a step of AdamW on factor times the gradient.
func (m *moments[T]) adamW(p rates, betas [2]float64, epsilon, factor T) vector.AdamStep[T] {
	return vector.AdamStep[T]{
		Rate: T(p.rate / m.bias[0].Weight), Beta1: T(betas[0]), Beta2: T(betas[1]), InvSqrtBias2: T(1 / math.Sqrt(m.bias[1].Weight)),
		Epsilon: epsilon, Shrink: T(1 - p.rate*p.decay), GradScale: factor,
	}
}

// The bias corrections 1−β₁ᵗ and 1−β₂ᵗ are the weights of these averages.
type corrections [2]scaling.Average

func (b corrections) next(betas [2]float64) corrections {
	return corrections{b[0].With(0, betas[0]), b[1].With(0, betas[1])}
}

func (b *corrections) fields(c *checkpoint.Codec) {
	c.Float(&b[0].Weight)
	c.Float(&b[1].Weight)
}
