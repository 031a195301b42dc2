package compiler

import "github.com/basinopt/basin/internal/kernel"

// copier binds a copy between two views of one shape.
func (m *memory[T]) copier(to, from view) func() {
	views := coalesce(to, from)
	to, from = views[0].atLeast2D(), views[1].atLeast2D()
	dst, src, row := m.operand(to), m.operand(from), len(to.shape)-2
	rows, cols, planes := to.shape[row], to.shape[row+1], product(to.shape[:row])
	if size := to.size(); to.dense() && from.dense() {
		return func() { copy(dst.data()[:size], src.data()) }
	}
	block := blockCopier[T](rows, cols, to.strides[row:], from.strides[row:])
	return func() {
		for plane := range planes {
			first := plane * rows * cols
			block((*dst.buffer)[to.locate(first):], (*src.buffer)[from.locate(first):])
		}
	}
}

// blockCopier picks the fastest copy of a matrix with the given strides.
func blockCopier[T Float](rows, cols int, to, from []int) func(dst, src []T) {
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

func (m *memory[T]) store(v *value) func() {
	from := v.args[0]
	if from.base.boxed() {
		return func() {} // the caller takes it from its box
	}
	to := v.as(from.shape...)
	if v.slot.pitch != 0 {
		to.strides[0] = v.slot.pitch
	}
	return m.copier(to, from)
}

func (m *memory[T]) assembler(v *value) func() {
	dst, uncovered := m.dense(v.whole()), v.size()
	var copies []func()
	for i, place := range v.places {
		place.base = v
		copies = append(copies, m.copier(place, v.args[i]))
		uncovered -= place.size()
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
