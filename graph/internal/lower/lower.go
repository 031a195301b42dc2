package lower

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A builder lowers Gorgonia nodes to instructions.
type builder struct {
	*Unit
	dtype         tensor.Dtype
	evaluation    bool
	skipUnderived bool // an op without a derivative stops the gradient, and is no error

	lowered    scope
	rules      map[string]*rule
	key        []byte                   // ruleKey's memory
	reshaped   map[*gorgonia.Node][]int // true shapes that are not the declared ones
	unboxed    map[*ir.Value]*ir.Value  // boxed values as floats
	sparseAxes map[*ir.Value]int        // each Sparsemax's axis, by its output
	masks      map[*ir.Value]*ir.Value  // each Dropout's mask, by its output
	logs       map[*ir.Value]bool       // the outputs of LogSoftMax
	called     map[*ir.Value]node       // the node that each call of an op's Do is for
	derived    map[*gradientOp]adjoints
	draws      uint64
}

// A scope maps nodes to values of the same size.
type scope map[*gorgonia.Node]*ir.Value

func newBuilder(dtype tensor.Dtype, evaluation bool, nodes int) *builder {
	return &builder{
		Unit:  &Unit{Calls: map[*ir.Value]Call{}},
		dtype: dtype, evaluation: evaluation,
		lowered: make(scope, nodes), rules: map[string]*rule{}, masks: map[*ir.Value]*ir.Value{},
		reshaped: map[*gorgonia.Node][]int{}, unboxed: map[*ir.Value]*ir.Value{}, sparseAxes: map[*ir.Value]int{},
		logs: map[*ir.Value]bool{}, called: map[*ir.Value]node{}, derived: map[*gradientOp]adjoints{},
	}
}

// ancestry returns the roots and all they read, each node after its operands.
func ancestry(roots ...*gorgonia.Node) gorgonia.Nodes {
	order, seen := make(gorgonia.Nodes, 0, len(roots)), make(set, len(roots))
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

// A node is a Gorgonia node with its operands lowered.
type node struct {
	*gorgonia.Node
	op    builtin
	args  []ir.View
	shape []int // the true one
}

// open lowers a node's operands.
func (b *builder) open(n *gorgonia.Node, in scope) node {
	children := operands(n)
	args := make([]ir.View, len(children))
	for i, child := range children {
		v := b.lower(child, in)
		args[i] = v.As(b.shape(child)...)
	}
	return node{n, inspect(n.Op()), args, b.shape(n)}
}

func (b *builder) lower(n *gorgonia.Node, in scope) *ir.Value {
	v := in[n]
	if v == nil {
		opened := b.open(n, in)
		if v = in[n]; v != nil { // an operand has lowered n, which writes to it
			return v
		}
		v = b.lowerNode(opened)
		if in[n] = v; n.Op() == (gorgonia.Iop{}) && madeByGrad(n) {
			v = b.writtenBeside(n, in)
			in[n] = v
		}
	}
	return v
}

func (b *builder) lowerNode(n node) *ir.Value {
	if n.Op() == nil {
		v := b.Input(n.Name(), n.shape)
		v.Foreign, b.Inputs = b.foreign(n.Node), append(b.Inputs, Input{n.Node, v})
		return v
	}
	n.shape = b.trueShape(n)
	switch op := n.Op().(type) {
	case *gradientOp:
		return b.lowerGradient(op, n)
	case *funcOp:
		return b.lowerFunc(op, n)
	}
	if b.foreign(n.Node) != nil {
		return b.lowerForeign(n)
	}
	if plain := n; !anyBoxed(n.args) || takesNumbers(n.op) {
		plain.args = b.numbers(n.args)
		if v := b.native(plain); v != nil {
			return v
		}
	}
	return b.fallback(n)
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
