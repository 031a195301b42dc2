package solvers

import (
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Lion is the method of Chen and others (2023), with the formulas and the defaults of lion-pytorch:
//
//	w ← (1 − Rate·WeightDecay)·w − Rate·sign(β₁·m + (1−β₁)·g)
//	m ← β₂·m + (1−β₂)·g
//
// Every weight moves by the whole rate, which should be about a fifth of [AdamW]'s.
type Lion struct {
	// Rate is the learning rate. The default is 0.0001.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). The default, if both are 0, is {0.9, 0.99}.
	Betas [2]float64
	// WeightDecay is decoupled, as in [AdamW]. The default is none.
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group

	solver[*Lion]
}

// Step updates the weights from their gradients.
func (l *Lion) Step(model []gorgonia.ValueGrad) error { return l.step(l, model) }

func (*Lion) name() string { return "Lion" }

func (*Lion) hostOnly() {}

func (*Lion) newStates() (single, double core.State[*Lion]) {
	return new(lionState[float32]), new(lionState[float64])
}

type lionState[T vector.Float] struct {
	gradients[T]
	mean vector.Vector[T]

	direction, nonzero vector.Vector[T]
}

func (st *lionState[T]) Step(l *Lion) error {
	betas, err := betasOr(l.Betas, [2]float64{0.9, 0.99})
	if err != nil {
		return err
	}
	if err := st.begin(&gradientSettings{
		steps: l.Steps, rate: l.Rate, defaultRate: 0.0001, decay: l.WeightDecay, decaySchedule: l.WeightDecaySchedule,
		clip: l.Clip, relativeClip: l.RelativeClip, groups: l.Groups,
	}); err != nil {
		return err
	}
	if err := st.checkUpdate(1); err != nil {
		return err
	}
	st.mean = st.Vector(st.mean)
	beta1, beta2 := T(betas[0]), T(betas[1])
	for i, own := range st.groups.rates {
		p, g := &st.Parts[i], st.grads[i]
		st.direction, st.nonzero = st.direction.Resize(st.Device, g.Len()), st.nonzero.Resize(st.Device, g.Len())
		st.direction.Mix(beta1, p.Of(st.mean), (1-beta1)*st.factor, g)
		st.direction.Signum(st.nonzero)
		shrinkAndMove(p.Data, own, 1, st.direction)
		// With no rate, this step only averages.
		st.direction.Momentum(p.Of(st.mean), g, vector.MomentumStep[T]{Momentum: beta2, GradScale: (1 - beta2) * st.factor})
	}
	return nil
}

func (st *lionState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	checkpoint.Flat(c, &st.mean)
}
