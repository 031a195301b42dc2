package cpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// copier binds a copy between two views of one shape.
func (p *Program[T]) copier(to, from ir.View) func() {
	views := ir.Coalesce(to, from)
	to, from = views[0].AtLeast2D(), views[1].AtLeast2D()
	dst, src, row := p.operand(to), p.operand(from), len(to.Shape)-2
	rows, cols, planes := to.Shape[row], to.Shape[row+1], ir.Size(to.Shape[:row])
	if size := to.Size(); to.Dense() && from.Dense() {
		return func() { copy(dst.data()[:size], src.data()) }
	}
	block := blockCopier[T](rows, cols, to.Strides[row:], from.Strides[row:])
	return func() {
		for plane := range planes {
			first := plane * rows * cols
			block((*dst.buffer)[to.Locate(first):], (*src.buffer)[from.Locate(first):])
		}
	}
}

// blockCopier picks the fastest copy of a matrix with the given strides.
func blockCopier[T kernel.Float](rows, cols int, to, from []int) func(dst, src []T) {
	switch {
	case to[1] == 1 && from[1] <= 1:
		return func(dst, src []T) {
			for r := range rows {
				if row := dst[r*to[0]:][:cols]; from[1] == 0 {
					kernel.Fill(row, src[r*from[0]])
				} else {
					copy(row, src[r*from[0]:])
				}
			}
		}
	case to[1] == 1 && to[0] == cols && from[0] == 1:
		return func(dst, src []T) { kernel.Transpose(dst[:rows*cols], src, cols, rows, from[1]) }
	}
	return func(dst, src []T) {
		for r := range rows {
			for c := range cols {
				dst[r*to[0]+c*to[1]] = src[r*from[0]+c*from[1]]
			}
		}
	}
}

func (p *Program[T]) store(v *ir.Value) func() {
	from := v.Args[0]
	if from.Base.Boxed() {
		return func() {} // the caller takes it from its box
	}
	to := v.As(from.Shape...)
	if v.Slot.Pitch != 0 {
		to.Strides[0] = v.Slot.Pitch
	}
	return p.copier(to, from)
}

func (p *Program[T]) assembler(v *ir.Value) func() {
	dst, uncovered := p.Dense(v.Whole()), v.Size()
	var copies []func()
	for i, place := range v.Places {
		place.Base = v
		copies = append(copies, p.copier(place, v.Args[i]))
		uncovered -= place.Size()
	}
	return func() {
		if uncovered > 0 {
			clear(dst())
		}
		for _, part := range copies {
			part()
		}
	}
}
