package solvers

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// lossLevels is what PowerHP remembers to turn a batch's losses into coefficients.
// A penalty common to the batch is left out: it says nothing about a sample.
type lossLevels struct {
	level  scaling.Average // of the batch's mean loss
	first  float64         // level at the end of the first steps
	floor  float64         // the least loss so far, or 0 if that is less
	lowest float64         // the least loss of the last step
	shift  float64         // subtracted from the losses in the last step's exponential
}

func (l *lossLevels) Fields(c *checkpoint.Codec) {
	l.level.Fields(c)
	c.Float(&l.first)
	c.Float(&l.floor)
	c.Float(&l.shift)
	c.Float(&l.lowest)
}

const (
	levelMemory = 0.99
	firstSteps  = 30
	// literalRange bounds the |N·loss| of a batch's best sample within which the
	// exponential is taken as it stands. Its square still fits a float32.
	literalRange = 30
	// negligible is the exponent below which a coefficient is 0, and not a slow subnormal.
	negligible = -70
)

// observe takes in the losses at a step's k-th probe, and their mean.
func (st *powerHPState[T]) observe(l *lossLevels, losses []T, mean float64, k int) {
	penalty := float64(st.Objective.Penalty())
	lowest := float64(least(losses)) - penalty
	if k == 0 || lowest < l.lowest {
		l.lowest = lowest
	}
	if lowest < l.floor {
		l.floor = lowest
	}
	l.level = l.level.With(mean-penalty, levelMemory)
	if st.Steps < firstSteps {
		l.first = l.level.Value()
	}
}

// left is the share of the first loss that remains, from 0 to 1.
func (l *lossLevels) left() float64 {
	now, first := l.level.Value()-l.floor, l.first-l.floor
	switch {
	case now <= 0:
		return 0
	case now >= first:
		return 1
	}
	return now / first
}

// mixPowers sets the coefficients to 1/(1 + N̄·loss), the mean of exp(−N·loss)
// over an exponential distribution of N. N̄ is power over the first losses, or
// over the present ones if they are higher.
func (st *powerHPState[T]) mixPowers(l *lossLevels, losses []T, power float64) {
	st.coefficients = flat.Resize(st.coefficients, len(losses))
	unit, base := max(l.first, l.level.Value())-l.floor, l.floor+float64(st.Objective.Penalty())
	if unit <= 0 || power == 0 {
		st.coefficients = flat.Filled(st.coefficients, len(losses), 1)
		return
	}
	width, coefficients := unit/power, st.coefficients[:len(losses)]
	for j, loss := range losses {
		coefficients[j] = T(width / (width + math.Abs(float64(loss)-base))) // rounding may put a loss just below base
	}
}

// exponentiate sets the coefficients of the k-th probe to exp(−N·(loss − shift)).
// The shift is 0 until that would overflow or vanish, and from then on follows
// the least loss of each step.
func (st *powerHPState[T]) exponentiate(l *lossLevels, losses []T, power float64, k int) {
	st.coefficients = flat.Zeros(st.coefficients, len(losses))
	penalty := float64(st.Objective.Penalty())
	var shift float64
	if st.levels.shift != 0 || power*math.Abs(l.lowest) > literalRange {
		shift = l.lowest
	}
	if k > 0 && shift != l.shift {
		st.grad.Scale(T(math.Exp(power*(shift-l.shift))), st.grad)
	}
	l.shift = shift
	for j, loss := range losses {
		exponent := -power * (float64(loss) - penalty - shift)
		if exponent < negligible {
			exponent = math.Inf(-1)
		}
		st.coefficients[j] = T(exponent)
	}
	vector.Of(st.coefficients).Exp(vector.Of(st.coefficients))
}

// A lossShift is the factor by which a change of shift between two steps multiplies g².
type lossShift float64

// shiftBetween is 0 after a leap of the losses so large that old and new gradients cannot be compared.
func shiftBetween(power float64, from, to *lossLevels) lossShift {
	switch {
	case to.shift == from.shift:
		return 1
	case power*math.Abs(to.lowest-from.lowest) > literalRange:
		return 0
	}
	return lossShift(math.Exp(2 * power * (to.shift - from.shift)))
}

// apply matches a mean of g² to the shift. After a leap it starts again: otherwise the steps would stall, or leap too.
func (s lossShift) apply(n scaling.Normalizer) scaling.Normalizer {
	if n.Sum *= float64(s); s == 0 || !check.Finite(n.Sum) {
		return scaling.Normalizer{}
	}
	return n
}

// least is the minimum of finite numbers.
func least[T vector.Float](x []T) T {
	low := x[0]
	for _, v := range x {
		if v < low {
			low = v
		}
	}
	return low
}
