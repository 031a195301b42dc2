package homotopy

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// Levels is what PowerHP remembers to turn a batch's losses into coefficients.
// A penalty common to the batch is left out: it says nothing about a sample.
type Levels struct {
	level  scaling.Average // of the batch's mean loss
	first  float64         // level at the end of the first steps
	floor  float64         // the least loss so far, or 0 if that is less
	lowest float64         // the least loss of the last step
	shift  float64         // subtracted from the losses in the last step's exponential
}

// Fields lists what a checkpoint holds.
func (l *Levels) Fields(c *checkpoint.Codec) {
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

// Observe takes in a step's k-th probe: its least loss and its mean loss, both without the penalty.
func (l *Levels) Observe(lowest, mean float64, step, k int) {
	if k == 0 || lowest < l.lowest {
		l.lowest = lowest
	}
	if lowest < l.floor {
		l.floor = lowest
	}
	l.level = l.level.With(mean, levelMemory)
	if step < firstSteps {
		l.first = l.level.Value()
	}
}

// Left is the share of the first loss that remains, from 0 to 1.
func (l *Levels) Left() float64 {
	now, first := l.level.Value()-l.floor, l.first-l.floor
	switch {
	case now <= 0:
		return 0
	case now >= first:
		return 1
	}
	return now / first
}

// MixPowers sets the coefficients c to 1/(1 + N̄·loss), the mean of exp(−N·loss)
// over an exponential distribution of N. N̄ is power over the first losses, or
// over the present ones if they are higher.
func MixPowers[T vector.Float](c, losses []T, l *Levels, penalty, power float64) {
	unit, base := max(l.first, l.level.Value())-l.floor, l.floor+penalty
	if unit <= 0 || power == 0 {
		flat.Filled(c, len(losses), 1)
		return
	}
	width, c := unit/power, c[:len(losses)]
	for j, loss := range losses {
		c[j] = T(width / (width + math.Abs(float64(loss)-base))) // rounding may put a loss just below base
	}
}

// Exponentiate sets the coefficients c to exp(−N·(loss − shift)). The shift is 0 until that would
// overflow or vanish, and from then on follows the least loss of each step. before is l as the last step
// left it. The result is the factor by which this changes the coefficients of the step's earlier probes.
func Exponentiate[T vector.Float](c, losses []T, l, before *Levels, penalty, power float64) (factor float64) {
	var shift float64
	if before.shift != 0 || power*math.Abs(l.lowest) > literalRange {
		shift = l.lowest
	}
	factor, l.shift = math.Exp(power*(shift-l.shift)), shift
	for j, loss := range losses {
		exponent := -power * (float64(loss) - penalty - shift)
		if exponent < negligible {
			exponent = math.Inf(-1)
		}
		c[j] = T(exponent)
	}
	vector.Of(c).Exp(vector.Of(c))
	return factor
}

// A Shift is the factor by which a change of shift between two steps multiplies g².
type Shift float64

// ShiftBetween is 0 after a leap of the losses so large that old and new gradients cannot be compared.
func ShiftBetween(power float64, from, to *Levels) Shift {
	switch {
	case to.shift == from.shift:
		return 1
	case power*math.Abs(to.lowest-from.lowest) > literalRange:
		return 0
	}
	return Shift(math.Exp(2 * power * (to.shift - from.shift)))
}

// Apply matches a mean of g² to the shift. After a leap it starts again: otherwise the steps would stall, or leap too.
func (s Shift) Apply(n scaling.Normalizer) scaling.Normalizer {
	if n.Sum *= float64(s); s == 0 || !check.Finite(n.Sum) {
		return scaling.Normalizer{}
	}
	return n
}

// Least is the minimum of finite numbers.
func Least[T vector.Float](x []T) T {
	low := x[0]
	for _, v := range x {
		if v < low {
			low = v
		}
	}
	return low
}
