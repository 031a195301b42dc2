package solvers

import (
	"cmp"
	"errors"
	"io"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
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

	core core[*SGD]
}

const defaultSGDRate = 0.01

// Step updates the weights from their gradients.
func (s *SGD) Step(model []gorgonia.ValueGrad) error { return s.core.step(s, model) }

// MarshalBinary saves the solver's state.
func (s *SGD) MarshalBinary() ([]byte, error) { return s.core.marshal(s) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (s *SGD) WriteTo(w io.Writer) (int64, error) { return s.core.writeTo(s, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (s *SGD) UnmarshalBinary(data []byte) error { return s.core.unmarshal(s, data) }

func (*SGD) name() string { return "SGD" }

func (*SGD) newState(double bool) state[*SGD] {
	if double {
		return new(sgdState[float64])
	}
	return new(sgdState[float32])
}

func (s *SGD) check() error {
	if s.Nesterov && s.Momentum == 0 {
		return errors.New("the Nesterov form needs a Momentum above 0")
	}
	return check.Fraction("Momentum", s.Momentum)
}

// descentRate evaluates the Rate of a plain or normalised gradient step.
func descentRate(rate Schedule, step, steps int, normalize bool, scale float64) (float64, error) {
	if rate == nil && normalize {
		return scale * normalizedRate(step, steps), needSteps(steps)
	}
	return rate.at("Rate", step, steps, defaultSGDRate)
}

type sgdState[T kernel.Float] struct {
	gradients[T]
	velocity []T
	updater  updater[T, kernel.MomentumStep[T]]
}

func (st *sgdState[T]) step(s *SGD) error {
	if err := s.check(); err != nil {
		return err
	}
	rate, err := descentRate(s.Rate, st.Steps, s.Steps, s.Normalize, st.Scale*(1-s.Momentum))
	decay, decayErr := weightDecay(s.WeightDecay, s.WeightDecaySchedule, st.Steps, s.Steps)
	if err := cmp.Or(err, decayErr, check.NonNegative("Threads", float64(s.Threads))); err != nil {
		return err
	}
	most, err := st.assign(&st.Weights, s.Groups, pace{rate, decay}, s.Steps)
	if err != nil {
		return err
	}
	factor, norm, next, err := st.read(s.Clip, s.RelativeClip, s.Normalize)
	if err != nil {
		return err
	}
	if err := check.Update[T](max(most.rate, 1) * max(norm, st.DecayLength(most.rate, most.decay), 1) / (1 - s.Momentum)); err != nil {
		return err
	}
	st.scaling = next
	if s.Momentum > 0 {
		st.velocity = st.Vector(st.velocity)
	}
	for i, own := range st.paces {
		st.updater.addLazy(kernel.MomentumStep[T]{
			Rate: T(own.rate), Momentum: T(s.Momentum), Decay: T(own.decay), GradScale: factor, Nesterov: s.Nesterov,
		}, s.Momentum == 0 && own.decay == 0 && st.Parts[i].Sparse())
	}
	st.updater.run(st, &st.gradients, s.Threads)
	return nil
}

func (st *sgdState[T]) move(w, grad []T, offset int, step *kernel.MomentumStep[T]) {
	var velocity []T
	if step.Momentum > 0 {
		velocity = st.velocity[offset:]
	}
	kernel.Momentum(w, velocity, grad, *step)
}

func (st *sgdState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	checkpoint.Flat(c, &st.velocity)
}

// normalizedRate is the default rate of a normalised step, in units of the weights' scale.
var normalizedRate = Geometric(0.15, 0.075).CoolDown(0.2, 0.001)
