package compiler

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
)

// A builder lowers Gorgonia nodes to instructions.
type builder struct {
	code
	dtype      tensor.Dtype
	evaluation bool

	lowered scope
	rules   map[string]*rule
	masks   map[*value]*value // each Dropout's mask, by its output
	draws   uint64
	norms   []*batchNorm
	stale   []func() bool // each reports a change in something that was compiled in
}

// A scope maps nodes to values of the same size.
type scope map[*gorgonia.Node]*value

func newBuilder(dtype tensor.Dtype, evaluation bool) *builder {
	return &builder{
		dtype: dtype, evaluation: evaluation,
		lowered: scope{}, rules: map[string]*rule{}, masks: map[*value]*value{},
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

func (b *builder) lower(n *gorgonia.Node, in scope) *value {
	if v := in[n]; v != nil {
		return v
	}
	children := operands(n)
	args := make([]view, len(children))
	for i, child := range children {
		args[i] = b.lower(child, in).as(child.Shape()...)
	}
	v := b.lowerNode(n, args)
	in[n] = v
	return v
}

func (b *builder) lowerNode(n *gorgonia.Node, args []view) *value {
	op := inspect(n.Op())
	if n.Op() == nil {
		v := b.input(n.Name(), n.Shape())
		v.slot.node, v.foreign = n, b.foreign(n)
		return v
	}
	if !slices.ContainsFunc(args, func(w view) bool { return w.base.boxed() }) {
		if n.Dtype() == b.dtype {
			if v := b.native(n, op, args); v != nil {
				return v
			}
		} else if compare, ok := op.binary(); ok && n.Dtype() == tensor.Bool {
			return b.truth(n, b.arithmetic(compare, args[0].base, args[1].base))
		}
	}
	return b.fallback(n, args)
}

func (b *builder) foreign(n *gorgonia.Node) tensor.Dtype {
	if n.Dtype() == b.dtype {
		return tensor.Dtype{}
	}
	return n.Dtype()
}

// native lowers an op that the kernels cover, and returns nil for any other.
func (b *builder) native(n *gorgonia.Node, op builtin, args []view) *value {
	shape := []int(n.Shape())
	if f, ok := op.unary(); ok {
		return b.unary(f, args[0].base)
	}
	if f, ok := op.binary(); ok {
		x, y := args[0].base, args[1].base
		if x.size() != y.size() && x.size() != 1 && y.size() != 1 {
			return nil
		}
		return b.binary(f, x.spread(shape), y.spread(shape))
	}
	switch op.kind {
	case "constantScalar", "constantTensor":
		return b.emit(&value{op: opConst, shape: shape, data: widen(n.Value())})
	case "sizeOp":
		if len(args[0].shape) == 0 {
			return b.constant(1)
		}
		return b.constant(float64(args[0].shape[op.sizeAxis()]))
	case "reshapeOp", "Iop":
		return b.copy(args[0].base.spread(shape))
	case "transposeOp":
		return b.copy(args[0].permute(op.pattern()...))
	case "repeatOp":
		x := args[0]
		return b.copy(x.insert(min(op.axis()+1, len(x.shape)), product(shape)/x.size(), 0))
	case "sliceOp":
		return b.copy(b.sliced(op, args[0], product(shape)))
	case "sliceIncrOp":
		v := &value{op: opAssemble, shape: shape}
		place := b.sliced(op, v.whole(), args[1].size())
		v.places, v.args = []view{place}, []view{args[1].base.as(place.shape...)}
		return b.emit(v)
	case "concatOp":
		v := &value{op: opAssemble, shape: shape, args: args}
		v.places = parts(v.whole(), op.concatAxis(), args)
		return b.emit(v)
	case "sumOp":
		return b.reduceAxes(opSum, args[0], op.axes())
	case "maxOp":
		return b.reduceAxes(opMax, args[0], op.axes())
	case "linAlgBinOp":
		return b.linearAlgebra(op, args[0], args[1])
	}
	return b.neural(n, op, args)
}

// sliced returns the size elements of w that a slice op selects.
func (b *builder) sliced(op builtin, w view, size int) view {
	read := op.span()
	s, axis := read(), op.axis()
	b.stale = append(b.stale, func() bool { return read() != s })
	extent := w.shape[axis]
	count, step := size*extent/w.size(), max(s.step, 1)
	if s.start < 0 || s.start+(count-1)*step >= extent {
		panic("a slice reaches outside its operand")
	}
	end := min(cmp.Or(s.end, extent), extent)
	if selected := (end - s.start + step - 1) / step; selected != count {
		panic(fmt.Sprintf("the slice %d:%d:%d selects %d entries of axis %d, but its node was built for %d; "+
			"a step must divide its range, and UnsafeLet must keep a slice's width", s.start, end, step, selected, axis, count))
	}
	return w.slice(axis, s.start, count, step)
}

// parts cuts w along an axis into pieces shaped like the given ones.
func parts(w view, axis int, like []view) []view {
	out, start := make([]view, len(like)), 0
	for i, part := range like {
		out[i] = w.slice(axis, start, part.shape[axis], 1)
		start += part.shape[axis]
	}
	return out
}

// reduceAxes reduces each run of neighbouring axes at once, the innermost first.
func (b *builder) reduceAxes(op opcode, x view, axes []int) *value {
	v, inner := x.base, 1
	for axis := len(x.shape) - 1; axis >= 0; axis-- {
		n := 1
		for ; axis >= 0 && (len(axes) == 0 || slices.Contains(axes, axis)); axis-- {
			n *= x.shape[axis]
		}
		v = b.reduce(op, v, product(x.shape[:axis+1]), n, inner)
		if axis >= 0 {
			inner *= x.shape[axis]
		}
	}
	return v
}

func (b *builder) linearAlgebra(op builtin, x, y view) *value {
	kind, transposeX, transposeY := op.product()
	matrices := func(w view, transpose bool) view {
		rank := len(w.shape)
		w = w.base.as(product(w.shape[:rank-2]), w.shape[rank-2], w.shape[rank-1])
		if transpose {
			return w.permute(0, 2, 1)
		}
		return w
	}
	row := func(w view) view { return w.base.as(1, 1, w.size()) }
	column := func(w view) view { return w.base.as(1, w.size(), 1) }
	switch {
	case kind == innerProduct:
		x, y = row(x), column(y)
	case kind == outerProduct:
		x, y = column(x), row(y)
	case kind == matrixVector && len(x.shape) == 2:
		x, y = matrices(x, transposeX), column(y)
	case (kind == matrixMatrix || kind == batchedProduct) && len(x.shape) >= 2 && len(y.shape) >= 2:
		x, y = matrices(x, transposeX), matrices(y, transposeY)
	default:
		return nil
	}
	if x.shape[0] != y.shape[0] || x.shape[2] != y.shape[1] {
		return nil // Gorgonia's shape check lets these through; its Do names the fault
	}
	return b.product(x, y)
}

func (b *builder) add(x, y *value) *value {
	switch {
	case x == nil:
		return y
	case x.boxed():
		return b.addBoxed(x, y)
	}
	return b.arithmetic(kernel.Add, x, y)
}
