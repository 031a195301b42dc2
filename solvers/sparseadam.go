package solvers

import (
	"github.com/basinopt/basin/solvers/internal/core"
	"gorgonia.org/gorgonia"
)

// SparseAdam is [Adam] for models with embedding tables, with the formulas and defaults of
// PyTorch's SparseAdam. A table is a weight that the loss reads only through lookups on its
// first axis. A step changes the weights and the moments of the rows that were looked up,
// and of no others:
//
//	m ← β₁·m + (1−β₁)·g
//	v ← β₂·v + (1−β₂)·g²
//	w ← w − Rate·√(1−β₂ᵗ)/(1−β₁ᵗ)·m/(√v + Epsilon)
//
// PyTorch refuses a weight that is no table. Here such a weight takes the step of Adam.
type SparseAdam struct {
	// Rate is the learning rate. The default is 0.001.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). The default, if both are 0, is {0.9, 0.999}.
	Betas [2]float64
	// Epsilon keeps the divisor above zero. The default is 1e-8.
	Epsilon float64
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Normalize divides the gradient by its running root mean square, as in [SGD].
	Normalize bool
	// Groups give some weights a rate of their own, or an L2 penalty. In a table
	// that acts on the rows that were looked up.
	Groups []Group
	// Threads limits the cores that update a large model. The default is all. It does not change the result.
	Threads int

	solver[*SparseAdam]
}

// Step updates the weights from their gradients.
func (a *SparseAdam) Step(model []gorgonia.ValueGrad) error { return a.step(a, model) }

func (*SparseAdam) name() string { return "SparseAdam" }

func (*SparseAdam) hostOnly() {}

func (*SparseAdam) newStates() (single, double core.State[*SparseAdam]) {
	return new(adamState[*SparseAdam, float32]), new(adamState[*SparseAdam, float64])
}

func (a *SparseAdam) variant() adamSettings {
	return adamSettings{lazy: true, betas: a.Betas, epsilon: a.Epsilon, threads: a.Threads, common: gradientSettings{
		steps: a.Steps, rate: a.Rate, defaultRate: defaultAdamRate,
		clip: a.Clip, relativeClip: a.RelativeClip, normalize: a.Normalize, groups: a.Groups,
	}}
}
