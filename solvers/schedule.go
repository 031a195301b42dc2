package solvers

import (
	"cmp"
	"errors"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/schedule"
)

// A Schedule gives a rate, a power or a radius for each step. step counts the
// solver's successful steps from 0, and steps is the solver's Steps field, so
// the horizon is stated once. A nil Schedule selects the solver's default.
//
// Past the horizon the schedules of this package hold their final value. One
// that needs a horizon and has none gives NaN, which Step reports as an error.
type Schedule func(step, steps int) float64

// Constant is value at every step.
func Constant(value float64) Schedule {
	return func(int, int) float64 { return value }
}

// Linear moves from one value to another by equal differences.
func Linear(from, to float64) Schedule {
	return func(step, steps int) float64 {
		r := schedule.Progress(step, steps)
		return from*(1-r) + to*r
	}
}

// Geometric moves from one positive value to another by equal ratios.
func Geometric(from, to float64) Schedule {
	if from == to {
		return Constant(from)
	}
	logRatio := math.Log(to) - math.Log(from)
	if !check.Finite(logRatio) {
		return Constant(math.NaN())
	}
	return func(step, steps int) float64 { return from * math.Exp(logRatio*schedule.Progress(step, steps)) }
}

// Cosine moves from one value to another along half a cosine wave.
func Cosine(from, to float64) Schedule {
	return func(step, steps int) float64 {
		return to + (from-to)*(1+math.Cos(math.Pi*schedule.Progress(step, steps)))/2
	}
}

// PowerLaw is first/t^exponent at the t-th step, t = 1, 2, … It needs no horizon.
func PowerLaw(first, exponent float64) Schedule {
	return func(step, _ int) float64 { return first * math.Pow(float64(step+1), -exponent) }
}

// WarmUp multiplies the first n values of s by 1/n, 2/n, … 1.
func (s Schedule) WarmUp(n int) Schedule {
	if s == nil || n < 0 {
		return Constant(math.NaN())
	}
	return func(step, steps int) float64 {
		if step >= n {
			return s(step, steps)
		}
		return s(step, steps) * float64(step+1) / float64(n)
	}
}

// CoolDown multiplies s, over the last share of the horizon, by a factor that
// falls geometrically from 1 to final. Both numbers lie in (0, 1].
func (s Schedule) CoolDown(share, final float64) Schedule {
	if s == nil || min(share, final) <= 0 || max(share, final) > 1 {
		return Constant(math.NaN())
	}
	slope := math.Log(final) / share
	return func(step, steps int) float64 {
		into := schedule.Progress(step, steps) - (1 - share)
		if into <= 0 {
			return s(step, steps)
		}
		return s(step, steps) * math.Exp(slope*into)
	}
}

// Until is s for the first share of the horizon, and 0 from then on. share lies in [0, 1].
func (s Schedule) Until(share float64) Schedule {
	if s == nil || !(share >= 0 && share <= 1) {
		return Constant(math.NaN())
	}
	return func(step, steps int) float64 {
		switch r := schedule.Progress(step, steps); {
		case math.IsNaN(r):
			return r
		case r >= share:
			return 0
		}
		return s(step, steps)
	}
}

// Over gives s a horizon of n steps in place of the solver's Steps.
func (s Schedule) Over(n int) Schedule {
	if s == nil {
		return Constant(math.NaN())
	}
	return func(step, _ int) float64 { return s(step, n) }
}

// at evaluates the schedule in the named field, or gives fallback if it is nil.
func (s Schedule) at(field string, step, steps int, fallback float64) (float64, error) {
	return schedule.At(s, field, step, steps, fallback)
}

// weightDecay evaluates a solver's fields WeightDecay and WeightDecaySchedule.
func weightDecay(constant float64, s Schedule, step, steps int) (float64, error) {
	if constant != 0 && s != nil {
		return 0, errors.New("both WeightDecay and WeightDecaySchedule are set; keep one")
	}
	if err := check.NonNegative("WeightDecay", constant); err != nil {
		return 0, err
	}
	return s.at("WeightDecaySchedule", step, steps, constant)
}

// decayOr applies the default of the field WeightDecay, unless a schedule takes its place.
func decayOr(constant float64, s Schedule, fallback float64) float64 {
	if s != nil {
		return constant
	}
	return cmp.Or(constant, fallback)
}
