package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A fold merges vectors into an accumulator in place.
type fold struct {
	identity float64
	merge    func(t element, acc, v vec)
}

var (
	sum     = fold{0, func(t element, acc, v vec) { pick(t, VADDPS, VADDPD)(v, acc, acc) }}
	maximum = fold{math.Inf(-1), func(t element, acc, v vec) { VMOVUPS(t.maxOrNaN(v, acc), acc) }}
)

func (f fold) start(t element, n int) (accs []vec) {
	for range n {
		accs = append(accs, load(t.constant(f.identity)))
	}
	return accs
}

// storeLanes folds the lanes of acc into one element at m.
func (f fold) storeLanes(t element, acc vec, m Mem) {
	f.merge(t, acc, upperHalf(acc))
	f.merge(t, acc, emit(VPERMILPS, U8(0x4e), acc))
	if t == f32 {
		f.merge(t, acc, emit(VPERMILPS, U8(0xb1), acc))
	}
	pick(t, VMOVSS, VMOVSD)(acc.AsX(), m)
}

// foldRows reduces each row of n elements to one. Its variants are in the order of the constants in kernel/reduce.go.
func foldRows() {
	plain := func(f fold) func(element) {
		return func(t element) { f.rows(t, t, func(acc vec, x, _ func() vec) { f.merge(t, acc, x()) }) }
	}
	routine("foldRowsAVX2", "dst, x, y *byte, rows, n int",
		variant{"sum", plain(sum)},
		variant{"max", plain(maximum)},
		variant{"dot", func(t element) { sum.rows(t, t, func(acc vec, x, y func() vec) { t.accumulate(acc, x(), y()) }) }},
		variant{"sum of squares, in float64", func(t element) {
			sum.rows(t, f64, func(acc vec, x, _ func() vec) {
				v := x()
				f64.accumulate(acc, v, v)
			})
		}},
		variant{"zero if finite", func(t element) {
			sum.rows(t, t, func(acc vec, x, _ func() vec) { t.accumulate(acc, x(), t.constant(0)) })
		}},
	)
}

// rows reads elements of type in and lets take merge them into accumulators of type t.
func (f fold) rows(in, t element, take func(acc vec, x, y func() vec)) {
	const unroll = 4
	step := in.size * t.lanes()
	dst, x, y, count, n := param("dst"), param("x"), param("y"), param("rows"), in.bytes("n")
	rest, whole, blocks := clone(n), clone(n), clone(n)
	ANDQ(I32(step-1), rest)
	ANDQ(I32(-step), whole)
	ANDQ(I32(-unroll*step), blocks)
	mask := firstBytes(rest)
	repeat(count, func() {
		offset, acc := zeroed(), f.start(t, 1)[0]
		takeAt := func(acc vec, ahead int, fetch func(Mem) vec) {
			from := func(base Register) func() vec {
				return func() vec {
					v := fetch(indexed(base, offset).Offset(ahead))
					if in != t {
						VCVTPS2PD(v.AsX(), v)
					}
					return v
				}
			}
			take(acc, from(x), from(y))
		}
		upTo := func(end Register, accs []vec) {
			loop := label("loop")
			here(loop)
			for i, acc := range accs {
				takeAt(acc, i*step, func(m Mem) vec {
					v := YMM()
					if in != t {
						VMOVUPS(m, v.AsX())
					} else {
						VMOVUPS(m, v)
					}
					return v
				})
			}
			ADDQ(U32(len(accs)*step), offset)
			CMPQ(offset, end)
			JLT(loop)
		}
		TESTQ(blocks, blocks)
		unless(JZ, func() {
			accs := append(f.start(t, unroll-1), acc)
			upTo(blocks, accs)
			f.merge(t, accs[0], accs[1])
			f.merge(t, acc, accs[2])
			f.merge(t, acc, accs[0])
		})
		CMPQ(offset, whole)
		unless(JGE, func() { upTo(whole, []vec{acc}) })
		TESTQ(rest, rest)
		unless(JZ, func() {
			takeAt(acc, 0, func(m Mem) vec {
				if f.identity == 0 {
					return loadMasked(m, mask)
				}
				return t.choose(mask, loadMasked(m, mask), load(t.constant(f.identity)))
			})
		})
		f.storeLanes(t, acc, at(dst))
		ADDQ(U8(t.size), dst)
		ADDQ(n, x)
	})
}

// foldColumns reduces the middle axis of an (outer, n, inner) array.
func foldColumns() {
	routine("foldColumnsAVX2", "dst, x *byte, outer, n, inner int", variant{"sum", sum.columns}, variant{"max", maximum.columns})
}

func (f fold) columns(t element) {
	dst, x, outer, inner := param("dst"), param("x"), param("outer"), t.bytes("inner")
	matrix := param("n")
	IMULQ(inner, matrix)
	eachMatrix := func(body func()) {
		repeat(outer, func() {
			body()
			ADDQ(inner, dst)
			ADDQ(matrix, x)
		})
	}
	down := func(top Mem, vectors int, fetch func(Mem) vec) []vec {
		accs, p := f.start(t, vectors), GP64()
		LEAQ(top, p)
		repeat(param("n"), func() {
			for i, acc := range accs {
				f.merge(t, acc, fetch(at(p).Offset(i*width)))
			}
			ADDQ(inner, p)
		})
		return accs
	}
	for _, vectors := range []int{8, 4, 2, 1} {
		CMPQ(inner, U32(vectors*width))
		unless(JLT, func() {
			last := minus(inner, vectors*width)
			eachMatrix(func() {
				cover(last, vectors*width, func(offset Register) {
					for i, acc := range down(indexed(x, offset), vectors, func(m Mem) vec { return load(m) }) {
						VMOVUPS(acc, indexed(dst, offset).Offset(i*width))
					}
				})
			})
			leave()
		})
	}
	mask := firstBytes(inner)
	eachMatrix(func() {
		t.storeFirst(down(at(x), 1, func(m Mem) vec { return loadMasked(m, mask) })[0], at(dst), inner)
	})
}
