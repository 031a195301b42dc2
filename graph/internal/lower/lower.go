package lower

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A builder lowers Gorgonia nodes to instructions.
type builder struct {
	*Unit
	dtype      tensor.Dtype
	evaluation bool

	lowered scope
	rules   map[string]*rule
	masks   map[*ir.Value]*ir.Value // each Dropout's mask, by its output
	draws   uint64
}

// A scope maps nodes to values of the same size.
type scope map[*gorgonia.Node]*ir.Value

func newBuilder(dtype tensor.Dtype, evaluation bool) *builder {
	return &builder{
		Unit:  &Unit{Calls: map[*ir.Value]Call{}},
		dtype: dtype, evaluation: evaluation,
		lowered: scope{}, rules: map[string]*rule{}, masks: map[*ir.Value]*ir.Value{},
	}
}

// ancestry returns the roots and all they read, each node after its operands.
func ancestry(roots ...*gorgonia.Node) gorgonia.Nodes {
	var order gorgonia.Nodes
	seen := map[*gorgonia.Node]bool{}
	var visit func(*gorgonia.Node)
	visit = func(n *gorgonia.Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, operand := range operands(n) {
			visit(operand)
		}
		order = append(order, n)
	}
	for _, n := range roots {
		visit(n)
	}
	return order
}

func (b *builder) lower(n *gorgonia.Node, in scope) *ir.Value {
	if v := in[n]; v != nil {
		return v
	}
	children := operands(n)
	args := make([]ir.View, len(children))
	for i, child := range children {
		args[i] = b.lower(child, in).As(child.Shape()...)
	}
	v := b.lowerNode(n, args)
	in[n] = v
	return v
}

func (b *builder) lowerNode(n *gorgonia.Node, args []ir.View) *ir.Value {
	op := inspect(n.Op())
	if n.Op() == nil {
		v := b.Input(n.Name(), n.Shape())
		v.Foreign, b.Inputs = b.foreign(n), append(b.Inputs, Input{n, v})
		return v
	}
	if !slices.ContainsFunc(args, func(w ir.View) bool { return w.Base.Boxed() }) {
		if n.Dtype() == b.dtype {
			if v := b.native(n, op, args); v != nil {
				return v
			}
		} else if compare, ok := op.binary(); ok && n.Dtype() == tensor.Bool {
			return b.truth(n, b.Arithmetic(compare, args[0].Base, args[1].Base))
		}
	}
	return b.fallback(n, args)
}

func (b *builder) foreign(n *gorgonia.Node) reflect.Type {
	if n.Dtype() == b.dtype {
		return nil
	}
	return n.Dtype().Type
}

// native lowers an op that the kernels cover, and returns nil for any other.
func (b *builder) native(n *gorgonia.Node, op builtin, args []ir.View) *ir.Value {
	shape := []int(n.Shape())
	if f, ok := op.unary(); ok {
		return b.Unary(f, args[0].Base)
	}
	if f, ok := op.binary(); ok {
		x, y := args[0].Base, args[1].Base
		if x.Size() != y.Size() && x.Size() != 1 && y.Size() != 1 {
			return nil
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
	case "reshapeOp", "Iop":
		return b.Copy(args[0].Base.Spread(shape))
	case "transposeOp":
		return b.Copy(args[0].Permute(op.pattern()...))
	case "repeatOp":
		x := args[0]
		return b.Copy(x.Insert(min(op.axis()+1, len(x.Shape)), ir.Size(shape)/x.Size(), 0))
	case "sliceOp":
		return b.Copy(b.sliced(op, args[0], ir.Size(shape)))
	case "sliceIncrOp":
		v := &ir.Value{Op: ir.OpAssemble, Shape: shape}
		place := b.sliced(op, v.Whole(), args[1].Size())
		v.Places, v.Args = []ir.View{place}, []ir.View{args[1].Base.As(place.Shape...)}
		return b.Emit(v)
	case "concatOp":
		v := &ir.Value{Op: ir.OpAssemble, Shape: shape, Args: args}
		v.Places = parts(v.Whole(), op.concatAxis(), args)
		return b.Emit(v)
	case "sumOp":
		return b.reduceAxes(ir.OpSum, args[0], op.axes())
	case "maxOp":
		return b.reduceAxes(ir.OpMax, args[0], op.axes())
	case "linAlgBinOp":
		return b.linearAlgebra(op, args[0], args[1])
	}
	return b.neural(n, op, args)
}

// sliced returns the size elements of w that a slice op selects.
func (b *builder) sliced(op builtin, w ir.View, size int) ir.View {
	read := op.span()
	s, axis := read(), op.axis()
	b.stale = append(b.stale, func() bool { return read() != s })
	extent := w.Shape[axis]
	count, step := size*extent/w.Size(), max(s.step, 1)
	if s.start < 0 || s.start+(count-1)*step >= extent {
		panic("a slice reaches outside its operand")
	}
	end := min(cmp.Or(s.end, extent), extent)
	if selected := (end - s.start + step - 1) / step; selected != count {
		panic(fmt.Sprintf("the slice %d:%d:%d selects %d entries of axis %d, but its node was built for %d; "+
			"a step must divide its range, and UnsafeLet must keep a slice's width", s.start, end, step, selected, axis, count))
	}
	return w.Slice(axis, s.start, count, step)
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
		for ; axis >= 0 && (len(axes) == 0 || slices.Contains(axes, axis)); axis-- {
			n *= x.Shape[axis]
		}
		v = b.Reduce(op, v, ir.Size(x.Shape[:axis+1]), n, inner)
		if axis >= 0 {
			inner *= x.Shape[axis]
		}
	}
	return v
}

func (b *builder) linearAlgebra(op builtin, x, y ir.View) *ir.Value {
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

func (b *builder) add(x, y *ir.Value) *ir.Value {
	switch {
	case x == nil:
		return y
	case x.Boxed():
		return b.addBoxed(x, y)
	}
	return b.Arithmetic(kernel.Add, x, y)
}
