package x86

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func (t element) moves() {
	set.Size(t.Float, "block", t.lanes())
	t.copyRows()
	t.transpose()
	t.pool2x2()
}

func (t element) copyRows() {
	t.routine("copyRows", func() {
		dst, x, height, dstRow, xRow := param("dst"), param("x"), param("rows"), t.bytes("dstRow"), t.bytes("xRow")
		eachRow := func(row func()) {
			repeat(height, func() {
				row()
				ADDQ(dstRow, dst)
				ADDQ(xRow, x)
			})
		}
		t.sweep(t.bytes("cols"), []Register{dst}, eachRow, func(read reader) []Op { return []Op{read(x)} })
	})
}

// transpose works in blocks one vector high and half a vector wide, and needs at least one.
func (t element) transpose() {
	t.routine("transpose", func() {
		half, xRow, dstRow := t.lanes()/2, t.bytes("xRow"), t.bytes("dstRow")
		xRow3, dstRow3 := triple(xRow), triple(dstRow)
		lastCol := minus(param("cols"), half)
		address := func(name string, row, stride, col Register) Register {
			p := clone(row)
			IMULQ(stride, p)
			ADDQ(argument(name), p)
			LEAQ(Mem{Base: p, Index: col, Scale: uint8(t.Size)}, p)
			return p
		}
		cover(minus(param("rows"), t.lanes()), t.lanes(), func(r Register) {
			cover(lastCol, half, func(c Register) {
				from := newRows(address("x", r, xRow, c), xRow, xRow3, t.lanes())
				var v []vec
				for i := range half {
					v = append(v, YMM())
					VMOVUPS(from.row(i), v[i].AsX())
					VINSERTF128(U8(1), from.row(i+half), v[i], v[i])
				}
				if t == f32 {
					a, b := emit(VUNPCKLPS, v[1], v[0]), emit(VUNPCKLPS, v[3], v[2])
					v = []vec{a, b, emit(VUNPCKHPS, v[1], v[0]), emit(VUNPCKHPS, v[3], v[2])}
				}
				to := newRows(address("dst", c, dstRow, r), dstRow, dstRow3, half)
				for i := 0; i < half; i += 2 {
					VMOVUPS(emit(VUNPCKLPD, v[i+1], v[i]), to.row(i))
					VMOVUPS(emit(VUNPCKHPD, v[i+1], v[i]), to.row(i+1))
				}
			})
		})
	})
}

// pool2x2 emits max-pooling of 2×2 windows at stride 2, and its gradient. y has the given rows and cols,
// at least half a vector of them; for the gradient it holds dy.
func (t element) pool2x2() {
	t.routine("pool2x2", func() {
		t.eachWindow("x", func(y, _, _ Mem, _, _, best vec) {
			if t == f32 {
				best = emit(VPERMILPS, U8(0x08), best)
			}
			VMOVUPS(emit(VPERMPD, U8(0x08), best).AsX(), y)
		})
	})
	t.routine("pool2x2Grad", func() {
		t.eachWindow("dx", func(dy, dxTop, dxBottom Mem, top, bottom, best vec) {
			grad := YMM()
			VMOVUPS(dy, grad.AsX())
			grad = emit(VPERMPD, U8(0x50), grad)
			if t == f32 {
				grad = emit(VUNPCKLPS, grad, grad)
			}
			firstOfPair := func(v vec) vec {
				wins := or(t.compare(v, equal, best), t.compare(v, unordered, v))
				toRight := YMM()
				if t == f32 {
					VPSLLQ(U8(32), wins, toRight)
				} else {
					VPSLLDQ(U8(8), wins, toRight)
				}
				return andNot(wins, toRight)
			}
			wins := firstOfPair(top)
			VMOVUPS(and(grad, wins), dxTop)
			VMOVUPS(and(grad, andNot(firstOfPair(bottom), or(wins, t.swapPairs(wins)))), dxBottom)
		})
	})
}

func (t element) swapPairs(v vec) vec { return emit(VPERMILPS, pick[U8](t, 0xb1, 0x4e), v) }

// eachWindow gives body a vector from two rows of x, and each window's maximum in both of its lanes.
// dxTop and dxBottom are the same places in the parameter that mirror names.
func (t element) eachWindow(mirror string, body func(y, dxTop, dxBottom Mem, top, bottom, best vec)) {
	y, x, dx, cols, xRow := param("y"), param("x"), param(mirror), t.bytes("cols"), t.bytes("xRow")
	last := minus(cols, width/2)
	repeat(param("rows"), func() {
		xBelow, dxBelow := GP64(), GP64()
		LEAQ(indexed(x, xRow), xBelow)
		LEAQ(indexed(dx, xRow), dxBelow)
		cover(last, width/2, func(offset Register) {
			twice := func(base Register) Mem { return Mem{Base: base, Index: offset, Scale: 2} }
			top, bottom := load(twice(x)), load(twice(xBelow))
			best := t.maxOrNaN(top, bottom)
			body(indexed(y, offset), twice(dx), twice(dxBelow), top, bottom, t.maxOrNaN(best, t.swapPairs(best)))
		})
		ADDQ(cols, y)
		LEAQ(indexed(xBelow, xRow), x)
		LEAQ(indexed(dxBelow, xRow), dx)
	})
}
