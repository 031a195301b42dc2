package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
)

// ln2 splits ln 2 into a short part, whose product with any exponent is exact, and the rest.
func (t element) ln2() (high, low float64) {
	const single, double = 0x1.62e4p-1, 0x1.62e42feep-1
	return pick(t, single, double), pick(t, math.Ln2-single, math.Ln2-double)
}

// polynomial is the sum of coefficient(i) * x^i for i below terms.
func (t element) polynomial(x vec, terms int, coefficient func(i int) float64) vec {
	sum := load(t.constant(coefficient(terms - 1)))
	for i := terms - 2; i >= 0; i-- {
		pick(t, VFMADD213PS, VFMADD213PD)(t.constant(coefficient(i)), x, sum)
	}
	return sum
}

// expParts returns q and two powers of two with exp(x) = (1+q) * s1 * s2. One power alone could not reach
// subnormal results or the largest finite ones.
func (t element) expParts(x vec) (q, s1, s2 vec) {
	limit := pick(t, 110., 750.)
	x = t.min(load(t.constant(limit)), t.max(load(t.constant(-limit)), x))
	// Adding this rounds to an integer and leaves it, biased, in the low bits.
	rounder := t.constant(math.Ldexp(1.5, t.mantissa) + float64(t.bias))
	whole := t.fma(t.constant(math.Log2E), x, rounder)
	n := t.sub(whole, rounder)
	high, low := t.ln2()
	r := load(x)
	t.accumulate(r, n, t.constant(-high))
	t.accumulate(r, n, t.constant(-low))
	series := t.polynomial(r, pick(t, 6, 12), func(i int) float64 { return 1 / math.Gamma(float64(i+3)) })
	half := t.fma(t.constant(0.5), n, rounder)
	return t.fma(series, t.mul(r, r), r), t.shiftLeft(half, t.mantissa),
		t.addInt(t.shiftLeft(t.subInt(whole, half), t.mantissa), t.constant(1))
}

func (t element) exp(x vec) vec {
	q, s1, s2 := t.expParts(x)
	return t.mul(t.fma(q, s1, s1), s2)
}

// lessOne is exp(x) - 1 from the parts of exp(x), provided s1*s2 is finite.
func (t element) lessOne(q, s1, s2 vec) vec {
	s := t.mul(s1, s2)
	return t.fma(q, s, t.sub(s, t.constant(1)))
}

func (t element) withSignOf(x, y vec) vec { return or(y, and(x, t.signBit())) }

func (t element) expm1(x vec) vec {
	q, s1, s2 := t.expParts(x)
	large := t.compare(x, greater, t.constant(40))
	return t.withSignOf(x, t.choose(large, t.mul(t.fma(q, s1, s1), s2), t.lessOne(q, s1, s2)))
}

func (t element) tanh(x vec) vec {
	a := t.min(load(t.constant(20)), t.abs(x))
	e := t.lessOne(t.expParts(t.add(a, a)))
	return t.withSignOf(x, t.div(e, t.add(e, t.constant(2))))
}

func (t element) sigmoid(x vec) vec {
	e, one := t.exp(or(x, t.signBit())), load(t.constant(1))
	return t.div(t.choose(x, e, one), t.add(e, one))
}

func (t element) softplus(x vec) vec {
	return t.add(t.log1p(t.exp(or(x, t.signBit()))), t.max(x, t.constant(0)))
}

// logParts returns k and ln(m), where x = 2^k * m and m is within a factor √2 of 1.
func (t element) logParts(x vec) (k, logM vec) {
	subnormal, scale := t.compare(x, less, t.smallestNormal()), math.Ldexp(1, t.mantissa)
	x = t.choose(subnormal, t.mul(x, t.constant(scale)), x)
	sqrtHalf := t.bits(math.Sqrt2 / 2)
	shifted := t.addInt(x, t.pattern(t.bits(1)-sqrtHalf))
	k = t.sub(or(t.shiftRight(shifted, t.mantissa), t.constant(scale)), t.constant(scale+float64(t.bias)))
	k = t.sub(k, and(subnormal, t.constant(float64(t.mantissa))))
	f := t.sub(t.addInt(and(shifted, t.pattern(1<<t.mantissa-1)), t.pattern(sqrtHalf)), t.constant(1))
	// With s = f/(2+f), ln(1+f) = 2 atanh(s) = f + s*(2s²/3 + 2s⁴/5 + ... - f).
	s := t.div(f, t.add(f, t.constant(2)))
	square := t.mul(s, s)
	series := t.polynomial(square, pick(t, 4, 10), func(i int) float64 { return 2 / float64(2*i+3) })
	return k, t.fma(t.fma(series, square, xor(f, t.signBit())), s, f)
}

// logLimits replaces y, a logarithm of x, where x is not positive and finite.
func (t element) logLimits(x, y vec) vec {
	y = t.choose(t.compare(x, notLess, t.constant(math.Inf(1))), x, y)
	y = t.choose(t.compare(x, equal, t.constant(0)), t.constant(math.Inf(-1)), y)
	return or(y, t.compare(x, less, t.constant(0)))
}

// addOctaves is y + k ln 2, computed in y.
func (t element) addOctaves(k, y vec) vec {
	high, low := t.ln2()
	t.accumulate(y, k, t.constant(low))
	t.accumulate(y, k, t.constant(high))
	return y
}

func (t element) log(x vec) vec { return t.logLimits(x, t.addOctaves(t.logParts(x))) }

func (t element) log2(x vec) vec {
	k, logM := t.logParts(x)
	t.accumulate(k, logM, t.constant(math.Log2E))
	return t.logLimits(x, k)
}

func (t element) log1p(x vec) vec {
	u := t.add(x, t.constant(1))
	lost := t.div(t.sub(x, t.sub(u, t.constant(1))), u) // what rounding 1+x took from the logarithm
	k, logM := t.logParts(u)
	return t.withSignOf(x, t.logLimits(u, t.addOctaves(k, t.add(logM, lost))))
}

func (t element) sin(x vec) vec { return xor(t.sine(t.abs(x), 0), and(x, t.signBit())) }

func (t element) cos(x vec) vec { return t.sine(t.abs(x), 1) }

// sine is sin(x + quarters*π/2), for x from 0 to the limit that package kernel checks.
func (t element) sine(x vec, quarters float64) vec {
	const single1, single2 = 0x1.921fb6p0, -0x1.777a5cp-25
	const double1, double2 = 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54
	rounder := t.constant(math.Ldexp(1.5, t.mantissa) + quarters)
	quadrant := t.fma(t.constant(2/math.Pi), x, rounder)
	n, r := t.sub(quadrant, rounder), load(x)
	for _, part := range pick(t,
		[]float64{single1, single2, math.Pi/2 - single1 - single2},
		[]float64{double1, double2, math.Pi/2 - double1 - double2}) {
		t.accumulate(r, n, t.constant(-part))
	}
	square := t.mul(r, r)
	taylor := func(terms, power int) vec {
		return t.polynomial(square, terms, func(i int) float64 { return float64(2*(i%2)-1) / math.Gamma(float64(2*i+power+1)) })
	}
	sin, cos := t.fma(taylor(pick(t, 4, 8), 3), t.mul(square, r), r), t.fma(taylor(pick(t, 5, 8), 2), square, t.constant(1))
	odd, negative := t.shiftLeft(quadrant, 8*t.size-1), t.shiftLeft(quadrant, 8*t.size-2)
	return xor(t.choose(odd, cos, sin), and(negative, t.signBit()))
}
