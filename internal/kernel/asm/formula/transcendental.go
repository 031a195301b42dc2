package formula

import (
	"math"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// ln2 splits ln 2 into a short part, whose product with any exponent is exact, and the rest.
func (t Math[V]) ln2() (high, low float64) {
	const single, double = 0x1.62e4p-1, 0x1.62e42feep-1
	return table.Pick(t.Float, single, double), table.Pick(t.Float, math.Ln2-single, math.Ln2-double)
}

// polynomial is the sum of coefficient(i) * x^i for i below terms.
func (t Math[V]) polynomial(x V, terms int, coefficient func(i int) float64) V {
	sum := t.Constant(coefficient(terms - 1))
	for i := terms - 2; i >= 0; i-- {
		sum = t.Horner(sum, x, t.Constant(coefficient(i)))
	}
	return sum
}

// rounder, when added, rounds to an integer and leaves it, biased, in the low bits.
func (t Math[V]) rounder() V { return t.Constant(math.Ldexp(1.5, t.Mantissa) + float64(t.Bias)) }

// reduce returns q and n with exp(x) = (1+q) * 2^n, and n plus the rounder. It may destroy x.
func (t Math[V]) reduce(x V) (q, n, whole V) {
	whole = t.FMA(t.Constant(math.Log2E), x, t.rounder())
	n = t.Sub(whole, t.rounder())
	high, low := t.ln2()
	r := t.AddProduct(t.AddProduct(x, n, t.Constant(-high)), n, t.Constant(-low))
	series := t.polynomial(r, table.Pick(t.Float, 6, 12), func(i int) float64 { return 1 / math.Gamma(float64(i+3)) })
	return t.FMA(series, t.Mul(r, r), r), n, whole
}

// expParts returns q and two powers of two with exp(x) = (1+q) * s1 * s2. One power alone could not reach
// subnormal results or the largest finite ones.
func (t Math[V]) expParts(x V) (q, s1, s2 V) {
	limit := table.Pick(t.Float, 104., 746.) // beyond which exp is zero or infinite
	q, n, whole := t.reduce(t.Min(t.Constant(limit), t.Max(t.Constant(-limit), x)))
	half := t.FMA(t.Constant(0.5), n, t.rounder())
	s2 = t.AddInt(t.ShiftLeft(t.SubInt(whole, half), t.Mantissa), t.Constant(1))
	// A product that underflows takes Intel's cores a hundred cycles, and a masked softmax is full of them.
	return q, t.ShiftLeft(half, t.Mantissa), t.And(s2, t.Compare(x, NotLess, t.Constant(-limit)))
}

func (t Math[V]) exp(x V) V {
	q, s1, s2 := t.expParts(x)
	return t.Mul(t.FMA(q, s1, s1), s2)
}

// lessOne is (1+q) * s - 1.
func (t Math[V]) lessOne(q, s V) V { return t.FMA(q, s, t.Sub(s, t.Constant(1))) }

func (t Math[V]) withSignOf(x, y V) V { return t.Or(y, t.And(x, t.signBit())) }

func (t Math[V]) expm1(x V) V {
	q, s1, s2 := t.expParts(x)
	large := t.Compare(x, Greater, t.Constant(40))
	return t.withSignOf(x, t.Choose(large, t.Mul(t.FMA(q, s1, s1), s2), t.lessOne(q, t.Mul(s1, s2))))
}

func (t Math[V]) tanh(x V) V {
	a := t.Min(t.Constant(20), t.abs(x))
	q, _, whole := t.reduce(t.Add(a, a))
	e := t.lessOne(q, t.ShiftLeft(whole, t.Mantissa))
	return t.withSignOf(x, t.Div(e, t.Add(e, t.Constant(2))))
}

func (t Math[V]) sigmoid(x V) V {
	e, one := t.exp(t.Or(x, t.signBit())), t.Constant(1)
	return t.Div(t.ChooseBySign(x, e, one), t.Add(e, one))
}

func (t Math[V]) softplus(x V) V {
	return t.Add(t.log1p(t.exp(t.Or(x, t.signBit()))), t.Max(x, t.Constant(0)))
}

// logParts returns k and ln(m), where x = 2^k * m and m is within a factor √2 of 1.
func (t Math[V]) logParts(x V) (k, logM V) {
	subnormal, scale := t.Compare(x, Less, t.smallestNormal()), math.Ldexp(1, t.Mantissa)
	x = t.Choose(subnormal, t.Mul(x, t.Constant(scale)), x)
	sqrtHalf := t.Bits(math.Sqrt2 / 2)
	shifted := t.AddInt(x, t.Pattern(t.Bits(1)-sqrtHalf))
	k = t.Sub(t.Or(t.ShiftRight(shifted, t.Mantissa), t.Constant(scale)), t.Constant(scale+float64(t.Bias)))
	k = t.Sub(k, t.And(subnormal, t.Constant(float64(t.Mantissa))))
	f := t.Sub(t.AddInt(t.And(shifted, t.Pattern(1<<t.Mantissa-1)), t.Pattern(sqrtHalf)), t.Constant(1))
	// With s = f/(2+f), ln(1+f) = 2 atanh(s) = f + s*(2s²/3 + 2s⁴/5 + ... - f).
	s := t.Div(f, t.Add(f, t.Constant(2)))
	square := t.Mul(s, s)
	series := t.polynomial(square, table.Pick(t.Float, 4, 10), func(i int) float64 { return 2 / float64(2*i+3) })
	return k, t.FMA(t.FMA(series, square, t.Xor(f, t.signBit())), s, f)
}

// logLimits replaces y, a logarithm of x, where x is not positive and finite.
func (t Math[V]) logLimits(x, y V) V {
	y = t.Choose(t.Compare(x, NotLess, t.Constant(math.Inf(1))), x, y)
	y = t.Choose(t.Compare(x, Equal, t.Constant(0)), t.Constant(math.Inf(-1)), y)
	return t.Or(y, t.Compare(x, Less, t.Constant(0)))
}

// addOctaves is y + k ln 2, and may destroy y.
func (t Math[V]) addOctaves(k, y V) V {
	high, low := t.ln2()
	return t.AddProduct(t.AddProduct(y, k, t.Constant(low)), k, t.Constant(high))
}

func (t Math[V]) log(x V) V { return t.logLimits(x, t.addOctaves(t.logParts(x))) }

func (t Math[V]) log2(x V) V {
	k, logM := t.logParts(x)
	return t.logLimits(x, t.AddProduct(k, logM, t.Constant(math.Log2E)))
}

func (t Math[V]) log1p(x V) V {
	u := t.Add(x, t.Constant(1))
	lost := t.Div(t.Sub(x, t.Sub(u, t.Constant(1))), u) // what rounding 1+x took from the logarithm
	k, logM := t.logParts(u)
	return t.withSignOf(x, t.logLimits(u, t.addOctaves(k, t.Add(logM, lost))))
}

func (t Math[V]) sin(x V) V { return t.Xor(t.sine(t.abs(x), 0), t.And(x, t.signBit())) }

func (t Math[V]) cos(x V) V { return t.sine(t.abs(x), 1) }

// sine is sin(x + quarters*π/2), for x from 0 to the limit that package kernel checks. It may destroy x.
func (t Math[V]) sine(x V, quarters float64) V {
	const single1, single2 = 0x1.921fb6p0, -0x1.777a5cp-25
	const double1, double2 = 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54
	rounder := t.Constant(math.Ldexp(1.5, t.Mantissa) + quarters)
	quadrant := t.FMA(t.Constant(2/math.Pi), x, rounder)
	n, r := t.Sub(quadrant, rounder), x
	for _, part := range table.Pick(t.Float,
		[]float64{single1, single2, math.Pi/2 - single1 - single2},
		[]float64{double1, double2, math.Pi/2 - double1 - double2}) {
		r = t.AddProduct(r, n, t.Constant(-part))
	}
	square := t.Mul(r, r)
	taylor := func(terms, power int) V {
		return t.polynomial(square, terms, func(i int) float64 { return float64(2*(i%2)-1) / math.Gamma(float64(2*i+power+1)) })
	}
	sin, cos := t.FMA(taylor(table.Pick(t.Float, 4, 8), 3), t.Mul(square, r), r), t.FMA(taylor(table.Pick(t.Float, 5, 8), 2), square, t.Constant(1))
	odd, negative := t.ShiftLeft(quadrant, 8*t.Size-1), t.ShiftLeft(quadrant, 8*t.Size-2)
	return t.Xor(t.ChooseBySign(odd, cos, sin), t.And(negative, t.signBit()))
}
