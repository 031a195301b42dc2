package lower

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
)

// followGrad stores the gradients that Grad built. They are lowered as it wrote them
// or, if it used a faulty rule, derived again.
func (b *graphBuilder) followGrad() error {
	gradients, err := b.corrected()
	if err != nil {
		return err
	}
	targets, sharers := slices.Clone(b.weights), map[*gorgonia.Node]int{}
	for _, w := range b.weights {
		sharers[w.Deriv()]++
	}
	for _, n := range b.plan.Only {
		if b.inside[n] && computed(n) && b.inside[n.Deriv()] {
			targets = append(targets, n)
		}
	}
	only := setOf(b.plan.Only)
	for _, n := range targets {
		d, v := n.Deriv(), gradients[n]
		if v == nil {
			v = b.lower(d, b.lowered)
		}
		if v.Size() != ir.Size(b.shape(n)) {
			return fmt.Errorf("the gradient of %q has shape %v, want %v", n.Name(), d.Shape(), n.Shape())
		}
		g := b.gradient(v, n, b.plan.Accumulate && (len(only) == 0 || only[n]))
		if computed(d) && d.Shape().Eq(n.Shape()) {
			g.Holder, g.Shared = d, sharers[d] > 1
		}
		b.graph.Gradients = append(b.graph.Gradients, g)
	}
	return nil
}

// gradient stores v in a slot of its own, because solvers write to it.
func (b *graphBuilder) gradient(v *ir.Value, n *gorgonia.Node, accumulate bool) Gradient {
	g := Gradient{Result: b.resultIn(nil, v, n), Accumulate: accumulate, Table: b.table(v, n, ir.Forward)}
	if g.Table == nil {
		g.Slot = b.Store("∂"+label(n), v, ir.Forward)
	}
	g.Transient = accumulate
	return g
}

// corrected derives the gradients of every cost over a faulty op, and has them stand
// for the nodes that Grad built.
func (b *graphBuilder) corrected() (scope, error) {
	if !slices.ContainsFunc(b.nodes, func(n *gorgonia.Node) bool { return b.backward[n] }) {
		return nil, nil
	}
	// A subgraph may hold a gradient without its cost, or without the faulty op.
	all := b.plan.Graph.AllNodes()
	if b.plan.Roots == nil {
		all = b.plan.Nodes
	}
	var fault *gorgonia.Node
	for _, n := range all {
		if n.Deriv() != nil && b.inside[n.Deriv()] && b.faulty(n) {
			fault = n
		}
	}
	if fault == nil {
		return nil, nil
	}
	costs := slices.DeleteFunc(costsAmong(all), func(n *gorgonia.Node) bool { return !b.inside[n.Deriv()] })
	order, gradients := ancestry(costs...), scope{}
	if overlap(order, costs) {
		return nil, fmt.Errorf("the derivative that Gorgonia wrote for %v is wrong, and cannot be corrected where two costs share a differentiated node", fault.Op())
	}
	for _, cost := range costs {
		b.lower(cost, b.lowered)
		gradients[cost] = b.lower(cost.Deriv(), b.lowered)
	}
	isCost := setOf(costs)
	if err := b.propagate(order, gradients, func(n *gorgonia.Node) bool { return n.Deriv() != nil && !isCost[n] }); err != nil {
		return nil, err
	}
	// Several nodes may share the one that Grad built, and it is the weights' that users see.
	for _, n := range slices.Concat(b.weights, order) {
		if d := n.Deriv(); d != nil && isFloat(n) && b.lowered[n] != nil {
			gradients[n] = b.orZero(gradients[n], n)
			b.standFor(d, gradients[n], n)
		}
	}
	return gradients, nil
}

// standFor makes v, the gradient of n, the value of d.
func (b *builder) standFor(d *gorgonia.Node, v *ir.Value, n *gorgonia.Node) {
	if b.lowered[d] != nil || ir.Size(declared(d)) != ir.Size(declared(n)) {
		return
	}
	b.lowered[d] = v
	if shape, ok := b.reshaped[n]; ok {
		b.reshaped[d] = shape
	}
}

// overlap reports whether two calls of Grad met. The second then leaves the first's
// gradients as they are, and the graph does not say which was the first.
func overlap(order, costs gorgonia.Nodes) bool {
	top := map[*gorgonia.Node]*gorgonia.Node{}
	for _, n := range slices.Backward(order) {
		if top[n] == nil && slices.Contains(costs, n) {
			top[n] = n
		}
		for i, operand := range operands(n) {
			if top[n] == nil || operand.Deriv() == nil || !differentiable(n, i) {
				continue
			}
			if top[operand] != nil && top[operand] != top[n] {
				return true
			}
			top[operand] = top[n]
		}
	}
	return false
}

func (b *builder) orZero(g *ir.Value, n *gorgonia.Node) *ir.Value {
	if g != nil {
		return g
	}
	return b.filled(0, n)
}

// filled returns a value like n's, with every element x.
func (b *builder) filled(x float64, n *gorgonia.Node) *ir.Value {
	v := b.Copy(b.Constant(x).Spread(b.shape(n)))
	if to := b.foreign(n); to != nil {
		return b.box(v, b.shape(n), to)
	}
	return v
}

// differentiate gives every float node the gradient of the sum of the roots, as
// Gorgonia's Lisp machine does. Those of the inputs add up across runs.
func (b *graphBuilder) differentiate() error {
	read := make(set, len(b.nodes))
	for _, n := range b.nodes {
		for _, operand := range operands(n) {
			read[operand] = read[operand] || b.forward[n] && !isStatement(n)
		}
	}
	gradients := make(scope, len(b.nodes))
	for _, n := range b.roots {
		switch {
		case b.backward[n] && ir.Size(declared(n)) == 1:
			return fmt.Errorf("the root %s holds a gradient from gorgonia.Grad, which the Lisp machine cannot differentiate; take that gradient with graph.Grad", n.Name())
		case read[n] || !b.forward[n]:
		case ir.Size(declared(n)) > 1 && !b.plan.AnyRoots:
			return fmt.Errorf("the root %s has shape %v, but a cost must be a scalar; use ExecuteFwdOnly, or a subgraph of the cost", n.Name(), n.Shape())
		case isFloat(n):
			gradients[n] = b.filled(1, n)
		}
	}
	b.skipUnderived = true
	if err := b.propagate(b.nodes, gradients, func(n *gorgonia.Node) bool { return n.Op() == nil || computed(n) }); err != nil {
		return err
	}
	b.graph.Gradients = make([]Gradient, 0, len(b.nodes))
	for _, n := range b.nodes {
		switch {
		case !b.forward[n] && n.Op() != nil || isStatement(n) || !isFloat(n):
		case n.Op() == nil:
			b.graph.Gradients = append(b.graph.Gradients, b.gradient(b.orZero(gradients[n], n), n, true))
		case computed(n):
			g := Gradient{Result: b.result(b.orZero(gradients[n], n), n)}
			g.Transient = true
			b.graph.Gradients = append(b.graph.Gradients, g)
		}
	}
	return nil
}
