package x86

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/basinopt/basin/internal/kernel/asm/formula"
)

const (
	rounds = formula.PhiloxRounds
	// A block is four counters, or sixteen values. As many are in flight as the registers hold, to hide latency.
	ways, philoxWays = 6, 3
)

// noise works in groups of 16*ways values.
func (t element) noise() {
	t.routine("normal", func() { t.generate(boxMuller) })
	t.routine("uniform", func() { t.generate(uniform) })
}

// A batch holds one vector for each block in flight.
type batch [ways]vec

func each(f func(i int) vec) (b batch) {
	for i := range b {
		b[i] = f(i)
	}
	return b
}

func (b batch) with(f func(a, b Op) vec, constant Mem) batch {
	c := load(constant)
	return each(func(i int) vec { return f(b[i], c) })
}

func (b batch) zip(f func(a, b Op) vec, c batch) batch {
	return each(func(i int) vec { return f(b[i], c[i]) })
}

func (b batch) apply(instruction func(...Op), immediate ...Op) batch {
	return each(func(i int) vec { return emit(instruction, append(immediate, b[i])...) })
}

// A stash is a batch parked in the output, where its block's values will go.
type stash func(i int) Mem

func (s stash) load() batch { return each(func(i int) vec { return load(s(i)) }) }

func (s stash) store(b batch) {
	for i, v := range b {
		VMOVUPS(v, s(i))
	}
}

// generate stores what transform makes, in place, of Philox's even and odd words.
func (t element) generate(transform func(even, odd stash)) {
	frame := AllocLocal((2*rounds + 1) * width)
	dst, keys, counters := param("dst"), frame.Offset(width), frame
	for half, increment := range formula.PhiloxIncrements {
		key := f64.shiftRight(f64.broadcast(argument("key")), 32*half)
		for round := range rounds {
			VMOVUPS(key, keys.Offset((2*round+half)*width))
			key = f32.addInt(key, f64.pattern(increment))
		}
	}
	// In this order the shuffles below leave the counters' values in sequence.
	VMOVUPS(f64.addInt(f64.broadcast(argument("counter")), readOnly(0, 2, 1, 3)), counters)
	left, loop := count("dst"), label("group")
	here(loop)
	even := func(i int) Mem { return at(dst).Offset(16 * i * t.Size) }
	odd := func(i int) Mem { return even(i).Offset(width) }
	for block := 0; block < ways; block += philoxWays {
		for i, x := range philox(keys, counters) {
			VMOVUPS(emit(VSHUFPS, U8(0x88), x[2], x[0]), even(block+i))
			VMOVUPS(emit(VSHUFPS, U8(0x88), x[3], x[1]), odd(block+i))
		}
	}
	transform(even, odd)
	for i := range ways {
		first, second := load(even(i)), load(odd(i))
		for j, order := range []U8{0x88, 0xdd} {
			v, to := emit(VSHUFPS, order, second, first), at(dst).Offset((16*i+8*j)*t.Size)
			if t == f32 {
				VMOVUPS(v, to)
				continue
			}
			VMOVUPS(emit(VCVTPS2PD, v.AsX()), to)
			VMOVUPS(emit(VCVTPS2PD, upperHalf(v).AsX()), to.Offset(width))
		}
	}
	ADDQ(U32(16*ways*t.Size), dst)
	SUBQ(U8(16*ways), left)
	JGT(loop)
}

// philox advances the counters and returns their four words.
// A word sits in the low half of a 64-bit lane, whose high half does not matter.
func philox(keys, counters Mem) (x [philoxWays][4]vec) {
	counter := load(counters)
	for i := range x {
		x[i] = [4]vec{counter, f64.shiftRight(counter, 32), zero(), zero()}
		counter = f64.addInt(counter, f64.pattern(4))
	}
	VMOVUPS(counter, counters)
	for round := range rounds {
		for half, multiplier := range formula.PhiloxMultipliers {
			m, key := load(f64.pattern(multiplier)), load(keys.Offset((2*round+half)*width))
			for _, w := range x {
				VPMULUDQ(m, w[2*half], w[2*half])
				VPXOR(key, w[2*half+1], w[2*half+1])
			}
		}
		for i, w := range x {
			mixed := func(product, keyed vec) vec {
				VPXOR(emit(VPSHUFD, U8(0xb1), product), keyed, keyed)
				return keyed
			}
			x[i] = [4]vec{mixed(w[2], w[1]), w[2], mixed(w[0], w[3]), w[0]}
		}
	}
	return x
}

func uniform(even, odd stash) {
	for _, s := range []stash{even, odd} {
		s.store(s.load().apply(VPSRLD, U8(8)).apply(VCVTDQ2PS).with(f32.mul, f32.constant(0x1p-24)))
	}
}

func boxMuller(radius, angle stash) {
	u := radius.load().apply(VPSRLD, U8(1)).with(or, f32.pattern(1)).apply(VCVTDQ2PS).with(f32.subInt, f32.pattern(formula.SqrtHalf+31<<23))
	radius.store(u.apply(VPSRAD, U8(23)).apply(VCVTDQ2PS).with(f32.mul, f32.constant(-2*math.Ln2)))
	z := u.with(and, f32.pattern(1<<23-1)).with(f32.addInt, f32.pattern(formula.SqrtHalf)).with(f32.sub, f32.constant(1))
	r := horner(z, formula.LogSeries).zip(f32.mul, z).zip(f32.add, radius.load()).apply(VSQRTPS)
	x := angle.load().apply(VCVTDQ2PS).with(f32.mul, f32.constant(0x1p-31))
	radius.store(each(func(i int) vec { return xor(r[i], f32.shiftLeft(load(angle(i)), 31)) }))
	angle.store(x)
	square := x.zip(f32.mul, x)
	angle.store(horner(square, formula.SinSeries).times(angle).times(radius))
	radius.store(horner(square, formula.CosSeries).times(radius))
}

func (b batch) times(s stash) batch { return each(func(i int) vec { return f32.mul(b[i], s(i)) }) }

func horner(x batch, series []float64) batch {
	n := len(series)
	sum := x.with(f32.mul, f32.constant(series[n-1])).with(f32.add, f32.constant(series[n-2]))
	for i := n - 3; i >= 0; i-- {
		sum = sum.zip(f32.mul, x).with(f32.add, f32.constant(series[i]))
	}
	return sum
}
