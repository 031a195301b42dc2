package cpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// elementwise binds an instruction that is in no chain.
func (p *Program[T]) elementwise(v *ir.Value) func() {
	dst, x, size := p.of[v], p.operand(v.Args[0]), v.Size()
	if v.Op == ir.OpUnary {
		f := kernel.UnaryFunc[T](v.Unary)
		return func() { f((*dst)[:size], x.data()[:size]) }
	}
	views := ir.Coalesce(v.Args...)
	if len(views[0].Shape) > 2 {
		return p.fused(&ir.Chain{Values: []*ir.Value{v}, Tile: size})
	}
	a, b, y := views[0].AtLeast2D(), views[1].AtLeast2D(), p.operand(v.Args[1])
	f := kernel.BinaryFunc[T](v.Binary, a.Strides[1], b.Strides[1])
	rows, cols, xRow, yRow := a.Shape[0], a.Shape[1], a.Strides[0], b.Strides[0]
	return func() { f((*dst)[:size], x.data(), y.data(), rows, cols, xRow, yRow) }
}

// A link is one instruction of a chain.
type link[T kernel.Float] struct {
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
func (p *Program[T]) fused(ch *ir.Chain) func() {
	var views []ir.View
	for _, v := range ch.Values {
		views = append(views, v.Whole(), v.Args[0], v.Args[len(v.Args)-1])
	}
	views = ir.Coalesce(views...)
	for i, w := range views {
		views[i] = w.AtLeast2D()
	}
	row := len(views[0].Shape) - 2
	links := make([]link[T], len(ch.Values))
	for i, v := range ch.Values {
		x, y := views[3*i+1], views[3*i+2]
		links[i] = link[T]{dst: p.of[v], x: p.of[x.Base], y: p.of[y.Base], xRow: x.Strides[row], yRow: y.Strides[row]}
		if v.Op == ir.OpUnary {
			links[i].unary = kernel.UnaryFunc[T](v.Unary)
		} else {
			links[i].binary = kernel.BinaryFunc[T](v.Binary, x.Strides[row+1], y.Strides[row+1])
		}
	}
	tiles := cut(views, ch.Tile)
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
func cut(views []ir.View, limit int) (tiles []tile) {
	shape := views[0].Shape
	row := len(shape) - 2
	rows, cols := shape[row], shape[row+1]
	tileRows, tileCols := max(1, limit/cols), min(cols, limit)
	for plane := range ir.Size(shape[:row]) {
		for r := 0; r < rows; r += tileRows {
			for c := 0; c < cols; c += tileCols {
				t := tile{min(tileRows, rows-r), min(tileCols, cols-c), make([]int, len(views))}
				for i, w := range views {
					if !w.Base.Scratch {
						t.offsets[i] = w.Locate((plane*rows+r)*cols + c)
					}
				}
				tiles = append(tiles, t)
			}
		}
	}
	return tiles
}
