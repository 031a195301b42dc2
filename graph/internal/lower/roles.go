package lower

import (
	"slices"

	"gorgonia.org/gorgonia"
)

type set map[*gorgonia.Node]bool

func setOf(nodes gorgonia.Nodes) set {
	s := make(set, len(nodes))
	for _, n := range nodes {
		s[n] = true
	}
	return s
}

// roles sorts the nodes of a graph by what a user expects of them.
type roles struct {
	nodes      gorgonia.Nodes // each after its operands
	inside     set
	roots      gorgonia.Nodes // and whatever else a user is likely to look at
	weights    gorgonia.Nodes // the inputs that Grad gave a gradient
	statements gorgonia.Nodes
	backward   set // gradients, and what is computed from them
	forward    set // what the roots and statements that need no gradient read
}

func rolesIn(plan Plan) roles {
	o := roles{nodes: ancestry(plan.Nodes...)}
	o.inside = setOf(o.nodes)
	costs := costsAmong(plan.Nodes)
	isCost, asked, used := setOf(costs), setOf(plan.Roots), make(set, len(o.nodes))
	for _, n := range o.nodes {
		for _, operand := range operands(n) {
			used[operand] = used[operand] || !isStatement(n)
		}
	}
	for _, n := range plan.Nodes {
		switch {
		case isStatement(n):
			o.statements = append(o.statements, n)
		case n.Op() == nil:
			if o.inside[n.Deriv()] { // a subgraph's nodes point at the gradients of the whole
				o.weights = append(o.weights, n)
			}
		// Grad also builds the gradients that nobody asked for, such as the data's.
		case computed(n) && (isCost[n] || asked[n] || !used[n] && !madeByGrad(n)):
			o.roots = append(o.roots, n)
		}
	}
	o.findBackward(costs)
	o.forward = setOf(ancestry(slices.DeleteFunc(slices.Concat(o.roots, o.statements), func(n *gorgonia.Node) bool { return o.backward[n] })...))
	o.addRootsUnderGradients(plan.Nodes)
	return o
}

// costsAmong finds where differentiation began. One cost may lie under another.
func costsAmong(nodes gorgonia.Nodes) (costs gorgonia.Nodes) {
	under := set{}
	for _, n := range nodes {
		if n.Deriv() != nil {
			for _, operand := range operands(n) {
				under[operand] = true
			}
		}
	}
	for _, n := range nodes {
		if n.Deriv() != nil && n.Op() != nil && (!under[n] || seeded(n)) {
			costs = append(costs, n)
		}
	}
	return costs
}

// seeded reports whether n's gradient is the constant that Grad starts from.
func seeded(n *gorgonia.Node) bool {
	return n.Deriv() != nil && len(declared(n)) == 0 && inspect(n.Deriv().Op()).constant()
}

func (o *roles) findBackward(costs gorgonia.Nodes) {
	o.backward = set{}
	for _, n := range o.nodes {
		if d := n.Deriv(); d != nil && len(operands(d)) > 0 {
			o.backward[d] = true
		}
	}
	if len(o.backward) == 0 {
		return
	}
	underCost := setOf(ancestry(costs...))
	for _, n := range o.nodes {
		o.backward[n] = !underCost[n] && (o.backward[n] || slices.ContainsFunc(operands(n), func(operand *gorgonia.Node) bool { return o.backward[operand] }))
	}
}

// addRootsUnderGradients finds the user's roots that only gradients read. Gorgonia
// merges equal nodes, so a prediction Sigmoid(z) is also the slope of Softplus(z). One
// that was built before Grad is known by its place. After Grad, any function of one
// forward node may be the user's.
func (o *roles) addRootsUnderGradients(inOrderBuilt gorgonia.Nodes) {
	beforeGrad, known := true, setOf(o.roots)
	for _, n := range inOrderBuilt {
		beforeGrad = beforeGrad && !o.backward[n]
		if o.forward[n] || o.backward[n] || known[n] || !computed(n) || auxiliary(n) {
			continue
		}
		if beforeGrad || inspect(n.Op()).kind == "elemUnaryOp" && o.forward[operands(n)[0]] {
			o.roots = append(o.roots, n)
		}
	}
}

// auxiliary reports whether n is one of the nodes inside a broadcast or a convolution,
// which are large and which users are not handed.
func auxiliary(n *gorgonia.Node) bool {
	switch inspect(n.Op()).kind {
	case "im2colOp", "repeatOp", "sizeOp":
		return true
	case "reshapeOp":
		return auxiliary(operands(n)[0])
	case "linAlgBinOp":
		patches := operands(n)[0]
		return kindOf(patches) == "reshapeOp" && kindOf(operands(patches)[0]) == "im2colOp"
	}
	return false
}
