package solvers

import (
	"io"

	"github.com/basinopt/basin/internal/kernel"
	"gorgonia.org/gorgonia"
)

// AdamW is [Adam] with the decoupled weight decay of Loshchilov and Hutter
// (2019), with PyTorch's formulas and defaults: each step first multiplies the
// weights by 1 − Rate·WeightDecay, and the gradient gets no penalty.
type AdamW struct {
	// Rate is the learning rate. The default is 0.001.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). The default, if both are 0, is {0.9, 0.999}.
	Betas [2]float64
	// Epsilon keeps the divisor above zero. The default is 1e-8.
	Epsilon float64
	// WeightDecay is 0.01 by default. For none, use Adam.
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

	core core[*AdamW]
}

// Step updates the weights from their gradients.
func (a *AdamW) Step(model []gorgonia.ValueGrad) error { return a.core.step(a, model) }

// MarshalBinary saves the solver's state.
func (a *AdamW) MarshalBinary() ([]byte, error) { return a.core.marshal(a) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (a *AdamW) WriteTo(w io.Writer) (int64, error) { return a.core.writeTo(a, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (a *AdamW) UnmarshalBinary(data []byte) error { return a.core.unmarshal(a, data) }

func (*AdamW) name() string { return "AdamW" }

func (*AdamW) newState(double bool) state[*AdamW] {
	if double {
		return new(adamWState[float64])
	}
	return new(adamWState[float32])
}

type adamWState[T kernel.Float] struct{ adamState[T] }

func (st *adamWState[T]) step(a *AdamW) error {
	return st.update(&Adam{
		Rate: a.Rate, Steps: a.Steps, Betas: a.Betas, Epsilon: a.Epsilon,
		WeightDecay: decayOr(a.WeightDecay, a.WeightDecaySchedule, 0.01), WeightDecaySchedule: a.WeightDecaySchedule,
		Clip: a.Clip, RelativeClip: a.RelativeClip, Normalize: a.Normalize, Groups: a.Groups, Threads: a.Threads,
	}, true)
}
