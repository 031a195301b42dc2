package compiler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
)

// A Whole is an entire graph, compiled. It shows its results where a tape would.
type Whole interface {
	Run(seed uint64) error
	Stale() bool
	Fallbacks() []string
	Dump() string
}

// CompileWhole compiles a graph in the float type that most of its nodes have.
func CompileWhole(g *gorgonia.ExprGraph, config Config) (_ Whole, err error) {
	defer recovered(&err, "cannot compile the graph")
	lead := 0
	for _, n := range g.AllNodes() {
		switch {
		case n.Type() == nil: // a statement
		case n.Dtype() == tensor.Float32:
			lead++
		case n.Dtype() == tensor.Float64:
			lead--
		}
	}
	if lead > 0 {
		return compileWhole[float32](survey(g), config)
	}
	return compileWhole[float64](survey(g), config)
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

type whole[T Float] struct {
	*Program[T]
	effects []func() error
}

// A result is an output as a Gorgonia value.
type result struct {
	value *value
	slot  *slot
	like  *gorgonia.Node
}

func compileWhole[T Float](o outline, config Config) (Whole, error) {
	b := newBuilder(dense.Dtype[T](), config.Evaluation)
	output := func(v *value, like *gorgonia.Node, name string) result {
		return result{v, b.store(name, v, Forward), like}
	}
	var roots, gradients, sources []result
	for _, n := range o.roots {
		roots = append(roots, output(b.lower(n, b.lowered), n, n.Name()))
	}
	values, err := b.weightGradients(o)
	if err != nil {
		return nil, err
	}
	for i, w := range o.weights {
		if values[i].size() != product(w.Shape()) {
			return nil, fmt.Errorf("the gradient of %q has shape %v, want %v", w.Name(), w.Deriv().Shape(), w.Shape())
		}
		gradients = append(gradients, output(values[i], w, "∂"+w.Name()))
	}
	for _, n := range o.statements {
		source := operands(n)[len(operands(n))-1]
		sources = append(sources, output(b.lower(source, b.lowered), source, source.Name()))
	}
	optimize[T](&b.code)

	m := &whole[T]{Program: generate[T](b, config.Pool)}
	for _, r := range roots {
		m.effects = append(m.effects, show(r.like, m.getter(r)))
	}
	sharers := map[*gorgonia.Node]int{}
	for _, w := range o.weights {
		sharers[w.Deriv()]++
	}
	for _, r := range gradients {
		m.effects = append(m.effects, showGradient(r.like, m.getter(r), sharers[r.like.Deriv()] > 1))
	}
	for i, n := range o.statements {
		m.effects = append(m.effects, execute(n, m.getter(sources[i])))
	}
	return m, nil
}

// weightGradients lowers the gradients as Grad wrote them or, where it used a
// faulty rule, derives them again.
func (b *builder) weightGradients(o outline) ([]*value, error) {
	if i := slices.IndexFunc(o.nodes, func(n *gorgonia.Node) bool { return n.Deriv() != nil && faulty(n) }); i >= 0 && len(o.weights) > 0 {
		if len(o.costs) != 1 {
			return nil, fmt.Errorf("the derivative that Gorgonia wrote for %v is wrong, and can be corrected only in a graph with one cost", o.nodes[i].Op())
		}
		cost := o.costs[0]
		values, err := b.derive(cost, scope{cost: b.lower(cost.Deriv(), b.lowered)}, o.weights)
		for i, v := range values {
			if d := o.weights[i].Deriv(); product(d.Shape()) == v.size() {
				b.lowered[d] = cmp.Or(b.lowered[d], v)
			}
		}
		return values, err
	}
	values := make([]*value, len(o.weights))
	for i, w := range o.weights {
		values[i] = b.lower(w.Deriv(), b.lowered)
	}
	return values, nil
}

// getter gives a result its memory, and returns what yields it after a run.
func (m *whole[T]) getter(r result) func() gorgonia.Value {
	if box := m.boxes[r.value]; box != nil {
		return func() gorgonia.Value { return *box }
	}
	v, data := newValue[T](r.like.Shape(), r.like.IsScalar())
	m.adopt(r.slot, data)
	return func() gorgonia.Value { return v }
}

// Run runs the graph and shows the results.
func (m *whole[T]) Run(seed uint64) (err error) {
	defer recovered(&err, "cannot run the graph")
	if err := m.Start(seed); err != nil {
		return err
	}
	for _, norm := range m.norms {
		if norm.training {
			m.move(norm)
			dense.Memory[T](norm.scale)[0] = 1
		}
	}
	for _, effect := range m.effects {
		err = errors.Join(err, effect())
	}
	return err
}
