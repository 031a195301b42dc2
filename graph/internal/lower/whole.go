package lower

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Whole is an entire graph, and where a tape would show its results.
type Whole struct {
	*Unit
	Graph      *gorgonia.ExprGraph // that the nodes belong to, also if they are a subgraph
	Dtype      tensor.Dtype        // the float type that most of the nodes have
	Roots      []Result
	Gradients  []WeightGradient
	Statements []Statement
}

// A Result is an output with the shape and type of a node.
type Result struct {
	Value *ir.Value
	Slot  *ir.Slot
	Node  *gorgonia.Node
	Shape []int // the true one
}

// A WeightGradient is the gradient of its Node.
type WeightGradient struct {
	Result
	Bindable bool // the node that Grad made can hold it: that is no constant, and has its shape
	Shared   bool // that node is another weight's gradient too
}

// A Statement copies a result to a Read's destination, or else to the target of a Set.
type Statement struct {
	Result
	Into   *gorgonia.Value
	Target *gorgonia.Node
}

// NewWhole lowers a graph.
func NewWhole(g *gorgonia.ExprGraph, evaluation bool) (_ *Whole, err error) {
	defer Recovered(&err, "cannot compile the graph")
	o := survey(g)
	b := newBuilder(leadingType(o.nodes), evaluation)
	whole := &Whole{Unit: b.Unit, Dtype: b.dtype}
	for _, n := range o.nodes {
		if n.IsVar() {
			whole.Graph = n.Graph()
		}
	}
	output := func(v *ir.Value, like *gorgonia.Node, name string) Result {
		return Result{v, b.Store(name, v, ir.Forward), like, b.shape(like)}
	}
	for _, n := range o.roots {
		whole.Roots = append(whole.Roots, output(b.lower(n, b.lowered), n, n.Name()))
	}
	values, err := b.weightGradients(o)
	if err != nil {
		return nil, err
	}
	sharers := map[*gorgonia.Node]int{}
	for _, w := range o.weights {
		sharers[w.Deriv()]++
	}
	for i, w := range o.weights {
		d := w.Deriv()
		if values[i].Size() != ir.Size(w.Shape()) {
			return nil, fmt.Errorf("the gradient of %q has shape %v, want %v", w.Name(), d.Shape(), w.Shape())
		}
		bindable := d.Op() != nil && !inspect(d.Op()).constant() && d.Shape().Eq(w.Shape())
		whole.Gradients = append(whole.Gradients, WeightGradient{output(values[i], w, "∂"+w.Name()), bindable, sharers[d] > 1})
	}
	for _, n := range o.statements {
		whole.Statements = append(whole.Statements, b.statement(n))
	}
	return whole, nil
}

func (b *builder) statement(n *gorgonia.Node) Statement {
	source := operands(n)[len(operands(n))-1]
	v := b.lower(source, b.lowered)
	s := Statement{Result: Result{v, b.Store(source.Name(), v, ir.Forward), source, b.shape(source)}, Target: operands(n)[0]}
	if op := inspect(n.Op()); op.kind == "readOp" {
		s.Into, s.Target = op.destination(), nil
	}
	return s
}

func leadingType(nodes gorgonia.Nodes) tensor.Dtype {
	lead := 0
	for _, n := range nodes {
		switch {
		case n.Type() == nil: // a statement
		case n.Dtype() == tensor.Float32:
			lead++
		case n.Dtype() == tensor.Float64:
			lead--
		}
	}
	if lead > 0 {
		return tensor.Float32
	}
	return tensor.Float64
}

// An outline says which nodes of a graph a user can see the results of.
type outline struct {
	nodes      gorgonia.Nodes
	roots      gorgonia.Nodes
	costs      gorgonia.Nodes // where differentiation began
	weights    gorgonia.Nodes
	statements gorgonia.Nodes
}

func survey(g *gorgonia.ExprGraph) outline {
	o := outline{nodes: g.AllNodes()}
	used, underCost := map[*gorgonia.Node]bool{}, map[*gorgonia.Node]bool{}
	for _, n := range o.nodes {
		for _, operand := range operands(n) {
			used[operand] = used[operand] || n.Type() != nil
			underCost[operand] = underCost[operand] || n.Deriv() != nil
		}
	}
	for _, n := range o.nodes {
		switch {
		case n.Type() == nil:
			o.statements = append(o.statements, n)
		case n.Op() == nil:
			if n.Deriv() != nil {
				o.weights = append(o.weights, n)
			}
		case n.Deriv() != nil && !underCost[n]:
			o.costs, o.roots = append(o.costs, n), append(o.roots, n)
		// Grad also builds the gradients that nobody asked for, such as the data's.
		case !used[n] && !madeByGrad(n) && !inspect(n.Op()).constant():
			o.roots = append(o.roots, n)
		}
	}
	if len(o.nodes) > 0 && !slices.ContainsFunc(o.nodes, func(n *gorgonia.Node) bool { return n.Graph() == g }) {
		o.confine(g.Roots())
	}
	return o
}

// confine fits the outline to a subgraph. Its nodes still point at the gradients
// of the graph it was cut from, and one of its roots may read another.
func (o *outline) confine(roots gorgonia.Nodes) {
	inside, shown := map[*gorgonia.Node]bool{}, map[*gorgonia.Node]bool{}
	for _, n := range o.nodes {
		inside[n] = true
	}
	o.weights = slices.DeleteFunc(o.weights, func(w *gorgonia.Node) bool { return !inside[w.Deriv()] })
	for _, w := range o.weights {
		shown[w.Deriv()] = true
	}
	for _, n := range o.roots {
		shown[n] = true
	}
	for _, n := range roots {
		if !shown[n] && n.Type() != nil && n.Op() != nil && !inspect(n.Op()).constant() {
			o.roots = append(o.roots, n)
		}
	}
}

// weightGradients lowers the gradients as Grad wrote them or, where it used a
// faulty rule, derives them again.
func (b *builder) weightGradients(o outline) ([]*ir.Value, error) {
	if i := slices.IndexFunc(o.nodes, func(n *gorgonia.Node) bool { return n.Deriv() != nil && b.faulty(n) }); i >= 0 && len(o.weights) > 0 {
		if len(o.costs) != 1 {
			return nil, fmt.Errorf("the derivative that Gorgonia wrote for %v is wrong, and can be corrected only in a graph with one cost", o.nodes[i].Op())
		}
		cost := o.costs[0]
		values, err := b.derive(cost, scope{cost: b.lower(cost.Deriv(), b.lowered)}, o.weights)
		for i, v := range values {
			if d := o.weights[i].Deriv(); ir.Size(d.Shape()) == v.Size() {
				b.lowered[d] = cmp.Or(b.lowered[d], v)
			}
		}
		return values, err
	}
	values := make([]*ir.Value, len(o.weights))
	for i, w := range o.weights {
		values[i] = b.lower(w.Deriv(), b.lowered)
	}
	return values, nil
}
