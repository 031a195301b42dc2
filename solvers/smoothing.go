package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// smoother is the state common to solvers that descend a gradient taken at
// Gaussian probes around the weights.
type smoother[T kernel.Float] struct {
	evaluator[T]
	normalizer normalizer
	unit       clipUnit
	velocity   []T

	probe []T
	grad  []T // summed over the probes
	term  []T // one later probe's share
}

// probes checks the field of that name and applies its default.
func probes(k int) (int, error) {
	if k < 0 {
		return 0, badSetting("Probes", float64(k), "at least 0")
	}
	return cmp.Or(k, 1), nil
}

// lossesNear evaluates the batch at the weights plus radius times the noise of seed.
func (st *smoother[T]) lossesNear(radius float64, seed uint64) ([]T, float64, error) {
	if radius == 0 {
		return st.losses(nil)
	}
	st.probe = st.vector(st.probe)
	st.perturb(st.probe, radius, seed)
	return st.losses(st.probe)
}

// accumulate adds the k-th probe's gradient for coefficients c to grad, and returns that gradient.
func (st *smoother[T]) accumulate(k int, c []T) ([]T, error) {
	if k == 0 {
		st.grad = st.vector(st.grad)
		return st.grad, st.gradient(st.grad, c)
	}
	st.term = st.vector(st.term)
	err := st.gradient(st.term, c)
	kernel.AddScaled(st.grad, st.grad, 1, st.term)
	return st.term, err
}

// A descent moves the weights by rate·(g + decay·w), averaged over steps with the
// factor momentum. g is scale·grad, clipped and normalised if asked.
type descent struct {
	rate, scale        float64
	clip, relativeClip float64
	decay, momentum    float64
	normalize          bool
	memory             float64 // of v; 0 for the usual
}

// descend ends a step. v is the normalizer to go on from.
func (st *smoother[T]) descend(v normalizer, u descent) error {
	sumSquares := kernel.SumSquares(st.grad)
	clip, unit, err := st.unit.limit(u.clip, u.relativeClip, u.scale*math.Sqrt(sumSquares))
	if err != nil {
		return err
	}
	factor, v, err := v.factorOver(cmp.Or(u.memory, normalizerMemory), u.scale*u.scale*sumSquares, st.dim, clip, u.normalize)
	if err != nil {
		return err
	}
	factor *= u.scale
	if err := checkUpdate[T](max(u.rate, 1) * max(factor*math.Sqrt(sumSquares), st.decayLength(u.rate, u.decay), 1)); err != nil {
		return err
	}
	if err := st.commit(); err != nil {
		return err
	}
	st.normalizer, st.unit = v, unit
	fresh := 1 - u.momentum
	st.applyMomentum(&st.velocity, func(i int) []T { return st.parts[i].of(st.grad) }, kernel.MomentumStep[T]{
		Rate: T(u.rate), Momentum: T(u.momentum), Decay: narrow[T](fresh * u.decay), GradScale: narrow[T](fresh * factor),
	})
	return nil
}

func (st *smoother[T]) fields(c *codec) {
	st.evaluator.fields(c)
	st.normalizer.fields(c)
	flat(c, &st.velocity)
	st.unit.fields(c)
}
