package x86

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A fold merges vectors into an accumulator in place.
type fold struct {
	name     string
	identity float64
	merge    func(t element, acc, v vec)
}

var (
	sum     = fold{"sum", 0, func(t element, acc, v vec) { pick(t, VADDPS, VADDPD)(v, acc, acc) }}
	maximum = fold{"max", math.Inf(-1), func(t element, acc, v vec) { VMOVUPS(t.maxOrNaN(v, acc), acc) }}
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

// A taker merges the current vectors of the operands into acc.
type taker func(acc vec, x, y func() vec)

func (t element) reductions() {
	set.Size(t.Float, "longSum", 1<<13)
	for _, f := range []fold{sum, maximum} {
		t.routine(f.name+"Rows", func() {
			dst, x, height, n := param("dst"), param("x"), count("dst"), t.bytes("n")
			row := f.row(t, t, n, func(acc vec, x, _ func() vec) { f.merge(t, acc, x()) })
			repeat(height, func() {
				row(at(dst), x, nil)
				ADDQ(U8(t.Size), dst)
				ADDQ(n, x)
			})
		})
		t.routine(f.name+"Columns", func() { f.columns(t) })
	}
	total := func(to element, y Register, take taker) {
		sum.row(t, to, t.bytes("x"), take)(resolve(Return("result")), param("x"), y)
	}
	t.routine("dot", func() { total(t, param("y"), func(acc vec, x, y func() vec) { t.accumulate(acc, x(), y()) }) })
	t.routine("sumSquares", func() {
		total(f64, nil, func(acc vec, x, _ func() vec) {
			v := x()
			f64.accumulate(acc, v, v)
		})
	})
	t.routine("zeroIfFinite", func() {
		total(t, nil, func(acc vec, x, _ func() vec) { t.accumulate(acc, x(), t.constant(0)) })
	})
}

// row returns the emitter of one fold over n bytes of elements of type in, which take merges into accumulators of type t.
func (f fold) row(in, t element, n Register, take taker) func(dst Mem, x, y Register) {
	const unroll = 4
	step := in.Size * t.lanes()
	rest, whole, blocks := clone(n), clone(n), clone(n)
	ANDQ(I32(step-1), rest)
	ANDQ(I32(-step), whole)
	ANDQ(I32(-unroll*step), blocks)
	mask := firstBytes(rest)
	return func(dst Mem, x, y Register) {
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
		f.storeLanes(t, acc, dst)
	}
}

// columns reduces the middle axis of an (outer, n, inner) array.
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
