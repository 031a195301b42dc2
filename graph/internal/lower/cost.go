package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A term is a node's share of a cost: the sum of its elements, times/over.
// The factor stays a fraction so that a mean's 1/J cancels exactly.
type term struct {
	node        *gorgonia.Node
	times, over *ir.Value
	summed      bool // the cost takes Sum or Mean of the node
}

// A split writes a cost as the mean, over samples, of each one's own terms plus
// the common ones.
type split struct {
	samples     int
	own, common []term
}

// split finds the per-sample losses in a loss node, given its ancestry.
func (b *builder) split(order, weights gorgonia.Nodes) split {
	loss := order[len(order)-1]
	one, shape := b.Constant(1), b.shape(loss)
	if size := ir.Size(shape); size > 1 {
		return split{samples: shape[0], own: []term{{node: loss, times: one, over: b.Constant(float64(size))}}}
	}
	trained := dependents(order, weights, readsElements)
	whole := term{node: loss, times: one, over: one}
	terms := b.terms(whole, trained)

	// Penalties are sums too, so the terms most like a loss on data win.
	rank := rankAsData(order, trained)
	s, best := split{samples: 1}, 0
	for _, t := range terms {
		if r := rank(t); r > best {
			best, s.samples = r, b.shape(t.node)[0]
		}
	}
	if best == 0 {
		return split{samples: 1, own: []term{whole}}
	}
	for _, t := range terms {
		if rank(t) == best && b.shape(t.node)[0] == s.samples {
			s.own = append(s.own, t)
		} else {
			s.common = append(s.common, t)
		}
	}
	return s
}

// readsElements reports whether a node depends on more than its operand's shape.
func readsElements(n *gorgonia.Node, _ int) bool { return inspect(n.Op()).kind != "sizeOp" }

// maxVisits bounds how often terms opens one node, since sums of shared nodes
// could otherwise double its work at every level.
const maxVisits = 8

// terms opens the sums, signs and constant factors at the top of a scalar.
func (b *builder) terms(whole term, trained map[*gorgonia.Node]bool) []term {
	var out []term
	visits := map[*gorgonia.Node]int{}
	var open func(t term)
	open = func(t term) {
		op, children := inspect(t.node.Op()), operands(t.node)
		part := func(i int) term { return term{node: children[i], times: t.times, over: t.over} }
		scaled := func(i int, by *ir.Value) term {
			return term{node: children[i], times: b.Arithmetic(kernel.Mul, t.times, by), over: t.over}
		}
		unary, isUnary := op.unary()
		binary, isBinary := op.binary()
		visits[t.node]++
		switch {
		case !trained[t.node] || visits[t.node] > maxVisits:
			out = append(out, t)
		case op.kind == "sumOp" && ir.Size(b.shape(children[0])) > 1:
			out = append(out, term{children[0], t.times, t.over, true})
		case op.kind == "sumOp" || op.kind == "reshapeOp":
			open(part(0))
		case isUnary && unary == kernel.Neg:
			open(scaled(0, b.Constant(-1)))
		case isBinary && binary == kernel.Add:
			open(part(0))
			open(part(1))
		case isBinary && binary == kernel.Sub:
			open(part(0))
			open(scaled(1, b.Constant(-1)))
		case isBinary && binary == kernel.Mul && !trained[children[0]]:
			open(scaled(1, b.lowered[children[0]]))
		case isBinary && binary == kernel.Mul && !trained[children[1]]:
			open(scaled(0, b.lowered[children[1]]))
		case isBinary && binary == kernel.Div && !trained[children[1]]:
			open(term{node: children[0], times: t.times, over: b.Arithmetic(kernel.Mul, t.over, b.lowered[children[1]])})
		default:
			out = append(out, t)
		}
	}
	open(whole)
	return out
}

// rankAsData returns a score of how surely a term is a loss on data: 0 if it
// reads no data or is no sum, 1 if it pairs each weight with its own datum, as a
// pull towards earlier weights does, and 2 otherwise.
func rankAsData(order gorgonia.Nodes, trained map[*gorgonia.Node]bool) func(term) int {
	var data, mixers gorgonia.Nodes
	for _, n := range order {
		children := operands(n)
		if len(children) == 0 && !trained[n] && ir.Size(declared(n)) > 1 || isFuncOp(n) {
			data = append(data, n)
		}
		kind := inspect(n.Op()).kind
		elementwise := kind == "elemUnaryOp" || kind == "elemBinOp" || kind == "reshapeOp"
		if slices.ContainsFunc(children, func(child *gorgonia.Node) bool {
			return trained[child] && (!elementwise || ir.Size(declared(child)) != ir.Size(declared(n)))
		}) && trained[n] {
			mixers = append(mixers, n)
		}
	}
	readsData, mixes := dependents(order, data, readsElements), dependents(order, mixers, readsElements)
	return func(t term) int {
		switch {
		case !t.summed || !readsData[t.node]:
			return 0
		case !mixes[t.node]:
			return 1
		}
		return 2
	}
}

// factor returns a term's factor times count.
func (b *builder) factor(t term, count int) *ir.Value {
	return b.Arithmetic(kernel.Div, b.Scale(t.times, float64(count)), t.over)
}

// losses lowers the per-sample losses, and the part common to them.
func (b *builder) losses(s split) (losses, common *ir.Value) {
	for _, t := range s.own {
		v := b.lowered[t.node]
		rows := b.Reduce(ir.OpSum, v, s.samples, v.Size()/s.samples, 1)
		losses = b.add(losses, b.Arithmetic(kernel.Mul, rows, b.factor(t, s.samples)))
	}
	for _, t := range s.common {
		v := b.lowered[t.node]
		common = b.add(common, b.Arithmetic(kernel.Mul, b.Reduce(ir.OpSum, v, 1, v.Size(), 1), b.factor(t, 1)))
	}
	if common == nil {
		return losses, nil
	}
	return b.add(losses, common), common
}

// seeds lowers the gradients of Σ cⱼ·lossⱼ in the terms' nodes.
func (b *builder) seeds(s split, c *ir.Value) scope {
	seeds := make(scope, len(b.lowered)) // the other gradients will join them
	for _, t := range s.own {
		each := b.Arithmetic(kernel.Mul, c, b.factor(t, s.samples))
		width := b.lowered[t.node].Size() / s.samples
		seeds[t.node] = b.add(seeds[t.node], b.Copy(each.As(s.samples).Insert(1, width, 0)))
	}
	for _, t := range s.common {
		all := b.Arithmetic(kernel.Mul, b.Reduce(ir.OpSum, c, 1, s.samples, 1), b.factor(t, 1))
		seeds[t.node] = b.add(seeds[t.node], b.Copy(all.Spread(b.shape(t.node))))
	}
	return seeds
}
