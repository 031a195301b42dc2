package lower

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// native lowers an op that the kernels cover, and returns nil for any other.
func (b *builder) native(n node) *ir.Value {
	op, args, shape := n.op, n.args, n.shape
	if own, ok := op.op.(*instructionOp); ok {
		return b.Emit(&ir.Value{Op: own.op, Shape: shape, Args: args, Params: ir.Params{Cache: own.cache}})
	}
	if f, ok := op.unary(); ok {
		return b.Unary(f, args[0].Base)
	}
	if f, ok := op.binary(); ok {
		x, y := args[0].Base, args[1].Base
		if x.Size() != y.Size() && x.Size() != 1 && y.Size() != 1 {
			return nil
		}
		if f == kernel.Mul {
			x, y = b.bounded(x, y, madeByGrad(n.Node)), b.bounded(y, x, madeByGrad(n.Node))
		}
		return b.Binary(f, x.Spread(shape), y.Spread(shape))
	}
	switch op.kind {
	case "constantScalar", "constantTensor":
		return b.Emit(&ir.Value{Op: ir.OpConst, Shape: shape, Data: must(dense.Widen(n.Value()))})
	case "sizeOp":
		if len(args[0].Shape) == 0 {
			return b.Constant(1)
		}
		return b.Constant(float64(args[0].Shape[op.sizeAxis()]))
	case "reshapeOp", "Iop", "dtConvOp":
		return b.Copy(args[0].Base.Spread(shape))
	case "transposeOp":
		return b.Copy(args[0].Permute(op.pattern()...))
	case "repeatOp":
		x := args[0]
		return b.Copy(x.Insert(min(op.axis()+1, len(x.Shape)), ir.Size(shape)/x.Size(), 0))
	case "sliceOp":
		return b.Copy(b.sliced(op, args[0]))
	case "sliceIncrOp":
		return b.unslice(op, shape, args[1].Base)
	case "atOp":
		w := args[0]
		for axis, at := range op.coordinates() {
			if at < 0 || at >= w.Shape[axis] {
				panic(fmt.Sprintf("At%v is outside shape %v", op.coordinates(), args[0].Shape))
			}
			w = w.Slice(axis, at, 1, 1)
		}
		return b.Copy(w)
	case "diagFlatOp":
		v, size := &ir.Value{Op: ir.OpAssemble, Shape: shape}, args[0].Size()
		v.Places, v.Args = []ir.View{diagonal(v, size)}, []ir.View{args[0].Base.As(size)}
		return b.Emit(v)
	case "byIndicesOp":
		return b.gather(args[0], args[1], op.lookupAxis())
	case "byIndicesOpDiffOp":
		return b.scatter(shape, args[1].Base, args[2], op.lookupAxis())
	case "maxBetween":
		return b.choose(ir.OpLarger, args)
	case "minBetween":
		return b.choose(ir.OpSmaller, args)
	case "tensordotOp":
		return b.tensordot(n)
	case "concatOp":
		v := &ir.Value{Op: ir.OpAssemble, Shape: shape, Args: args}
		v.Places = parts(v.Whole(), op.concatAxis(), args)
		return b.Emit(v)
	case "sumOp":
		return b.reduceAxes(ir.OpSum, args[0], reducedAxes(n))
	case "maxOp":
		return b.reduceAxes(ir.OpMax, args[0], reducedAxes(n))
	case "linAlgBinOp":
		return b.linearAlgebra(op, args)
	}
	if v := b.image(n); v != nil {
		return v
	}
	return b.neural(n)
}

// unslice puts v where a slice op would take it from, among zeros of the given shape.
func (b *builder) unslice(op builtin, shape []int, v *ir.Value) *ir.Value {
	whole := &ir.Value{Op: ir.OpAssemble, Shape: shape}
	place := b.sliced(op, whole.Whole())
	if place.Size() != v.Size() {
		panic(fmt.Sprintf("a gradient of %d entries meets a slice of %d: %s", v.Size(), place.Size(), misshapenBecause))
	}
	whole.Places, whole.Args = []ir.View{place}, []ir.View{v.As(place.Shape...)}
	return b.Emit(whole)
}

func diagonal(square *ir.Value, n int) ir.View { return square.As(n*n).Slice(0, 0, n, n+1) }

func (b *builder) choose(op ir.Op, args []ir.View) *ir.Value {
	x := args[0]
	return b.Emit(&ir.Value{Op: op, Shape: x.Shape, Args: []ir.View{x, args[1].Base.As(x.Shape...)}})
}

func (b *builder) divide(v *ir.Value, by int) *ir.Value {
	return b.Arithmetic(kernel.Div, v, b.Constant(float64(by)))
}

// reducedAxes returns the axes that a Sum or Max removes.
func reducedAxes(n node) []int {
	if len(n.shape) > 0 {
		return n.op.axes()
	}
	return ir.Axes(len(n.args[0].Shape))
}

// parts cuts w along an axis into pieces shaped like the given ones.
func parts(w ir.View, axis int, like []ir.View) []ir.View {
	out, start := make([]ir.View, len(like)), 0
	for i, part := range like {
		out[i] = w.Slice(axis, start, part.Shape[axis], 1)
		start += part.Shape[axis]
	}
	return out
}

// reduceAxes reduces each run of neighbouring axes at once, the innermost first.
func (b *builder) reduceAxes(op ir.Op, x ir.View, axes []int) *ir.Value {
	v, inner := x.Base, 1
	for axis := len(x.Shape) - 1; axis >= 0; axis-- {
		n := 1
		for ; axis >= 0 && slices.Contains(axes, axis); axis-- {
			n *= x.Shape[axis]
		}
		v = b.Reduce(op, v, ir.Size(x.Shape[:axis+1]), n, inner)
		if axis >= 0 {
			inner *= x.Shape[axis]
		}
	}
	return v
}

func (b *builder) linearAlgebra(op builtin, args []ir.View) *ir.Value {
	x, y := args[0], args[1]
	kind, transposeX, transposeY := op.product()
	matrices := func(w ir.View, transpose bool) ir.View {
		rank := len(w.Shape)
		w = w.Base.As(ir.Size(w.Shape[:rank-2]), w.Shape[rank-2], w.Shape[rank-1])
		if transpose {
			return w.Permute(0, 2, 1)
		}
		return w
	}
	row := func(w ir.View) ir.View { return w.Base.As(1, 1, w.Size()) }
	column := func(w ir.View) ir.View { return w.Base.As(1, w.Size(), 1) }
	switch {
	case kind == innerProduct:
		x, y = row(x), column(y)
	case kind == outerProduct:
		x, y = column(x), row(y)
	case kind == matrixVector && len(x.Shape) == 2:
		x, y = matrices(x, transposeX), column(y)
	case (kind == matrixMatrix || kind == batchedProduct) && len(x.Shape) >= 2 && len(y.Shape) >= 2:
		x, y = matrices(x, transposeX), matrices(y, transposeY)
	default:
		return nil
	}
	if x.Shape[0] != y.Shape[0] || x.Shape[2] != y.Shape[1] {
		return nil // Gorgonia's shape check lets these through; its Do names the fault
	}
	return b.Product(x, y)
}
