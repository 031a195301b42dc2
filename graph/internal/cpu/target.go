package cpu

import (
	"reflect"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// Target tells the passes what this back end can do in one float type.
type Target[T kernel.Float] struct{}

// tileBytes is the size of the pieces a chain works in. A few fit in the L1 cache.
const tileBytes = 8192

// Tile returns the number of elements that a chain works on at a time.
func (Target[T]) Tile() int { return tileBytes / int(reflect.TypeFor[T]().Size()) }

// Accepts reports whether v's kernel can read w.
func (Target[T]) Accepts(v *ir.Value, w ir.View) bool {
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
func (Target[T]) Evaluate(v *ir.Value) []float64 {
	p := Program[T]{of: map[*ir.Value]*[]T{}}
	for _, w := range v.Args {
		p.of[w.Base] = new(dense.Convert[T](w.Base.Data))
	}
	p.of[v] = new(make([]T, v.Size()))
	p.step(v)()
	return dense.Convert[float64](*p.of[v])
}
