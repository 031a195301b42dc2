package compiler

import "github.com/basinopt/basin/internal/kernel"

// elementwise binds an instruction that is in no chain.
func (m *memory[T]) elementwise(v *value) func() {
	dst, x, size := m.of[v], m.operand(v.args[0]), v.size()
	if v.op == opUnary {
		f := kernel.UnaryFunc[T](v.unary)
		return func() { f((*dst)[:size], x.data()[:size]) }
	}
	views := coalesce(v.args...)
	if len(views[0].shape) > 2 {
		return m.fused(&chain{values: []*value{v}, tile: size})
	}
	a, b, y := views[0].atLeast2D(), views[1].atLeast2D(), m.operand(v.args[1])
	f := kernel.BinaryFunc[T](v.binary, a.strides[1], b.strides[1])
	rows, cols, xRow, yRow := a.shape[0], a.shape[1], a.strides[0], b.strides[0]
	return func() { f((*dst)[:size], x.data(), y.data(), rows, cols, xRow, yRow) }
}

// A link is one instruction of a chain.
type link[T Float] struct {
	unary      func(dst, x []T)
	binary     func(dst, x, y []T, rows, cols, xRow, yRow int)
	dst, x, y  *[]T
	xRow, yRow int
}

// A tile is a block of rows, and where it starts in each link's dst, x and y.
type tile struct {
	rows, cols int
	offsets    []int
}

// fused binds a chain.
func (m *memory[T]) fused(ch *chain) func() {
	var views []view
	for _, v := range ch.values {
		views = append(views, v.whole(), v.args[0], v.args[len(v.args)-1])
	}
	views = coalesce(views...)
	for i, w := range views {
		views[i] = w.atLeast2D()
	}
	row := len(views[0].shape) - 2
	links := make([]link[T], len(ch.values))
	for i, v := range ch.values {
		x, y := views[3*i+1], views[3*i+2]
		links[i] = link[T]{dst: m.of[v], x: m.of[x.base], y: m.of[y.base], xRow: x.strides[row], yRow: y.strides[row]}
		if v.op == opUnary {
			links[i].unary = kernel.UnaryFunc[T](v.unary)
		} else {
			links[i].binary = kernel.BinaryFunc[T](v.binary, x.strides[row+1], y.strides[row+1])
		}
	}
	tiles := cut(views, ch.tile)
	return func() {
		for _, t := range tiles {
			size := t.rows * t.cols
			for i := range links {
				l, at := &links[i], t.offsets[3*i:]
				dst, x := (*l.dst)[at[0]:][:size], (*l.x)[at[1]:]
				if l.unary != nil {
					l.unary(dst, x[:size])
				} else {
					l.binary(dst, x, (*l.y)[at[2]:], t.rows, t.cols, l.xRow, l.yRow)
				}
			}
		}
	}
}

// cut divides views of one shape into tiles of at most limit elements: whole rows
// where they fit, and otherwise parts of one.
func cut(views []view, limit int) (tiles []tile) {
	shape := views[0].shape
	row := len(shape) - 2
	rows, cols := shape[row], shape[row+1]
	tileRows, tileCols := max(1, limit/cols), min(cols, limit)
	for plane := range product(shape[:row]) {
		for r := 0; r < rows; r += tileRows {
			for c := 0; c < cols; c += tileCols {
				t := tile{min(tileRows, rows-r), min(tileCols, cols-c), make([]int, len(views))}
				for i, w := range views {
					if !w.base.scratch {
						t.offsets[i] = w.locate((plane*rows+r)*cols + c)
					}
				}
				tiles = append(tiles, t)
			}
		}
	}
	return tiles
}
