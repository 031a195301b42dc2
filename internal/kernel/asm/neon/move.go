package neon

import "github.com/basinopt/basin/internal/kernel/asm/formula"

func (t element) moves() {
	t.set.Size(t.Float, "block", 2*t.lanes())
	t.routine("copyRows", t.copyRows)
	t.routine("transpose", t.transpose)
	t.routine("pool2x2", func() {
		t.eachWindow(func(y *register, _ func(string) (top, bottom *register), _ [4]value, best value) { t.store(best, y, 1) })
	})
	t.routine("pool2x2Grad", func() { t.eachWindow(t.routeGradient) })
}

func (t element) copyRows() {
	dst, x, dstRow, xRow := t.param("dst"), t.param("x"), t.stride("dstRow"), t.stride("xRow")
	t.repeat(t.param("rows"), 1, func() {
		to, from := t.clone(dst), t.clone(x)
		t.sweep(t.param("cols"), []*register{to, from}, []width{4, 1}, func(w width) { t.store(t.load(from, w), to, w) })
		t.advance(dst, dstRow)
		t.advance(x, xRow)
	})
}

// transposed turns the rows of a square block into its columns.
func (t element) transposed(v value) value {
	for half, n := len(v)/2, len(v); n > 1; n /= 2 {
		low, high := t.do("zip1", v[:half], v[half:]), t.do("zip2", v[:half], v[half:])
		v = nil
		for i := range half {
			v = append(v, low[i], high[i])
		}
	}
	return v
}

func (t element) transpose() {
	dst, x, dstRow, xRow, cols := t.param("dst"), t.param("x"), t.stride("dstRow"), t.stride("xRow"), t.param("cols")
	t.cover(t.param("rows"), t.lanes(), func(r *register) {
		t.cover(cols, t.lanes(), func(c *register) {
			var block value
			for _, p := range t.rows(t.index(t.rowAt(x, r, xRow), c), xRow, t.lanes()) {
				block = append(block, t.load(p, 1)...)
			}
			block = t.transposed(block)
			for i, p := range t.rows(t.index(t.rowAt(dst, c, dstRow), r), dstRow, t.lanes()) {
				t.store(block[i:i+1], p, 1)
			}
		})
	})
}

// eachWindow gives body the address of a vector of y, the four pixels of its 2×2 windows, and their maxima.
// pixels finds the windows' two rows in a parameter that is shaped like x.
func (t element) eachWindow(body func(y *register, pixels func(name string) (top, bottom *register), window [4]value, best value)) {
	y, cols, xRow, start := t.param("y"), t.param("cols"), t.stride("xRow"), t.fetch("$0")
	t.repeat(t.param("rows"), 1, func() {
		t.cover(cols, t.lanes(), func(c *register) {
			offset := t.index(t.index(start, c), c)
			pixels := func(name string) (top, bottom *register) {
				top = t.plus(t.param(name), offset)
				return top, t.plus(top, xRow)
			}
			top, bottom := pixels("x")
			a, b := t.load(top, 2), t.load(bottom, 2)
			w := [4]value{t.do("uzp1", a[:1], a[1:]), t.do("uzp2", a[:1], a[1:]), t.do("uzp1", b[:1], b[1:]), t.do("uzp2", b[:1], b[1:])}
			body(t.index(y, c), pixels, w, t.Max(t.Max(w[0], w[1]), t.Max(w[2], w[3])))
		})
		t.advance(y, t.stride("cols"))
		t.op("ADD R@<<1, R@", xRow, start)
	})
}

// routeGradient passes each element of dy to the first pixel of its window that is the maximum or NaN.
func (t element) routeGradient(dy *register, pixels func(string) (top, bottom *register), window [4]value, best value) {
	grad := t.load(dy, 1)
	var dx [4]value
	for i, x := range window[:3] {
		loses := t.andNot(t.Compare(x, formula.Equal, x), t.Compare(x, formula.Equal, best))
		dx[i], grad = t.andNot(grad, loses), t.And(grad, loses)
	}
	dx[3] = grad
	top, bottom := pixels("dx")
	t.store(append(t.do("zip1", dx[0], dx[1]), t.do("zip2", dx[0], dx[1])...), top, 2)
	t.store(append(t.do("zip1", dx[2], dx[3]), t.do("zip2", dx[2], dx[3])...), bottom, 2)
}
