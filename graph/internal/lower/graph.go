package lower

import (
	"cmp"
	"slices"
	"strconv"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Plan says what a machine should compute.
type Plan struct {
	Graph *gorgonia.ExprGraph // that the nodes belong to, also if they are a subgraph
	Nodes gorgonia.Nodes      // in the order they were built
	Roots gorgonia.Nodes      // those that a subgraph was cut for

	Evaluation    bool
	Everything    bool // every node gets its value
	Differentiate bool // every node gets the gradient of the roots' sum, without Grad
	AnyRoots      bool // and those need not be scalars

	Accumulate bool           // gradients add up across runs
	Only       gorgonia.Nodes // for these nodes; nil means every input
}

// NewPlan takes the nodes that a graph or a subgraph has now.
func NewPlan(g *gorgonia.ExprGraph) Plan {
	plan := Plan{Graph: g, Nodes: slices.Clone(g.AllNodes())}
	if i := slices.IndexFunc(plan.Nodes, func(n *gorgonia.Node) bool { return n.Op() == nil }); i >= 0 && plan.Nodes[i].Graph() != g {
		plan.Graph, plan.Roots = plan.Nodes[i].Graph(), g.Roots()
		slices.SortFunc(plan.Nodes, func(a, b *gorgonia.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	}
	return plan
}

// A Graph is an entire graph, and where a tape would put its results.
type Graph struct {
	*Unit
	Dtype      tensor.Dtype // the float type that most of the nodes have
	Values     []Result     // each after its operands
	Gradients  []Gradient
	Statements []Statement
	Hidden     gorgonia.Nodes // the computed nodes that get no value, and must not keep an old one
}

// A Result is an output with the type of a node. Several may share a slot.
type Result struct {
	Value     *ir.Value
	Slot      *ir.Slot
	Node      *gorgonia.Node
	Shape     []int // the true one
	Scalar    bool
	Transient bool // no user is likely to keep it past the run
}

// A Gradient is the gradient of its Node.
type Gradient struct {
	Result
	Holder     *gorgonia.Node // the node that Grad made for it, unless that is a constant or has another shape
	Shared     bool           // which is another weight's gradient too
	Accumulate bool
	Table      *Table // if set, it stands in for the Result's value and slot
}

// A Statement copies a result to a Read's destination, or else to the target of a Set.
type Statement struct {
	Result
	Into   *gorgonia.Value
	Target *gorgonia.Node
}

type graphBuilder struct {
	*builder
	roles
	plan  Plan
	graph *Graph
	slots map[*ir.Value]*ir.Slot
}

// NewGraph lowers a graph.
func NewGraph(plan Plan) (_ *Graph, err error) {
	b := graphBuilder{builder: newBuilder(leadingType(plan.Nodes), plan.Evaluation, len(plan.Nodes)), roles: rolesIn(plan), plan: plan}
	if err := checkSecondGrad(b.nodes); err != nil {
		return nil, err
	}
	count := 0
	if plan.Everything {
		count = len(plan.Nodes)
	}
	b.graph, b.slots = &Graph{Unit: b.Unit, Dtype: b.dtype, Values: make([]Result, 0, count)}, make(map[*ir.Value]*ir.Slot, 2*count)
	for _, n := range b.roots {
		if !b.backward[n] {
			b.lower(n, b.lowered)
		}
	}
	if plan.Differentiate {
		err = b.differentiate()
	} else {
		err = b.followGrad()
	}
	if err != nil {
		return nil, err
	}
	b.storeValues()
	for _, n := range b.statements {
		b.graph.Statements = append(b.graph.Statements, b.statement(n))
	}
	return b.graph, nil
}

// storeValues stores the nodes that the plan asks for. A forward node that another
// machine has filled is one, since its user evidently wants it.
func (b *graphBuilder) storeValues() {
	roots, held := setOf(b.roots), set{}
	for _, g := range b.graph.Gradients {
		held[g.Holder] = true
	}
	var watched gorgonia.Nodes
	for _, n := range b.nodes {
		if !computed(n) || held[n] {
			continue
		}
		visible := roots[n] || b.forward[n] && !auxiliary(n)
		if b.plan.Everything || roots[n] || visible && Holds(n) {
			r := b.result(b.lower(n, b.lowered), n)
			r.Transient = !visible
			b.graph.Values = append(b.graph.Values, r)
		} else if b.graph.Hidden = append(b.graph.Hidden, n); visible {
			watched = append(watched, n)
		}
	}
	b.stale = append(b.stale, func() bool { return slices.ContainsFunc(watched, Holds) })
}

// result stores v. A reshape shares the slot of what it reshapes.
func (b *graphBuilder) result(v *ir.Value, like *gorgonia.Node) Result {
	for v.Op == ir.OpCopy && v.Args[0].Entire() {
		v = v.Args[0].Base
	}
	if b.slots[v] == nil {
		b.slots[v] = b.Store(label(like), v, ir.Forward)
	}
	r := b.resultIn(b.slots[v], v, like)
	if r.Scalar && b.plan.Everything && kindOf(like) == "tensordotOp" {
		r.Scalar, r.Shape = false, []int{1} // as Gorgonia's machines have it
	}
	return r
}

func (b *builder) resultIn(slot *ir.Slot, v *ir.Value, like *gorgonia.Node) Result {
	return Result{Value: v, Slot: slot, Node: like, Shape: b.shape(like), Scalar: like.IsScalar() && v.Size() == 1}
}

// label names a node for the dump. Name is slow to make one up.
func label(n *gorgonia.Node) string {
	if name := *nameField.of(n); name != "" {
		return name
	}
	return "node " + strconv.FormatInt(n.ID(), 10)
}

func (b *builder) statement(n *gorgonia.Node) Statement {
	source := operands(n)[len(operands(n))-1]
	v := b.lower(source, b.lowered)
	s := Statement{Result: b.resultIn(b.Store(label(source), v, ir.Forward), v, source), Target: operands(n)[0]}
	s.Transient = true
	if op := inspect(n.Op()); op.kind == "readOp" {
		s.Into, s.Target = op.destination(), nil
	}
	return s
}

func leadingType(nodes gorgonia.Nodes) tensor.Dtype {
	lead := 0
	for _, n := range nodes {
		switch {
		case isStatement(n):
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
