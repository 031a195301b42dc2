package lower

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/construct"
)

// derive returns the weights' gradients, given those of some nodes above them in order.
func (b *builder) derive(order gorgonia.Nodes, gradients scope, weights gorgonia.Nodes) ([]*ir.Value, error) {
	active := dependents(order, weights, differentiable)
	if err := b.propagate(order, gradients, func(n *gorgonia.Node) bool { return active[n] }); err != nil {
		return nil, err
	}
	out := make([]*ir.Value, len(weights))
	for i, w := range weights {
		if out[i] = gradients[w]; out[i] == nil {
			return nil, fmt.Errorf("the loss has no derivative in weight %q; a zeroth-order solver needs none", w.Name())
		}
	}
	return out, nil
}

// propagate carries gradients from the end of order to each node that wants one.
//
// Unless ownRule has one, an op's derivative is its SymDiff, taken on a scratch graph
// of that one op. Gorgonia's Backpropagate would need a copy of the whole graph,
// where it takes quadratic time and merges nodes whose 32-bit hashes collide.
func (b *builder) propagate(order gorgonia.Nodes, gradients scope, wants func(*gorgonia.Node) bool) error {
	if holdsGradients(order, gradients) {
		return b.propagateThroughGradients(order, gradients, wants)
	}
	for _, n := range slices.Backward(order) {
		var of partial
		for i, child := range operands(n) {
			if gradients[n] == nil || !wants(child) || !differentiable(n, i) || b.skipUnderived && !hasDerivative(n) {
				continue
			}
			if of == nil {
				var err error
				if of, err = b.partials(b.open(n, b.lowered), gradients[n]); err != nil {
					return err
				}
			}
			gradients[child] = b.add(gradients[child], of(i))
		}
	}
	return nil
}

func hasDerivative(n *gorgonia.Node) bool {
	switch n.Op().(type) {
	case gorgonia.SDOp, gorgonia.ADOp:
		return true
	}
	kind := inspect(n.Op()).kind
	return kind != "" && kind != "yoloOp"
}

// dependents finds the nodes that some source reaches along the accepted edges.
func dependents(order, sources gorgonia.Nodes, accept func(n *gorgonia.Node, operand int) bool) map[*gorgonia.Node]bool {
	reached := make(set, len(order))
	for _, n := range sources {
		reached[n] = true
	}
	for _, n := range order {
		for i, child := range operands(n) {
			if reached[child] && accept(n, i) {
				reached[n] = true
				break
			}
		}
	}
	return reached
}

// differentiable reports whether a gradient should flow to an operand. It should
// through an op that has no rule, so that the lack is an error and not a zero.
func differentiable(n *gorgonia.Node, operand int) bool {
	children := operands(n)
	if !isFloat(children[operand]) {
		return false
	}
	op, ok := n.Op().(interface{ DiffWRT(inputs int) []bool })
	kind := inspect(n.Op()).kind // a gradient's op may inherit a DiffWRT that panics
	return !ok || kind == "globalAveragePoolOp" || strings.HasSuffix(kind, "DiffOp") || op.DiffWRT(len(children))[operand]
}

func (b *builder) partials(n node, g *ir.Value) (partial, error) {
	switch {
	case n.op.kind == "dtConvOp":
		from := b.numbers([]ir.View{g.Whole()})[0].Base
		if to := b.foreign(operands(n.Node)[0]); to != nil {
			from = b.box(from, n.shape, to)
		}
		return func(int) *ir.Value { return from }, nil
	case !g.Boxed():
		if own := b.ownRule(n, g); own != nil {
			return own, nil
		}
	case b.faulty(n.Node):
		return nil, fmt.Errorf("the derivative that Gorgonia has for %v is wrong; give the whole graph one float type", n.Op())
	}
	r, err := b.rule(n)
	if op, ok := n.Op().(gorgonia.ADOp); ok && err != nil && n.op.kind == "" {
		return b.doDiff(op, n, g), nil
	}
	if err != nil {
		return nil, fmt.Errorf("%v has no derivative (%w); a zeroth-order solver needs none", n.Op(), err)
	}
	in := scope{r.output: b.lowered[n.Node], r.gradient: g}
	for i, w := range n.args {
		in[r.inputs[i]] = w.Base
	}
	return func(i int) *ir.Value {
		v, want := b.lower(r.partials[i], in), n.args[i].Size()
		if v.Size() != want {
			panic(fmt.Sprintf("the derivative of %v has %d elements for an operand of %d", n.Op(), v.Size(), want))
		}
		return v
	}, nil
}

// A rule is one op's derivative, in terms of placeholders.
type rule struct {
	inputs, partials gorgonia.Nodes
	output, gradient *gorgonia.Node
}

func (b *builder) rule(n node) (r *rule, err error) {
	defer Recovered(&err, "SymDiff")
	key := b.ruleKey(n)
	if r := b.rules[string(key)]; r != nil {
		return r, nil
	}
	op, ok := n.Op().(gorgonia.SDOp)
	if !ok {
		return nil, fmt.Errorf("%T lacks SymDiff", n.Op())
	}
	g := gorgonia.NewGraph()
	like := func(n *gorgonia.Node, name string) *gorgonia.Node {
		shape, kind := b.shape(n), n.Type()
		if len(shape) != len(declared(n)) {
			kind = gorgonia.TensorType{Dims: len(shape), Of: n.Dtype()}
		}
		return gorgonia.NewUniqueNode(gorgonia.WithName(name), gorgonia.WithType(kind), gorgonia.WithShape(slices.Clone(shape)...), gorgonia.In(g))
	}
	r = &rule{gradient: like(n.Node, "gradient")}
	for i, child := range operands(n.Node) {
		r.inputs = append(r.inputs, like(child, "operand "+strconv.Itoa(i)))
	}
	r.output = like(n.Node, "output")
	r.partials, err = construct.Alone(func() (gorgonia.Nodes, error) {
		return op.SymDiff(slices.Clone(r.inputs), r.output, r.gradient)
	})
	if err != nil {
		return nil, err
	}
	for _, p := range r.partials {
		if p != nil && p.Op() == (gorgonia.Iop{}) {
			*groupField.of(p) = "gradients" // as Grad marks it
		}
	}
	if key != nil {
		b.rules[string(key)] = r
	}
	return r, nil
}

// ruleKey is equal for nodes that share a rule, and empty for ops with a state
// or with settings that String leaves out. The next call overwrites it.
func (b *builder) ruleKey(n node) []byte {
	key := append(append(b.key[:0], n.op.kind...), n.Dtype().Name()...)
	switch f, isBinary := n.op.binary(); {
	case isBinary: // its String is slow
		key = append(key, byte(f))
	case n.op.kind == "elemUnaryOp" || n.op.kind == "linAlgBinOp" || n.op.kind == "softmaxOp":
		key = append(key, n.Op().String()...)
	default:
		return nil
	}
	describe := func(n *gorgonia.Node) {
		key = strconv.AppendBool(strconv.AppendBool(key, n.IsVector()), n.IsScalar())
		for _, extent := range b.shape(n) {
			key = strconv.AppendInt(append(key, ' '), int64(extent), 10)
		}
	}
	for _, operand := range operands(n.Node) {
		describe(operand)
	}
	describe(n.Node)
	b.key = key
	return key
}
