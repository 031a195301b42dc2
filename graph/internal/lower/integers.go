package lower

import (
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A node that is not of the program's float type is boxed. Where a native op needs
// its elements, as a lookup needs its indices, it reads an unboxed copy that holds them as
// floats. Whichever of the two nothing reads is dead code.

// foreign returns n's element type if that is not the program's.
func (b *builder) foreign(n *gorgonia.Node) reflect.Type {
	if dtype := n.Dtype(); dtype != b.dtype {
		return dtype.Type
	}
	return nil
}

// numbers returns the operands with each boxed one replaced by its unboxed copy.
func (b *builder) numbers(args []ir.View) []ir.View {
	if !anyBoxed(args) {
		return args
	}
	args = slices.Clone(args)
	for i, w := range args {
		if !w.Base.Boxed() {
			continue
		}
		if b.unboxed[w.Base] == nil {
			b.unboxed[w.Base] = b.Emit(&ir.Value{Op: ir.OpUnbox, Shape: w.Shape, Args: []ir.View{w}})
		}
		args[i].Base = b.unboxed[w.Base]
	}
	return args
}

func anyBoxed(args []ir.View) bool {
	return slices.ContainsFunc(args, func(w ir.View) bool { return w.Base.Boxed() })
}

// box converts v to a foreign type.
func (b *builder) box(v *ir.Value, shape []int, to reflect.Type) *ir.Value {
	return b.Emit(&ir.Value{Op: ir.OpBox, Shape: shape, Args: []ir.View{v.Whole()}, Foreign: to})
}

// takesNumbers reports whether an op that yields floats may read its operands unboxed.
func takesNumbers(op builtin) bool {
	switch op.kind {
	case "byIndicesOp", "byIndicesOpDiffOp", "ctcLossOp", "ctcLossDiffOp", "dtConvOp", "repeatOp":
		return true
	}
	return false
}

// movesElements reports whether an op does no arithmetic, so that it may work on unboxed copies.
func movesElements(op builtin) bool {
	switch op.kind {
	case "constantScalar", "constantTensor", "sizeOp", "reshapeOp", "Iop", "transposeOp", "repeatOp", "sliceOp", "concatOp", "byIndicesOp", "atOp":
		return true
	}
	return false
}

// lowerForeign lowers a node that is not of the program's float type.
func (b *builder) lowerForeign(n node) *ir.Value {
	to := b.foreign(n.Node)
	var boxed, unboxed *ir.Value
	_, isBinary := n.op.binary()
	switch {
	case isBinary && to == tensor.Bool.Type && !anyBoxed(n.args):
		if unboxed = b.native(n); unboxed != nil {
			boxed = b.box(unboxed, n.shape, to)
		}
	case n.op.kind == "dtConvOp" && !anyBoxed(n.args) && dense.Convertible(to):
		x := n.args[0].Base
		if boxed = b.box(x, n.shape, to); !isFloat(n.Node) {
			unboxed = b.Arithmetic(kernel.Mul, b.Unary(kernel.Floor, b.Unary(kernel.Abs, x)), b.Unary(kernel.Sign, x))
		}
	case movesElements(n.op) && dense.Convertible(to):
		moved := n
		moved.args = b.numbers(n.args)
		unboxed = b.native(moved)
	}
	if boxed == nil {
		boxed = b.fallback(n)
	}
	b.unboxed[boxed] = unboxed
	return boxed
}

func isFloat(n *gorgonia.Node) bool {
	dtype := n.Dtype()
	return dtype == tensor.Float32 || dtype == tensor.Float64
}

// countable reports whether the program's floats hold every index below n exactly.
func (b *builder) countable(n int) bool { return b.dtype == tensor.Float64 || n <= 1<<24 }

// gather lowers ByIndices, and returns nil for a table that is too long.
func (b *builder) gather(table, indices ir.View, axis int) *ir.Value {
	if !b.countable(table.Shape[axis]) {
		return nil
	}
	rows := around(table.Base, table.Shape, axis)
	return b.Emit(&ir.Value{
		Op: ir.OpGather, Shape: []int{rows.Shape[0], indices.Size(), rows.Shape[2]},
		Args: []ir.View{rows, forEach(rows.Shape[0], indices)},
	})
}

// scatter lowers the gradient of gather in a table of the given shape.
func (b *builder) scatter(shape []int, g *ir.Value, indices ir.View, axis int) *ir.Value {
	if !b.countable(shape[axis]) {
		return nil
	}
	outer, inner := ir.Size(shape[:axis]), ir.Size(shape[axis+1:])
	return b.Emit(&ir.Value{
		Op: ir.OpScatter, Shape: []int{outer, shape[axis], inner},
		Args: []ir.View{g.As(outer, indices.Size(), inner), forEach(outer, indices)},
	})
}

// forEach repeats all of w as each of n rows.
func forEach(n int, w ir.View) ir.View { return w.Base.As(w.Size()).Insert(0, n, 0) }
