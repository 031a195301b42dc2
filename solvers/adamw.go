package solvers

import (
	"github.com/basinopt/basin/solvers/internal/core"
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

	solver[*AdamW]
}

// Step updates the weights from their gradients.
func (a *AdamW) Step(model []gorgonia.ValueGrad) error { return a.step(a, model) }

func (*AdamW) name() string { return "AdamW" }

func (*AdamW) newStates() (single, double core.State[*AdamW]) {
	return new(adamState[*AdamW, float32]), new(adamState[*AdamW, float64])
}

func (a *AdamW) variant() adamSettings {
	return adamSettings{decoupled: true, betas: a.Betas, epsilon: a.Epsilon, threads: a.Threads, common: gradientSettings{
		steps: a.Steps, rate: a.Rate, defaultRate: defaultAdamRate, decay: decayOr(a.WeightDecay, a.WeightDecaySchedule, 0.01), decaySchedule: a.WeightDecaySchedule,
		clip: a.Clip, relativeClip: a.RelativeClip, normalize: a.Normalize, groups: a.Groups,
	}}
}
