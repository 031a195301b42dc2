package kernel

import (
	"math"
	"math/big"
	"slices"
	"testing"
)

// errorBounds are those of the package's documentation.
var errorBounds = map[Unary]float64{Exp: 1.5, Log: 1.5, Log2: 2, Log1p: 2, Expm1: 2, Sin: 2, Cos: 2, Tanh: 3, Sigmoid: 3, Softplus: 3}

// Package math is far more exact than float32, so it is the reference for every 4099th value there is.
func TestAccuracyFloat32(t *testing.T) { inEverySet(t, testAccuracyFloat32) }

func testAccuracyFloat32(t *testing.T) {
	stride := 4099
	if isPortable() || testing.Short() {
		stride *= 64
	}
	x := tabulate(1<<30/stride*4, func(i int) float32 { return math.Float32frombits(uint32(i) * uint32(stride)) })
	for op := range errorBounds {
		checkAccuracy(t, op, x, func(x, got float64) (float64, float64) {
			want := unaries[op].scalar(x)
			return want, got - want
		})
	}
}

func TestAccuracyFloat64(t *testing.T) { inEverySet(t, testAccuracyFloat64) }

func testAccuracyFloat64(t *testing.T) {
	if isPortable() {
		t.Skip("the portable functions are those of package math")
	}
	r := newRand()
	x := tabulate(trials(2000), func(i int) float64 {
		u := 2*r.Float64() - 1
		return []float64{u, 3 * u, 40 * u, 745 * u, 1 + u/1000, math.Ldexp(u, r.IntN(2098)-1074), math.Ldexp(u, -r.IntN(60))}[i%7]
	})
	x = append(x, 709.78, 709.5, -708.5, -745, 5e-324, 1e-310, math.Pi, math.Pi/2, 29*math.Pi, 65535.5, 20001*math.Pi, math.MaxFloat64)
	for op := range errorBounds {
		checkAccuracy(t, op, x, func(x, got float64) (float64, float64) {
			// Beyond these the result is a limit, or comes from package math.
			limit := map[Unary]float64{Log: math.Inf(1), Log2: math.Inf(1), Log1p: math.Inf(1), Sin: largestAngle, Cos: largestAngle}[op]
			if want := unaries[op].scalar(x); x == 0 || math.IsNaN(want) || math.IsNaN(got) || math.Abs(x) > max(limit, 750) {
				return want, got - want
			}
			exact := exactly(op, number(x))
			want, _ := exact.Float64()
			difference, _ := exact.Sub(number(got), exact).Float64()
			return want, difference
		})
	}
}

func checkAccuracy[T Float](t *testing.T, op Unary, x []T, compare func(x, got float64) (want, difference float64)) {
	y, worst := make([]T, len(x)), 0.0
	UnaryFunc[T](op)(y, x)
	eps, least := epsilon[T](), smallest[T]()
	for i, got := range y {
		want, difference := compare(float64(x[i]), float64(got))
		if math.IsNaN(want) && got != got || math.IsInf(float64(got), 0) && got == T(want) {
			continue
		}
		_, exponent := math.Frexp(want)
		ulp := least
		if want != 0 {
			ulp = max(math.Ldexp(eps, exponent-1), least)
		}
		if worst = max(worst, math.Abs(difference)/ulp); !(worst <= errorBounds[op]) {
			t.Errorf("%v(%v) = %v, want %v: off by %.2f ulp", op, x[i], got, want, worst)
			return
		}
	}
	t.Logf("%v: %.2f ulp", op, worst)
}

func TestSpecialValues(t *testing.T) {
	everySet(t, testSpecialValues[float32], testSpecialValues[float64])
}

func testSpecialValues[T Float](t *testing.T) {
	for op := range Softplus + 1 {
		for i, v := range slices.Repeat([]float64{0, 1, 1e30, math.Inf(1), math.NaN()}, 2) {
			x := slices.Repeat([]T{T(v), T(-v)}, 1+i%2*35) // short and long rows have routines of their own
			got, want := make([]T, len(x)), make([]T, len(x))
			UnaryFunc[T](op)(got, x)
			unaryGo[T](op)(want, x)
			agree(t, got, want, 2, op, x)
			for i := range x {
				if want[i] == 0 && (got[i] != 0 || 1/got[i] != 1/want[i]) {
					t.Errorf("%v(%v) = %v, want %v", op, x[i], got[i], want[i])
				}
			}
		}
	}
}

func number(x float64) *big.Float { return new(big.Float).SetPrec(160).SetFloat64(x) }

func plus(x *big.Float, y float64) *big.Float { return number(0).Add(x, number(y)) }

func quotient(x, y *big.Float) *big.Float { return number(0).Quo(x, y) }

// exactly computes a function to well over 100 bits.
func exactly(op Unary, x *big.Float) *big.Float {
	switch op {
	case Exp:
		if x.Sign() < 0 {
			return quotient(number(1), exactly(Exp, number(0).Neg(x)))
		}
		return plus(exactly(Expm1, x), 1)
	case Expm1: // halve, sum the series, then double with e(2x) = e(x) * (e(x) + 2)
		halvings := max(0, x.MantExp(nil)+16)
		small, e := number(0).SetMantExp(x, -halvings), number(0)
		for n := 9.0; n > 0; n-- {
			e = quotient(e.Mul(plus(e, 1), small), number(n))
		}
		for range halvings {
			e.Mul(e, plus(e, 2))
		}
		return e
	case Log: // one step of Newton's method from 50 bits
		mantissa := number(0)
		exponent := x.MantExp(mantissa)
		m, _ := mantissa.Float64()
		y := math.Log(m) + float64(exponent)*math.Ln2
		return plus(plus(quotient(x, exactly(Exp, number(y))), -1), y)
	case Log2:
		return quotient(exactly(Log, x), exactly(Log, number(2)))
	case Log1p:
		if x.MantExp(nil) < -35 {
			return number(0).Mul(x, plus(quotient(x, number(-2)), 1))
		}
		return exactly(Log, plus(x, 1))
	case Sin, Cos: // halve, then double the angle back
		halvings := max(0, x.MantExp(nil)+70)
		sin := number(0).SetMantExp(x, -halvings)
		cos := plus(quotient(number(0).Mul(sin, sin), number(-2)), 1)
		for range halvings {
			sinCos, sinSin := number(0).Mul(sin, cos), number(0).Mul(sin, sin)
			sin, cos = sinCos.Add(sinCos, sinCos), plus(quotient(sinSin, number(-0.5)), 1)
		}
		return map[Unary]*big.Float{Sin: sin, Cos: cos}[op]
	case Tanh:
		e := exactly(Expm1, number(0).Add(x, x))
		return quotient(e, plus(e, 2))
	case Sigmoid:
		e := exactly(Exp, x)
		return quotient(e, plus(e, 1))
	default:
		return exactly(Log1p, exactly(Exp, x))
	}
}
