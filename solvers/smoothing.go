package solvers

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

// smoother is the state common to solvers that descend a gradient taken at
// Gaussian probes around the weights.
type smoother[T vector.Float] struct {
	evaluate.Evaluator[T]
	normalizer scaling.Normalizer
	unit       scaling.ClipUnit

	probe    vector.Vector[T]
	grad     vector.Vector[T] // summed over the probes
	handover flat.Handover[T]
	term     vector.Vector[T] // one later probe's share
}

// probes checks the field of that name and applies its default.
func probes(k int) (int, error) {
	if k < 0 {
		return 0, check.BadSetting("Probes", float64(k), "at least 0")
	}
	return cmp.Or(k, 1), nil
}

// near returns the weights plus radius times the noise of seed, or nothing for the weights themselves.
func (st *smoother[T]) near(radius float64, seed uint64) vector.Vector[T] {
	if radius == 0 {
		return vector.Vector[T]{}
	}
	st.probe = st.Vector(st.probe)
	st.Perturb(st.probe, radius, seed)
	return st.probe
}

// accumulate adds the k-th probe's gradient for coefficients c to grad, and returns that gradient.
func (st *smoother[T]) accumulate(k int, c []T) (vector.Vector[T], error) {
	if k == 0 {
		st.grad = st.Vector(st.grad)
		return st.grad, st.Gradient(st.grad, c)
	}
	st.term = st.Vector(st.term)
	err := st.Gradient(st.term, c)
	st.grad.AddScaled(st.grad, 1, st.term)
	return st.term, err
}

// A descent moves the weights by rate·(g + decay·w). g is scale·grad, clipped and normalised if asked.
type descent struct {
	rate, scale        float64
	clip, relativeClip float64
	decay              float64
	normalize          bool
	base               gorgonia.Solver // if set, it applies the clipped g instead
}

// descend ends a step. v is the normalizer to go on from.
func (st *smoother[T]) descend(v scaling.Normalizer, u descent) error {
	sumSquares := st.grad.SumSquares()
	clip, unit, err := st.unit.Limit(u.clip, u.relativeClip, u.scale*math.Sqrt(sumSquares))
	if err != nil {
		return err
	}
	factor, v, err := v.Factor(u.scale*u.scale*sumSquares, st.Dim, clip, u.normalize && u.base == nil)
	if err != nil {
		return err
	}
	if factor *= u.scale; u.base != nil {
		return st.handOver(u.base, factor)
	}
	if err := check.Update[T](max(u.rate, 1) * max(factor*math.Sqrt(sumSquares), st.DecayLength(u.rate, u.decay), 1)); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.normalizer, st.unit = v, unit
	step := vector.MomentumStep[T]{Rate: T(u.rate), Decay: check.Narrow[T](u.decay), GradScale: check.Narrow[T](factor)}
	for i := range st.Parts {
		st.Parts[i].Data.Momentum(vector.Vector[T]{}, st.Parts[i].Of(st.grad), step)
	}
	return nil
}

// handOver ends a step by having base apply factor times grad.
func (st *smoother[T]) handOver(base gorgonia.Solver, factor float64) error {
	st.grad.Scale(T(factor), st.grad)
	st.probe = st.Vector(st.probe)
	if err := st.handover.Step(base, sharesDevice(base, &st.Weights), &st.Weights, st.probe, st.grad); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.Scatter(st.probe)
	return nil
}

func (st *smoother[T]) Fields(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.normalizer.Fields(c)
	st.unit.Fields(c)
}
