package lower

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/construct"
	"github.com/basinopt/basin/internal/kernel"
)

// derive returns the weights' gradients, given those of some nodes above them.
//
// Each op's derivative is Gorgonia's own SymDiff, taken on a scratch graph of
// that one op. Gorgonia's Backpropagate would need a copy of the whole graph,
// where it takes quadratic time and merges nodes whose 32-bit hashes collide.
func (b *builder) derive(root *gorgonia.Node, gradients scope, weights gorgonia.Nodes) ([]*ir.Value, error) {
	order := ancestry(root)
	active := dependents(order, weights, differentiable)
	for _, n := range slices.Backward(order) {
		g, children := gradients[n], operands(n)
		if g == nil || !active[n] || len(children) == 0 {
			continue
		}
		partial, err := b.partials(n, g)
		if err != nil {
			return nil, err
		}
		for i, child := range children {
			if active[child] && differentiable(n, i) {
				gradients[child] = b.add(gradients[child], partial(i))
			}
		}
	}
	out := make([]*ir.Value, len(weights))
	for i, w := range weights {
		if out[i] = gradients[w]; out[i] == nil {
			return nil, fmt.Errorf("the loss has no derivative in weight %q; a zeroth-order solver needs none", w.Name())
		}
	}
	return out, nil
}

// dependents finds the nodes that some source reaches along the accepted edges.
func dependents(order, sources gorgonia.Nodes, accept func(n *gorgonia.Node, operand int) bool) map[*gorgonia.Node]bool {
	reached := map[*gorgonia.Node]bool{}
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
	op, ok := n.Op().(gorgonia.SDOp)
	return !ok || op.DiffWRT(len(operands(n)))[operand]
}

// partials returns a function that lowers the gradient of one of n's operands.
func (b *builder) partials(n *gorgonia.Node, g *ir.Value) (func(operand int) *ir.Value, error) {
	if correct := b.correctedRule(n, g); correct != nil {
		return correct, nil
	}
	r, err := b.rule(n)
	if err != nil {
		return nil, fmt.Errorf("%v has no derivative (%w); a zeroth-order solver needs none", n.Op(), err)
	}
	in := scope{r.output: b.lowered[n], r.gradient: g}
	for i, child := range operands(n) {
		in[r.inputs[i]] = b.lowered[child]
	}
	return func(i int) *ir.Value {
		v, want := b.lower(r.partials[i], in), in[r.inputs[i]].Size()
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

func (b *builder) rule(n *gorgonia.Node) (r *rule, err error) {
	defer Recovered(&err, "SymDiff")
	key := ruleKey(n)
	if r := b.rules[key]; r != nil {
		return r, nil
	}
	op, ok := n.Op().(gorgonia.SDOp)
	if !ok {
		return nil, fmt.Errorf("%T lacks SymDiff", n.Op())
	}
	g := gorgonia.NewGraph()
	like := func(n *gorgonia.Node, opts ...gorgonia.NodeConsOpt) *gorgonia.Node {
		return gorgonia.NewUniqueNode(append(opts, gorgonia.WithType(n.Type()), gorgonia.WithShape(n.Shape()...), gorgonia.In(g))...)
	}
	r = &rule{gradient: like(n, gorgonia.WithName("gradient"))}
	for i, child := range operands(n) {
		r.inputs = append(r.inputs, like(child, gorgonia.WithName("operand "+strconv.Itoa(i))))
	}
	r.output = like(n, gorgonia.WithName("output"))
	r.partials, err = construct.Alone(func() (gorgonia.Nodes, error) {
		return op.SymDiff(slices.Clone(r.inputs), r.output, r.gradient)
	})
	if err != nil {
		return nil, err
	}
	if key != "" {
		b.rules[key] = r
	}
	return r, nil
}

// ruleKey is equal for nodes that share a rule, and empty for ops with a state
// or with settings that String leaves out.
func ruleKey(n *gorgonia.Node) string {
	op := inspect(n.Op())
	switch op.kind {
	case "elemUnaryOp", "elemBinOp", "linAlgBinOp", "reshapeOp", "transposeOp", "repeatOp", "sumOp", "maxOp", "softmaxOp", "sliceOp":
	default:
		return ""
	}
	var key strings.Builder
	key.WriteString(op.kind + op.op.String() + n.Dtype().Name())
	for _, node := range slices.Concat(operands(n), gorgonia.Nodes{n}) {
		key.WriteString(strconv.FormatBool(node.IsVector()) + strconv.FormatBool(node.IsScalar()))
		for _, extent := range node.Shape() {
			key.WriteString(" " + strconv.Itoa(extent))
		}
	}
	return key.String()
}

// faulty reports whether Gorgonia's derivative of n is wrong. It is for Log2,
// InverseSqrt and OuterProd, and for a Concat that has two equal parts a multiple
// of 256 apart, because a slice's hash keeps one byte of each bound.
func faulty(n *gorgonia.Node) bool {
	op := inspect(n.Op())
	switch op.kind {
	case "elemUnaryOp":
		f, _ := op.unary()
		return f == kernel.Log2 || f == kernel.InverseSqrt
	case "linAlgBinOp":
		kind, _, _ := op.product()
		return kind == outerProduct
	case "concatOp":
		seen, start := map[[2]int]bool{}, 0
		for _, part := range operands(n) {
			extent := part.Shape()[op.concatAxis()]
			if seen[[2]int{start % 256, extent}] {
				return true
			}
			seen[[2]int{start % 256, extent}] = true
			start += extent
		}
	}
	return false
}

// correctedRule stands in for a faulty rule, and is nil for the others.
func (b *builder) correctedRule(n *gorgonia.Node, g *ir.Value) func(operand int) *ir.Value {
	if !faulty(n) {
		return nil
	}
	op, y := inspect(n.Op()), b.lowered[n]
	var args []ir.View
	for _, child := range operands(n) {
		args = append(args, b.lowered[child].As(child.Shape()...))
	}
	f, _ := op.unary()
	return func(i int) *ir.Value {
		switch {
		case g.Boxed():
			panic(fmt.Sprintf("Gorgonia's derivative of %v is wrong; give the whole graph one float type", n.Op()))
		case op.kind == "concatOp":
			return b.Copy(parts(g.As(n.Shape()...), op.concatAxis(), args)[i])
		case op.kind == "linAlgBinOp":
			matrix, other := g.As(1, args[0].Size(), args[1].Size()), args[1-i]
			return b.Product(matrix.Permute(0, 1+i, 2-i), other.Base.As(1, other.Size(), 1))
		case f == kernel.Log2:
			return b.Arithmetic(kernel.Div, g, b.Scale(args[0].Base, math.Ln2))
		}
		return b.Arithmetic(kernel.Mul, g, b.Scale(b.Unary(kernel.Cube, y), -0.5))
	}
}
