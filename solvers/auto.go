package solvers

import (
	"cmp"
	"errors"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Auto is the solver for people who will not tune. It takes the machine's gradients, as [AdamW]
// does, and ends at a minimum of the loss that they came from, in whatever units.
//
// Each weight moves by a share of its own size. A matrix follows its momentum, whitened on both
// sides as in Shampoo (Gupta and others, 2018), with the Newton-Schulz iteration of [Muon]. A vector
// takes Adam's step. An embedding table takes AdaGrad's, in the rows that were looked up and no others.
// A weight decay guards the first part of the run, and then fades. docs/solvers.md has the formulas.
type Auto struct {
	// Steps is the number of steps you plan to take. It is optional, but a run that knows its length ends better.
	Steps int
	// RateScale multiplies the rate that Auto chooses, and changes nothing else. The default is 1.
	RateScale float64
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// Groups give some weights a RateScale or a weight decay of their own. They may not set a Rate.
	Groups []Group

	solver[*Auto]
}

// Step updates the weights from their gradients.
func (a *Auto) Step(model []gorgonia.ValueGrad) error { return a.step(a, model) }

func (*Auto) name() string { return "Auto" }

func (*Auto) newStates() (single, double core.State[*Auto]) {
	return new(autoState[float32]), new(autoState[float64])
}

func (a *Auto) check() error {
	if slices.ContainsFunc(a.Groups, func(g Group) bool { return g.Rate != nil }) {
		return errors.New("a group has a Rate, but Auto chooses its own; set the group's RateScale instead")
	}
	return cmp.Or(check.NonNegative("Steps", float64(a.Steps)), check.NonNegative("RateScale", a.RateScale))
}

type autoState[T vector.Float] struct {
	gradients[T]
	rule *layerwise.Rule[T]
}

// ownDecay marks the weights to which no group gives a decay.
const ownDecay = -1

func (st *autoState[T]) Step(a *Auto) error {
	if err := cmp.Or(a.check(), st.read(0, 0, false)); err != nil {
		return err
	}
	if st.rule == nil {
		st.rule = layerwise.New(&st.Weights, layerwise.Structured(&st.Weights))
	}
	// The factor clips the gradient, and divides it by its recent norm.
	factor, level, err := st.rule.Level.With(st.norm*st.norm, a.Clip)
	if err != nil {
		return err
	}
	// The schedule gives one rate and one decay, which a group may change.
	usual := level.Scheduled(st.Steps, a.Steps, factor)
	err = st.groups.assign(&st.Weights, a.Groups, rates{usual.Rate * cmp.Or(a.RateScale, 1), ownDecay}, a.Steps)
	if err := cmp.Or(err, st.rule.Plan(&st.Weights), st.rule.Check(&st.Weights, st.groups.most.rate)); err != nil {
		return err
	}
	// Nothing can fail from here on.
	st.rule.Level = level
	for i, own := range st.groups.rates {
		s := usual
		if s.Rate = own.rate; own.decay != ownDecay {
			s.Decay, s.DecayAll = own.decay, true
		}
		st.rule.Move(&st.Weights, i, st.grads[i], s)
	}
	st.rule.Finish(&st.Weights)
	return nil
}

func (st *autoState[T]) Fields(c *checkpoint.Codec) {
	st.Weights.Fields(c)
	st.rule = cmp.Or(st.rule, new(layerwise.Rule[T]))
	st.rule.Fields(c, st.Tensors())
}
