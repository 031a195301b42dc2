// Package cpu is the back end that binds instructions to the processor's kernels.
package cpu

import (
	"reflect"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// New returns the processor as a device that uses at most so many threads.
func New(threads int) backend.Device {
	pool := kernel.NewPool(threads)
	return backend.Device{Float32: device[float32]{pool}, Float64: device[float64]{pool}}
}

// A device is the back end for one float type.
type device[T kernel.Float] struct{ pool *kernel.Pool }

// tileBytes is the size of the pieces a chain works in. A few fit in the L1 cache.
const tileBytes = 8192

// Tile returns the number of elements that a chain works on at a time.
func (device[T]) Tile() int { return tileBytes / int(reflect.TypeFor[T]().Size()) }

// Accepts reports whether v's kernel can read w.
func (device[T]) Accepts(v *ir.Value, w ir.View) bool {
	switch v.Op {
	case ir.OpCopy, ir.OpAssemble, ir.OpStore, ir.OpGather:
		return true
	case ir.OpProduct, ir.OpPackedProduct, ir.OpPackedTransposed:
		// A repeated or doubly strided matrix would miss the fast kernels.
		rows, cols := w.Shape[1], w.Shape[2]
		return (cols == 1 || w.Strides[2] == 1) && (rows == 1 || w.Strides[1] >= cols) ||
			(rows == 1 || w.Strides[1] == 1) && (cols == 1 || w.Strides[2] >= rows)
	case ir.OpBinary:
		return len(w.Strides) == 0 || w.Strides[len(w.Strides)-1] <= 1
	}
	return w.Dense()
}

// Evaluate runs one instruction whose operands are constants.
func (device[T]) Evaluate(v *ir.Value) []float64 {
	p := executable[T]{of: map[*ir.Value]*[]T{}}
	for _, w := range v.Args {
		p.of[w.Base] = new(dense.Convert[T](w.Base.Data))
	}
	p.of[v] = new(make([]T, v.Size()))
	p.step(v)()
	return dense.Convert[float64](*p.of[v])
}
