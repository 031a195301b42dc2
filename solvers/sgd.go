package solvers

import (
	"cmp"
	"errors"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/schedule"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// SGD is stochastic gradient descent, with PyTorch's formulas:
//
//	g ← g + WeightDecay·w
//	b ← Momentum·b + g
//	w ← w − Rate·b, or with Nesterov w ← w − Rate·(g + Momentum·b)
//
// Clip, RelativeClip and Normalize act on g first. With no momentum and no weight
// decay, a step touches only the rows of an embedding table that were looked up.
type SGD struct {
	// Rate is the learning rate. The default is 0.01. With Normalize it is
	// (1−Momentum)·s·Geometric(0.15, 0.075).CoolDown(0.2, 0.001), where s is
	// the root mean square of the starting weights.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Momentum lies in [0, 1). The default is none.
	Momentum float64
	// Nesterov selects Nesterov's form of momentum.
	Nesterov bool
	// WeightDecay is the factor of an L2 penalty. The default is none.
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the geometric mean of the
	// first ten gradients' norms, so that it has no units. The default is no limit.
	RelativeClip float64
	// Normalize divides the gradient by one number, its running root mean
	// square over all weights, so that Rate is in the units of the weights.
	Normalize bool
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group
	// Threads limits the cores that update a large model. The default is all. It does not change the result.
	Threads int

	solver[*SGD]
}

const defaultSGDRate = 0.01

// Step updates the weights from their gradients.
func (s *SGD) Step(model []gorgonia.ValueGrad) error { return s.step(s, model) }

func (*SGD) name() string { return "SGD" }

func (*SGD) newStates() (single, double core.State[*SGD]) {
	return new(sgdState[float32]), new(sgdState[float64])
}

func (s *SGD) check() error {
	if s.Nesterov && s.Momentum == 0 {
		return errors.New("the Nesterov form needs a Momentum above 0")
	}
	return cmp.Or(check.Fraction("Momentum", s.Momentum), check.NonNegative("Threads", float64(s.Threads)))
}

// descentRate is the default rate of a plain or normalised gradient step. It matters only if rate is nil.
func descentRate(rate Schedule, step, steps int, normalize bool, scale float64) (float64, error) {
	if rate == nil && normalize {
		return scale * normalizedRate(step, steps), schedule.NeedSteps(steps)
	}
	return defaultSGDRate, nil
}

type sgdState[T vector.Float] struct {
	gradients[T]
	velocity vector.Vector[T]
	updater  flat.Updater[T, vector.MomentumStep[T]]
}

func (st *sgdState[T]) Step(s *SGD) error {
	rate, err := descentRate(s.Rate, st.Steps, s.Steps, s.Normalize, st.Scale*(1-s.Momentum))
	if err := cmp.Or(s.check(), err); err != nil {
		return err
	}
	if err := st.begin(&gradientSettings{
		steps: s.Steps, rate: s.Rate, defaultRate: rate, decay: s.WeightDecay, decaySchedule: s.WeightDecaySchedule,
		clip: s.Clip, relativeClip: s.RelativeClip, normalize: s.Normalize, groups: s.Groups,
	}); err != nil {
		return err
	}
	most := st.groups.most
	if err := check.Update[T](max(most.rate, 1) * max(st.norm, st.DecayLength(most.rate, most.decay), 1) / (1 - s.Momentum)); err != nil {
		return err
	}
	if s.Momentum > 0 {
		st.velocity = st.Vector(st.velocity)
	}
	for i, own := range st.groups.rates {
		st.updater.Add(vector.MomentumStep[T]{
			Rate: T(own.rate), Momentum: T(s.Momentum), Decay: T(own.decay), GradScale: st.factor, Nesterov: s.Nesterov,
		}, s.Momentum == 0 && own.decay == 0 && st.Parts[i].Sparse())
	}
	st.updater.Run(st, &st.Weights, st.grads, s.Threads)
	return nil
}

func (st *sgdState[T]) Move(w, grad vector.Vector[T], offset int, step *vector.MomentumStep[T]) {
	var velocity vector.Vector[T]
	if step.Momentum > 0 {
		velocity = st.velocity.From(offset)
	}
	w.Momentum(velocity, grad, *step)
}

func (*sgdState[T]) MoveRows(p *flat.Part[T], grad vector.Vector[T], step *vector.MomentumStep[T]) {
	p.Data.DescendRows(p.Rows, p.Width, grad, *step)
}

func (st *sgdState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	checkpoint.Flat(c, &st.velocity)
}

// normalizedRate is the default rate of a normalised step, in units of the weights' scale.
var normalizedRate = Geometric(0.15, 0.075).CoolDown(0.2, 0.001)
