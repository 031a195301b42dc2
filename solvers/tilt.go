package solvers

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// tilt is what PowerHP remembers to turn a batch's losses into coefficients.
// A penalty common to the batch is left out: it says nothing about a sample.
type tilt struct {
	level  average // of the batch's mean loss
	first  float64 // level at the end of the first steps
	floor  float64 // the least loss so far, or 0 if that is less
	lowest float64 // the least loss of the last step
	shift  float64 // subtracted from the losses in the last step's exponential
}

func (t *tilt) fields(c *codec) {
	t.level.fields(c)
	c.float(&t.first)
	c.float(&t.floor)
	c.float(&t.shift)
	c.float(&t.lowest)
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

// observe takes in the mean and the least loss at a step's k-th probe.
func (t *tilt) observe(mean, lowest float64, step, k int) {
	if k == 0 || lowest < t.lowest {
		t.lowest = lowest
	}
	if lowest < t.floor {
		t.floor = lowest
	}
	t.level = t.level.with(mean, levelMemory)
	if step < firstSteps {
		t.first = t.level.value()
	}
}

// left is the share of the first loss that remains, from 0 to 1.
func (t *tilt) left() float64 {
	now, first := t.level.value()-t.floor, t.first-t.floor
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
func (st *powerHPState[T]) mixPowers(t *tilt, losses []T, penalty, power float64) {
	width, base := (max(t.first, t.level.value())-t.floor)/power, t.floor+penalty
	if width <= 0 {
		kernel.Fill(st.coefficients, 1)
		return
	}
	coefficients := st.coefficients[:len(losses)]
	for j, loss := range losses {
		coefficients[j] = T(width / (width + math.Abs(float64(loss)-base))) // rounding may put a loss just below base
	}
}

// exponentiate sets the coefficients of the k-th probe to exp(−N·(loss − shift)).
// The shift is 0 until that would overflow or vanish, and from then on follows
// the least loss of each step.
func (st *powerHPState[T]) exponentiate(t *tilt, losses []T, penalty, power float64, k int) {
	var shift float64
	if st.tilt.shift != 0 || power*math.Abs(t.lowest) > literalRange {
		shift = t.lowest
	}
	if k > 0 && shift != t.shift {
		kernel.Scale(st.grad, T(math.Exp(power*(shift-t.shift))), st.grad)
	}
	t.shift = shift
	for j, loss := range losses {
		exponent := -power * (float64(loss) - penalty - shift)
		if exponent < negligible {
			exponent = math.Inf(-1)
		}
		st.coefficients[j] = T(exponent)
	}
	st.exp(st.coefficients, st.coefficients)
}

// shifted matches v to the change of shift between two steps. After a leap of the
// losses so large that old and new gradients cannot be compared, v starts again:
// otherwise the steps would stall, or leap too.
func (n normalizer) shifted(power float64, from, to *tilt) normalizer {
	if to.shift == from.shift {
		return n
	}
	n.sum *= math.Exp(2 * power * (to.shift - from.shift))
	if power*math.Abs(to.lowest-from.lowest) > literalRange || !finite(n.sum) {
		return normalizer{}
	}
	return n
}

// least is the minimum of finite numbers.
func least[T kernel.Float](x []T) T {
	low := x[0]
	for _, v := range x {
		if v < low {
			low = v
		}
	}
	return low
}
