package kernel

import (
	"math"
	"slices"
	"testing"
)

// lengths go on past 70, as AVX-512 leaves short rows to AVX2.
var lengths = func() (all []int) {
	for n := range 71 {
		all = append(all, n)
	}
	return append(all, 79, 80, 81, 200)
}()

func TestUnary(t *testing.T) { everySet(t, testUnary[float32], testUnary[float64]) }

func testUnary[T Float](t *testing.T) {
	r := newRand()
	for op := range Softplus + 1 {
		for _, n := range lengths {
			x, want := normals[T](r, n), make([]T, n)
			unaryGo[T](op)(want, x)
			check(t, r, func(dst []T) { UnaryFunc[T](op)(dst, x) }, want, 4, op)
			UnaryFunc[T](op)(x, x)
			agree(t, x, want, 4, op, "in place")
		}
	}
}

func TestUnaryKnownValues(t *testing.T) { inEverySet(t, testUnaryKnownValues) }

func testUnaryKnownValues(t *testing.T) {
	for op, want := range map[Unary]float64{ // at 0.5
		Neg: -0.5, Abs: 0.5, Sign: 1, Ceil: 1, Floor: 0, Sin: 0.479425538604203, Cos: 0.8775825618903728,
		Exp: 1.6487212707001282, Log: -math.Ln2, Log2: -1, Square: 0.25, Sqrt: math.Sqrt2 / 2, Inverse: 2,
		InverseSqrt: math.Sqrt2, Cube: 0.125, Tanh: 0.46211715726000974, Sigmoid: 0.6224593312018546,
		Log1p: 0.4054651081081644, Expm1: 0.6487212707001282, Softplus: 0.9740769841801067,
	} {
		check(t, newRand(), func(dst []float64) { UnaryFunc[float64](op)(dst, []float64{0.5}) }, []float64{want}, 2, op)
	}
}

func TestBinary(t *testing.T) { everySet(t, testBinary[float32], testBinary[float64]) }

func testBinary[T Float](t *testing.T) {
	r := newRand()
	bit := map[bool]T{true: 1}
	operand := func(n int) []T {
		x, special := normals[T](r, n), []float64{0, math.Copysign(0, -1), 1, 2, math.NaN(), math.Inf(1)}
		for range n / 2 {
			x[r.IntN(n)] = T(special[r.IntN(len(special))])
		}
		return x
	}
	for op, f := range []func(x, y T) T{
		Add: func(x, y T) T { return x + y }, Sub: func(x, y T) T { return x - y },
		Mul: func(x, y T) T { return x * y }, Div: func(x, y T) T { return x / y },
		Pow:  func(x, y T) T { return T(math.Pow(float64(x), float64(y))) },
		Less: func(x, y T) T { return bit[x < y] }, LessEq: func(x, y T) T { return bit[x <= y] },
		Greater: func(x, y T) T { return bit[x > y] }, GreaterEq: func(x, y T) T { return bit[x >= y] },
		Equal: func(x, y T) T { return bit[x == y] }, NotEqual: func(x, y T) T { return bit[x != y] },
		Gate: func(x, y T) T { return x * bit[y >= 0] },
	} {
		for steps := range 4 {
			xStep, yStep := steps/2, steps%2
			kernel := BinaryFunc[T](Binary(op), xStep, yStep)
			for _, cols := range lengths {
				rows, xRow, yRow := 1+r.IntN(3), cols, r.IntN(cols+3)
				x, y := operand(rows*xRow+1), operand(rows*yRow+cols+1)
				want := tabulate(rows*cols, func(i int) T { return f(x[i/cols*xRow+i%cols*xStep], y[i/cols*yRow+i%cols*yStep]) })
				check(t, r, func(dst []T) { kernel(dst, x, y, rows, cols, xRow, yRow) }, want, 0, Binary(op), steps)
				if xStep == 1 {
					kernel(x, x, y, rows, cols, xRow, yRow)
					agree(t, x[:rows*cols], want, 0, Binary(op), steps, "in place")
				}
			}
		}
	}
}

func TestCombinations(t *testing.T) {
	everySet(t, testCombinations[float32], testCombinations[float64])
}

func testCombinations[T Float](t *testing.T) {
	r := newRand()
	for n := range 71 {
		x, y := normals[T](r, n), normals[T](r, n)
		check(t, r, func(dst []T) { Fill(dst, 3) }, slices.Repeat([]T{3}, n), 0, "Fill")
		check(t, r, func(dst []T) { Scale(dst, 0.3, x) }, tabulate(n, func(i int) T { return 0.3 * x[i] }), 0, "Scale")
		check(t, r, func(dst []T) { Mix(dst, 0.3, x, -0.7, y) }, tabulate(n, func(i int) T { return 0.3*x[i] - 0.7*y[i] }), 2, "Mix")
		want := tabulate(n, func(i int) T { return x[i] + 0.3*y[i] })
		check(t, r, func(dst []T) { AddScaled(dst, x, 0.3, y) }, want, 2, "AddScaled")
		AddScaled(x, x, 0.3, y)
		agree(t, x, want, 2, "AddScaled in place")
	}
}

func TestUpdates(t *testing.T) { everySet(t, testUpdates[float32], testUpdates[float64]) }

func testUpdates[T Float](t *testing.T) {
	r := newRand()
	for n := range 71 {
		w, m, g := normals[T](r, n), normals[T](r, n), normals[T](r, n)
		v := tabulate(n, func(int) T { return T(0.1 + r.Float64()) })
		grad := func(i int) T { return 0.5*g[i] + 0.01*w[i] }
		// run applies an update to guarded copies of w, m and v.
		run := func(name string, update func(w, m, v []T), want ...func(i int) T) {
			for which, f := range want {
				check(t, r, func(dst []T) {
					state := [][]T{slices.Clone(w), slices.Clone(m), slices.Clone(v)}
					copy(dst, state[which])
					state[which] = dst
					update(state[0], state[1], state[2])
				}, tabulate(n, f), 4, name, which)
			}
		}
		s := MomentumStep[T]{Rate: 0.1, Momentum: 0.9, Decay: 0.01, GradScale: 0.5}
		velocity := func(i int) T { return 0.9*m[i] + grad(i) }
		run("descent", func(w, _, _ []T) { Momentum(w, nil, g, s) }, func(i int) T { return w[i] - 0.1*grad(i) })
		run("momentum", func(w, m, _ []T) { Momentum(w, m, g, s) }, func(i int) T { return w[i] - 0.1*velocity(i) }, velocity)
		s.Nesterov = true
		run("Nesterov", func(w, m, _ []T) { Momentum(w, m, g, s) },
			func(i int) T { return w[i] - 0.1*(grad(i)+0.9*velocity(i)) }, velocity)

		a := AdamStep[T]{Rate: 0.1, Beta1: 0.9, Beta2: 0.75, InvSqrtBias2: 1.5, Epsilon: 0.02, Decay: 0.01, Shrink: 0.95, GradScale: 0.5}
		mean := func(i int) T { return 0.9*m[i] + 0.1*grad(i) }
		square := func(i int) T { return 0.75*v[i] + 0.25*grad(i)*grad(i) }
		run("Adam", func(w, m, v []T) { Adam(w, m, v, g, a) },
			func(i int) T { return 0.95*w[i] - 0.1*mean(i)/(1.5*T(math.Sqrt(float64(square(i))))+0.02) }, mean, square)
	}
}

func TestUpdateEdges(t *testing.T) { everySet(t, testUpdateEdges[float32], testUpdateEdges[float64]) }

func testUpdateEdges[T Float](t *testing.T) {
	tiny, minusZero := T(5*smallest[T]()), T(math.Copysign(0, -1))
	start, g := []T{minusZero, minusZero, 0, tiny, 1}, []T{1, -1, -1, 1, 1}
	w := slices.Clone(start)
	Momentum(w, nil, g, MomentumStep[T]{GradScale: 1})
	Momentum(w, make([]T, 5), g, MomentumStep[T]{Momentum: 0.9, GradScale: 1})
	Adam(w, make([]T, 5), make([]T, 5), g, AdamStep[T]{Beta1: 0.9, Beta2: 0.9, InvSqrtBias2: 1, Epsilon: 1e-8, Shrink: 1, GradScale: 1})
	for i := range w {
		if math.Float64bits(float64(w[i])) != math.Float64bits(float64(start[i])) {
			t.Errorf("rate 0 changed %v to %v", start[i], w[i])
		}
	}

	// Without flushing, 0.9 times this state rounds back to itself for ever.
	nan := T(math.NaN())
	velocity, m, v, zeros := []T{tiny, -tiny, nan}, []T{tiny, -tiny, nan}, []T{tiny, tiny, nan}, make([]T, 3)
	Momentum(w[:3], velocity, zeros, MomentumStep[T]{Momentum: 0.9})
	Adam(make([]T, 3), m, v, zeros, AdamStep[T]{Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8})
	for _, state := range [][]T{velocity, m, v} {
		agree(t, state, []T{0, 0, nan}, 0, "subnormal state")
	}
}
