package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A partial lowers the gradient of one of a node's operands.
type partial func(operand int) *ir.Value

// faulty reports whether the nodes that Grad builds for n are wrong, or may be.
func (b *builder) faulty(n *gorgonia.Node) bool {
	op := inspect(n.Op())
	if _, reshaped := b.reshaped[n]; reshaped || isGradientOp(n) {
		return true
	}
	switch op.kind {
	case "elemUnaryOp":
		f, _ := op.unary()
		return f == kernel.Log2 || f == kernel.InverseSqrt
	case "linAlgBinOp":
		kind, _, _ := op.product()
		return kind == outerProduct
	case "tensordotOp": // it leaves some axes in the wrong order
		return true
	case "maxOp": // a broadcast pattern has room for four axes
		return len(declared(operands(n)[0])) > 4
	case "dtConvOp": // it sends a truncated gradient through integers
		return !isFloat(n)
	case "concatOp": // a slice's hash keeps one byte of each bound
		seen, start := map[[2]int]bool{}, 0
		for _, part := range operands(n) {
			extent := declared(part)[op.concatAxis()]
			if seen[[2]int{start % 256, extent}] {
				return true
			}
			seen[[2]int{start % 256, extent}] = true
			start += extent
		}
	}
	return false
}

// ownRule is basin's derivative of n, or nil where SymDiff serves. There is one where
// that is wrong or missing, and for the ops on shapes, which must follow true ones.
func (b *builder) ownRule(n node, g *ir.Value) partial {
	x := n.args[0]
	only := func(v *ir.Value) partial { return func(int) *ir.Value { return v } }
	switch n.op.kind {
	case "reshapeOp", "Iop":
		return only(g)
	case "transposeOp":
		return only(b.Copy(g.As(n.shape...).Permute(inverse(n.op.pattern())...)))
	case "sliceOp":
		return only(b.unslice(n.op, x.Shape, g))
	case "concatOp":
		pieces := parts(g.As(n.shape...), n.op.concatAxis(), n.args)
		return func(i int) *ir.Value { return b.Copy(pieces[i]) }
	case "repeatOp":
		outer := ir.Size(x.Shape[:min(n.op.axis()+1, len(x.Shape))])
		return only(b.Reduce(ir.OpSum, g, outer, g.Size()/x.Size(), x.Size()/outer))
	case "sumOp":
		return only(b.Copy(unreduce(g, x.Shape, reducedAxes(n))))
	case "maxOp":
		return only(b.maxGradient(x, b.lowered[n.Node], g, reducedAxes(n)))
	case "globalAveragePoolOp":
		return only(b.Copy(unreduce(b.Scale(g, 1/float64(x.Shape[2]*x.Shape[3])), x.Shape, []int{2, 3})))
	case "diagFlatOp":
		return only(b.Copy(diagonal(g, x.Size())))
	case "tensordotOp":
		return func(i int) *ir.Value { return b.tensordotGradient(n, g, i) }
	case "linAlgBinOp":
		if kind, _, _ := n.op.product(); kind == outerProduct {
			return func(i int) *ir.Value {
				matrix, other := g.As(1, x.Size(), n.args[1].Size()), n.args[1-i]
				return b.Product(matrix.Permute(0, 1+i, 2-i), other.Base.As(1, other.Size(), 1))
			}
		}
	}
	if f, ok := n.op.unary(); ok && (f == kernel.Log2 || f == kernel.InverseSqrt) {
		return only(b.unaryAdjoint(f, x.Base, b.lowered[n.Node], g))
	}
	return nil
}

// maxGradient gives each of the tied maxima of x the whole gradient. y is the maximum over the axes.
func (b *builder) maxGradient(x ir.View, y, g *ir.Value, axes []int) *ir.Value {
	largest := b.Binary(kernel.Equal, x, unreduce(y, x.Shape, axes))
	return b.Binary(kernel.Mul, largest.As(x.Shape...), unreduce(g, x.Shape, axes))
}

// inverse returns the permutation that undoes the given one.
func inverse(axes []int) []int {
	back := make([]int, len(axes))
	for i, axis := range axes {
		back[axis] = i
	}
	return back
}

// unreduce repeats v along the axes of shape that a reduction removed.
func unreduce(v *ir.Value, shape, axes []int) ir.View {
	kept := slices.Clone(shape)
	for _, axis := range axes {
		kept[axis] = 1
	}
	w := v.As(kept...)
	for _, axis := range axes {
		w = w.WithStride(axis, 0)
	}
	w.Shape = shape
	return w
}
