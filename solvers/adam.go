package solvers

import (
	"cmp"
	"io"
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/scaling"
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

	core core[*Adam]
}

// Step updates the weights from their gradients.
func (a *Adam) Step(model []gorgonia.ValueGrad) error { return a.core.step(a, model) }

// MarshalBinary saves the solver's state.
func (a *Adam) MarshalBinary() ([]byte, error) { return a.core.marshal(a) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (a *Adam) WriteTo(w io.Writer) (int64, error) { return a.core.writeTo(a, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (a *Adam) UnmarshalBinary(data []byte) error { return a.core.unmarshal(a, data) }

func (*Adam) name() string { return "Adam" }

func (*Adam) newState(double bool) state[*Adam] {
	if double {
		return new(adamState[float64])
	}
	return new(adamState[float32])
}

type adamState[T kernel.Float] struct {
	gradients[T]
	mean, square []T
	// The bias corrections 1−βᵗ are the weights of these averages.
	bias1, bias2 scaling.Average
}

func (st *adamState[T]) step(a *Adam) error { return st.update(a, false) }

// update is a step of Adam, or with decoupled weight decay one of AdamW.
func (st *adamState[T]) update(a *Adam, decoupled bool) error {
	betas := cmp.Or(a.Betas, [2]float64{0.9, 0.999})
	rate, err := a.Rate.at("Rate", st.Steps, a.Steps, 0.001)
	decay, decayErr := weightDecay(a.WeightDecay, a.WeightDecaySchedule, st.Steps, a.Steps)
	if err = cmp.Or(err, decayErr, check.Fraction("Betas[0]", betas[0]), check.Fraction("Betas[1]", betas[1]), check.NonNegative("Epsilon", a.Epsilon)); err != nil {
		return err
	}
	epsilon := T(cmp.Or(a.Epsilon, 1e-8))
	if epsilon == 0 {
		return check.BadSetting("Epsilon", a.Epsilon, "above 0 in float32")
	}
	factor, norm, next, err := st.read(a.Clip, a.RelativeClip, a.Normalize)
	if err != nil {
		return err
	}
	bias1, bias2 := st.bias1.With(0, betas[0]), st.bias2.With(0, betas[1])
	if err := check.Update[T](max(norm*norm, rate*max(norm, st.DecayLength(rate, decay), 1)/bias1.Weight)); err != nil {
		return err
	}
	st.scaling, st.bias1, st.bias2 = next, bias1, bias2
	st.mean, st.square = st.Vector(st.mean), st.Vector(st.square)
	step := kernel.AdamStep[T]{
		Rate: T(rate / bias1.Weight), Beta1: T(betas[0]), Beta2: T(betas[1]), InvSqrtBias2: T(1 / math.Sqrt(bias2.Weight)),
		Epsilon: epsilon, Decay: T(decay), Shrink: 1, GradScale: factor,
	}
	if decoupled {
		step.Decay, step.Shrink = 0, T(1-rate*decay)
	}
	for i, g := range st.grads {
		p := &st.Parts[i]
		kernel.Adam(p.Data, p.Of(st.mean), p.Of(st.square), g, step)
	}
	return nil
}

func (st *adamState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	checkpoint.Flat(c, &st.mean)
	checkpoint.Flat(c, &st.square)
	c.Float(&st.bias1.Weight)
	c.Float(&st.bias2.Weight)
}
