package lower

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A node's declared shape is not always what its op yields: Gorgonia rounds a stepped
// slice down, and UnsafeLet may give a slice another width. The true shape is carried
// through every op for which it has one meaning. Any other is refused.

// shape returns the true shape of a node that has been lowered.
func (b *builder) shape(n *gorgonia.Node) []int {
	if shape, ok := b.reshaped[n]; ok {
		return shape
	}
	return declared(n)
}

// trueShape finds the shape that n's op yields from its operands.
func (b *builder) trueShape(n node) []int {
	shape, children := declared(n.Node), operands(n.Node)
	affected := len(b.reshaped) > 0 && slices.ContainsFunc(children, func(child *gorgonia.Node) bool {
		_, ok := b.reshaped[child]
		return ok
	})
	if affected {
		var ok bool
		if shape, ok = b.inferShape(n); !ok {
			panic(fmt.Sprintf("%s was built for operands of shape %v, but gets %v: %s",
				n.Name(), shapesOf(children, declared), shapesOf(children, b.shape), misshapenBecause))
		}
	} else if n.op.kind == "sliceOp" {
		shape = b.sliceShape(n)
	}
	// A size keeps its shape, but changes that of what is repeated by it.
	if !slices.Equal(shape, declared(n.Node)) || affected && n.op.kind == "sizeOp" {
		b.reshaped[n.Node] = shape
	}
	return shape
}

const misshapenBecause = "a slice before it selects another number of entries than its node declares, " +
	"because its step does not divide its range or UnsafeLet changed its width"

func shapesOf(nodes gorgonia.Nodes, shape func(*gorgonia.Node) []int) (shapes []tensor.Shape) {
	for _, n := range nodes {
		shapes = append(shapes, shape(n))
	}
	return shapes
}

func (b *builder) sliceShape(n node) []int {
	axis, shape := n.op.axis(), slices.Clone(n.args[0].Shape)
	shape[axis] = n.op.span()().count(shape[axis])
	if shape[axis] == 1 && len(declared(n.Node)) < len(shape) {
		return slices.Delete(shape, axis, axis+1)
	}
	return shape
}

func (b *builder) inferShape(n node) (shape []int, ok bool) {
	children := operands(n.Node)
	first := n.args[0].Shape
	switch n.op.kind {
	case "elemUnaryOp", "Iop", "dropoutOp", "dtConvOp":
		return first, true
	case "elemBinOp", "minBetween", "maxBetween":
		x, y := declared(children[0]), declared(children[1])
		switch second := n.args[1].Shape; {
		case len(x) == 0 && len(first) == 0:
			return second, true
		case len(y) == 0 && len(second) == 0:
			return first, true
		default:
			return first, slices.Equal(x, y) && slices.Equal(first, second)
		}
	case "sumOp", "maxOp":
		if len(declared(n.Node)) == 0 {
			return nil, true
		}
	}
	// The ops below name axes, which a slice that keeps one too many has moved.
	if !slices.EqualFunc(children, n.args, func(child *gorgonia.Node, w ir.View) bool { return len(declared(child)) == len(w.Shape) }) {
		return nil, false
	}
	switch n.op.kind {
	case "sizeOp":
		return nil, true
	case "sliceOp":
		return b.sliceShape(n), true
	case "reshapeOp":
		if slices.Equal(declared(children[0]), declared(n.Node)) { // as Broadcast builds
			return first, true
		}
		return declared(n.Node), ir.Size(first) == ir.Size(declared(n.Node))
	case "repeatOp":
		axis, times := n.op.axis(), b.numbers(n.args)[1].Base.Data
		if axis >= len(first) || len(times) != 1 {
			return nil, false
		}
		shape = slices.Clone(first)
		shape[axis] *= int(times[0])
		return shape, true
	case "", "softmaxOp", "sparsemaxOp", "sumOp", "maxOp", "transposeOp", "concatOp", "linAlgBinOp", "byIndicesOp":
		var sizes []gorgonia.DimSizer
		for _, w := range n.args {
			sizes = append(sizes, tensor.Shape(slices.Clone(w.Shape)))
		}
		shape, err := n.Op().InferShape(sizes...)
		return shape, err == nil && (n.op.kind != "linAlgBinOp" || b.linearAlgebra(n.op, b.numbers(n.args)) != nil)
	}
	return nil, false
}

// A span is the range of a slice op. The zero span is the whole axis.
type span struct{ start, end, step int }

// count returns how many entries s selects of an axis.
func (s span) count(extent int) int {
	if s.start < 0 || s.start >= extent {
		panic(fmt.Sprintf("a slice from %d reaches outside its operand's %d entries", s.start, extent))
	}
	step := max(s.step, 1)
	return (min(cmp.Or(s.end, extent), extent) - s.start + step - 1) / step
}

// sliced returns the part of w that a slice op selects.
func (b *builder) sliced(op builtin, w ir.View) ir.View {
	read := op.span()
	s, axis := read(), op.axis()
	b.stale = append(b.stale, func() bool { return read() != s })
	return w.Slice(axis, s.start, s.count(w.Shape[axis]), max(s.step, 1))
}
