package ir

import "github.com/basinopt/basin/internal/kernel"

// A Frozen is a matrix that never changes, packed for products. Programs share it.
type Frozen struct {
	Packed     *kernel.Packed[float32]
	Transposed bool // Packed holds the matrix's transpose
}

// Shape returns the matrix's rows and columns.
func (f *Frozen) Shape() (rows, columns int) {
	if rows, columns = f.Packed.Shape(); f.Transposed {
		return columns, rows
	}
	return rows, columns
}

// Read writes count rows to dst, from the given one on.
func (f *Frozen) Read(dst []float32, first, count int) { f.rows(dst, first, count, false) }

// Write is the reverse of Read, for as long as no program has the matrix.
func (f *Frozen) Write(x []float32, first, count int) { f.rows(x, first, count, true) }

func (f *Frozen) rows(x []float32, first, count int, write bool) {
	_, columns := f.Shape()
	row, col, rows, cols, strides := first, 0, count, columns, kernel.Strides{Row: columns, Col: 1}
	if f.Transposed {
		row, col, rows, cols, strides = 0, first, columns, count, kernel.Strides{Row: 1, Col: columns}
	}
	if write {
		f.Packed.Set(row, col, rows, cols, x, strides)
	} else {
		f.Packed.Get(x, strides, row, col, rows, cols)
	}
}

func isFrozen(v *Value) bool { return v.Frozen != nil }
