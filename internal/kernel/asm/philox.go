package main

import (
	"math"
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const (
	rounds = 7
	// ways is how many blocks of four counters, sixteen values, are in flight at once to hide latency.
	ways = 3
)

// The series of random/philox.go.
var (
	logSeries = []float64{-1.99999994, 1.0000075, -0.66669212, 0.499378139, -0.398266958, 0.345564121, -0.322524958, 0.197907015}
	sinSeries = []float64{1.57079632, -0.64596376, 0.0796899183, -0.00467414384, 0.000151671704}
	cosSeries = []float64{0.999999953, -1.2336982, 0.253650674, -0.0208105152, 0.000858134467}
)

// stream emits groups of 16*ways values, with the operations of random/philox.go in the same order.
func stream() {
	frame := sync.OnceValue(func() Mem { return AllocLocal((2*rounds + 1) * width) })
	routine("streamAVX2", "dst *byte, groups int, key, counter uint64",
		variant{"normal", func(t element) { t.generate(frame(), boxMuller) }},
		variant{"uniform", func(t element) { t.generate(frame(), uniform) }},
	)
}

// A batch holds one vector for each block in flight.
type batch [ways]vec

func each(f func(i int) vec) (b batch) {
	for i := range b {
		b[i] = f(i)
	}
	return b
}

func (b batch) with(f func(a, b Op) vec, operand Op) batch {
	return each(func(i int) vec { return f(b[i], operand) })
}

func (b batch) zip(f func(a, b Op) vec, c batch) batch {
	return each(func(i int) vec { return f(b[i], c[i]) })
}

func (b batch) apply(instruction func(...Op), immediate ...Op) batch {
	return each(func(i int) vec { return emit(instruction, append(immediate, b[i])...) })
}

// generate stores what transform makes of Philox's even and odd words.
func (t element) generate(frame Mem, transform func(even, odd batch) (first, second batch)) {
	dst, keys, counters := param("dst"), frame.Offset(width), frame
	for half, increment := range []uint64{0x9e3779b9, 0xbb67ae85} {
		key := f64.shiftRight(f64.broadcast(argument("key")), 32*half)
		for round := range rounds {
			VMOVUPS(key, keys.Offset((2*round+half)*width))
			key = f32.addInt(key, f64.pattern(increment))
		}
	}
	// In this order the shuffles below leave the counters' values in sequence.
	VMOVUPS(f64.addInt(f64.broadcast(argument("counter")), table(0, 2, 1, 3)), counters)
	repeat(param("groups"), func() {
		first, second := transform(philox(keys, counters))
		for i := range ways {
			for j, order := range []U8{0x88, 0xdd} {
				v, to := emit(VSHUFPS, order, second[i], first[i]), at(dst).Offset((16*i+8*j)*t.size)
				if t == f32 {
					VMOVUPS(v, to)
					continue
				}
				VMOVUPS(emit(VCVTPS2PD, v.AsX()), to)
				VMOVUPS(emit(VCVTPS2PD, upperHalf(v).AsX()), to.Offset(width))
			}
		}
		ADDQ(U32(16*ways*t.size), dst)
	})
}

// philox advances the counters and returns words 0 and 2, and words 1 and 3, of each.
// Through the rounds a word sits in the low half of a 64-bit lane, whose high half does not matter.
func philox(keys, counters Mem) (even, odd batch) {
	var x [ways][4]vec
	counter := load(counters)
	for i := range x {
		x[i] = [4]vec{counter, f64.shiftRight(counter, 32), zero(), zero()}
		counter = f64.addInt(counter, f64.pattern(4))
	}
	VMOVUPS(counter, counters)
	for round := range rounds {
		for i, w := range x {
			p, q := emit(VPMULUDQ, f64.pattern(0xd2511f53), w[0]), emit(VPMULUDQ, f64.pattern(0xcd9e8d57), w[2])
			keyed0, keyed1 := xor(w[1], keys.Offset(2*round*width)), xor(w[3], keys.Offset((2*round+1)*width))
			x[i] = [4]vec{xor(f64.shiftRight(q, 32), keyed0), q, xor(f64.shiftRight(p, 32), keyed1), p}
		}
	}
	gather := func(word int) batch {
		return each(func(i int) vec { return emit(VSHUFPS, U8(0x88), x[i][word+2], x[i][word]) })
	}
	return gather(0), gather(1)
}

func uniform(even, odd batch) (first, second batch) {
	unit := func(b batch) batch {
		return b.apply(VPSRLD, U8(8)).apply(VCVTDQ2PS).with(f32.mul, f32.constant(0x1p-24))
	}
	return unit(even), unit(odd)
}

func boxMuller(radius, angle batch) (cos, sin batch) {
	const sqrtHalf = 0x3f3504f3
	u := radius.apply(VPSRLD, U8(1)).with(or, f32.pattern(1)).apply(VCVTDQ2PS).with(f32.subInt, f32.pattern(sqrtHalf+31<<23))
	z := u.with(and, f32.pattern(1<<23-1)).with(f32.addInt, f32.pattern(sqrtHalf)).with(f32.sub, f32.constant(1))
	octaves := u.apply(VPSRAD, U8(23)).apply(VCVTDQ2PS).with(f32.mul, f32.constant(-2*math.Ln2))
	r := horner(z, logSeries).zip(f32.mul, z).zip(f32.add, octaves).apply(VSQRTPS).zip(xor, angle.apply(VPSLLD, U8(31)))
	x := angle.apply(VCVTDQ2PS).with(f32.mul, f32.constant(0x1p-31))
	square := x.zip(f32.mul, x)
	sin = horner(square, sinSeries).zip(f32.mul, x)
	return horner(square, cosSeries).zip(f32.mul, r), sin.zip(f32.mul, r)
}

func horner(x batch, series []float64) batch {
	n := len(series)
	sum := x.with(f32.mul, f32.constant(series[n-1])).with(f32.add, f32.constant(series[n-2]))
	for i := n - 3; i >= 0; i-- {
		sum = sum.zip(f32.mul, x).with(f32.add, f32.constant(series[i]))
	}
	return sum
}
