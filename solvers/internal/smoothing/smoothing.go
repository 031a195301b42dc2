// Package smoothing serves the solvers that descend a gradient taken at Gaussian probes around the weights.
package smoothing

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Probes is what those solvers share. Each method takes the solver's evaluator.
type Probes[T vector.Float] struct {
	Normalizer scaling.Normalizer
	Unit       scaling.ClipUnit

	Point    vector.Vector[T] // the last probe
	Gradient vector.Vector[T] // summed over the probes
	term     vector.Vector[T] // one later probe's share
	handover flat.Handover[T]
}

// Count checks the field Probes and applies its default.
func Count(k int) (int, error) {
	if k < 0 {
		return 0, check.BadSetting("Probes", float64(k), "at least 0")
	}
	return cmp.Or(k, 1), nil
}

// Near returns the weights plus radius times the noise of seed, or nothing for the weights themselves.
func (p *Probes[T]) Near(e *evaluate.Evaluator[T], radius float64, seed uint64) vector.Vector[T] {
	if radius == 0 {
		return vector.Vector[T]{}
	}
	p.Point = e.Vector(p.Point)
	e.Perturb(p.Point, radius, seed)
	return p.Point
}

// Accumulate adds the k-th probe's gradient for coefficients c to Gradient, and returns that gradient.
func (p *Probes[T]) Accumulate(e *evaluate.Evaluator[T], k int, c []T) (vector.Vector[T], error) {
	if k == 0 {
		p.Gradient = e.Vector(p.Gradient)
		return p.Gradient, e.Gradient(p.Gradient, c)
	}
	p.term = e.Vector(p.term)
	err := e.Gradient(p.term, c)
	p.Gradient.AddScaled(p.Gradient, 1, p.term)
	return p.term, err
}

// A Descent moves the weights by Rate·(g + Decay·w). g is Scale·Gradient, clipped and normalised if asked.
type Descent struct {
	Rate, Scale, Decay float64
	Clip, RelativeClip float64
	Normalize          bool
	Base               gorgonia.Solver // if set, it applies the clipped g instead
	Shared             bool            // as in [flat.Handover.Step]
}

// Descend ends a step: it commits, and moves the weights. v is the normalizer to go on from.
func (p *Probes[T]) Descend(e *evaluate.Evaluator[T], v scaling.Normalizer, u Descent) error {
	sumSquares := p.Gradient.SumSquares()
	clip, unit, err := p.Unit.Limit(u.Clip, u.RelativeClip, u.Scale*math.Sqrt(sumSquares))
	if err != nil {
		return err
	}
	factor, v, err := v.Factor(u.Scale*u.Scale*sumSquares, e.Dim, clip, u.Normalize && u.Base == nil)
	if err != nil {
		return err
	}
	if factor *= u.Scale; u.Base != nil {
		return p.handOver(e, u, factor)
	}
	if err := check.Update[T](max(u.Rate, 1) * max(factor*math.Sqrt(sumSquares), e.DecayLength(u.Rate, u.Decay), 1)); err != nil {
		return err
	}
	if err := e.Commit(); err != nil {
		return err
	}
	p.Normalizer, p.Unit = v, unit
	step := vector.MomentumStep[T]{Rate: T(u.Rate), Decay: check.Narrow[T](u.Decay), GradScale: check.Narrow[T](factor)}
	for i := range e.Parts {
		e.Parts[i].Data.Momentum(vector.Vector[T]{}, e.Parts[i].Of(p.Gradient), step)
	}
	return nil
}

// handOver ends a step by having the base apply factor times Gradient.
func (p *Probes[T]) handOver(e *evaluate.Evaluator[T], u Descent, factor float64) error {
	p.Gradient.Scale(T(factor), p.Gradient)
	p.Point = e.Vector(p.Point)
	if err := p.handover.Step(u.Base, u.Shared, &e.Weights, p.Point, p.Gradient); err != nil {
		return err
	}
	if err := e.Commit(); err != nil {
		return err
	}
	e.Scatter(p.Point)
	return nil
}

// Fields lists what a checkpoint holds.
func (p *Probes[T]) Fields(c *checkpoint.Codec) {
	p.Normalizer.Fields(c)
	p.Unit.Fields(c)
}
