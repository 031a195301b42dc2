package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// readPacked has products and lookups read frozen matrices as they are packed.
// A matrix is unpacked only if something else reads it.
func readPacked(c *ir.Code, t Target) {
	if !slices.ContainsFunc(c.Values, func(v *ir.Value) bool { return v.Op == ir.OpUnpack }) {
		return
	}
	c.Rewrite(func(v *ir.Value) {
		switch v.Op {
		case ir.OpProduct:
			a, b := v.Args[0], v.Args[1]
			if p := packedProduct(c, a, b); p != nil {
				v.Become(p.Whole())
			} else if p := packedProduct(c, b.Permute(0, 2, 1), a.Permute(0, 2, 1)); p != nil {
				v.Become(p.Whole().Permute(0, 2, 1))
			}
		case ir.OpGather:
			if f, transposed := frozen(v.Args[0]); f != nil && !transposed {
				v.Op, v.Frozen, v.Args = ir.OpPackedRows, f, v.Args[1:]
			}
		}
	})
	forwardViews(c, t)
	removeDeadCode(c, t)
}

func packedProduct(c *ir.Code, a, b ir.View) *ir.Value {
	f, transposed := frozen(b)
	if f == nil {
		return nil
	}
	op := ir.OpPackedProduct
	if transposed != f.Transposed {
		op = ir.OpPackedTransposed
	}
	return c.Emit(&ir.Value{Op: op, Shape: []int{1, a.Shape[1], b.Shape[2]}, Args: []ir.View{a}, Params: ir.Params{Frozen: f}})
}

// frozen returns the matrix if w is a batch of one whole frozen matrix, or of its transpose.
func frozen(w ir.View) (_ *ir.Frozen, transposed bool) {
	if w.Base.Op != ir.OpUnpack {
		return nil, false
	}
	rows, columns := w.Base.Frozen.Shape()
	for _, whole := range []ir.View{w.Base.As(1, rows, columns), w.Base.As(1, rows, columns).Permute(0, 2, 1)} {
		if slices.Equal(w.Shape, whole.Shape) && ir.SameElements(w, whole) {
			return w.Base.Frozen, transposed
		}
		transposed = true
	}
	return nil, false
}
