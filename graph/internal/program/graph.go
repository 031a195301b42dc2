package program

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/tally"
)

// A Graph is an entire graph, compiled. It publishes its results where a tape would.
type Graph interface {
	Run(seed uint64) error
	Free()
	Stale() bool
	Fallbacks() []string
	Dump() string
}

// A ResultPolicy says how a Graph treats its results.
type ResultPolicy struct {
	Renew              bool // each run gets new memory for what a user may keep
	RenewReads         bool // and so does the destination of a Read, which is otherwise overwritten
	Edited             bool // a user may write to any row of a table's gradient, at any step
	WatchNaN, WatchInf bool
	Engine             tensor.Engine // for what the user goes on to do with a result
}

// CompileGraph compiles a graph in the float type that most of its nodes have.
func CompileGraph(plan lower.Plan, policy ResultPolicy, config Config) (_ Graph, err error) {
	defer lower.Recovered(&err, "cannot compile the graph")
	code, err := lower.NewGraph(plan)
	if err != nil {
		return nil, err
	}
	if len(code.Gradients) > 0 && !plan.Everything {
		code.Limit = activationLimit(plan.Graph, code.Dtype)
	}
	if code.Dtype == tensor.Float32 {
		return compileGraph[float32](code, plan.Graph, policy, config)
	}
	return compileGraph[float64](code, plan.Graph, policy, config)
}

type typedGraph[T kernel.Float] struct {
	*Program[T]
	ResultPolicy
	passes *tally.Passes

	values     []publishedValue[T]
	gradients  []publishedGradient[T]
	tables     []publishedTable[T]
	statements []func() error
	hidden     gorgonia.Nodes
	renewed    []*[]T
	ran        bool
}

type publishedValue[T kernel.Float] struct {
	*output[T]
	node         *gorgonia.Node
	keepGradient bool
}

func compileGraph[T kernel.Float](code *lower.Graph, graph *gorgonia.ExprGraph, policy ResultPolicy, config Config) (Graph, error) {
	p, err := generate[T](graph, code.Unit, config)
	if err != nil {
		return nil, err
	}
	p.engine = policy.Engine
	m := &typedGraph[T]{Program: p, ResultPolicy: policy, passes: tally.Of(graph), hidden: code.Hidden}
	m.values, m.gradients = slices.Grow(m.values, len(code.Values)), slices.Grow(m.gradients, len(code.Gradients))
	renewed := map[*ir.Slot]bool{}
	place := func(r lower.Result) *output[T] {
		o := p.output(r)
		o.cloned = policy.Renew && !r.Transient && r.Value.Op == ir.OpBox
		if policy.Renew && !r.Transient && o.box == nil && !renewed[r.Slot] {
			renewed[r.Slot], m.renewed = true, append(m.renewed, o.data)
		}
		return o
	}
	differentiated := make(map[*gorgonia.Node]bool, len(code.Gradients))
	for _, g := range code.Gradients {
		differentiated[g.Node] = true
		var count *tally.Sum
		if g.Accumulate {
			count = m.passes.Sum(g.Node)
		}
		if g.Table != nil {
			m.tables = append(m.tables, publishedTable[T]{Gradient: g, count: count, sum: p.sum(g.Table)})
		} else {
			m.gradients = append(m.gradients, publishedGradient[T]{output: place(g.Result), Gradient: g, count: count})
		}
	}
	for _, r := range code.Values {
		m.values = append(m.values, publishedValue[T]{place(r), r.Node, differentiated[r.Node]})
	}
	for _, s := range code.Statements {
		m.statements = append(m.statements, execute(s, place(s.Result).value, policy.RenewReads))
	}
	return m, nil
}

// Run runs the graph and publishes the results.
func (m *typedGraph[T]) Run(seed uint64) (err error) {
	defer lower.Recovered(&err, "cannot run the graph")
	if m.ran {
		for _, data := range m.renewed {
			*data = make([]T, len(*data))
		}
	}
	m.ran = true
	if err := m.Start(seed, false); err != nil {
		return err
	}
	for _, t := range m.tables {
		if err := t.sum.Collect(); err != nil {
			return err
		}
	}
	m.passes.Forward.Add(1)
	if len(m.gradients)+len(m.tables) > 0 {
		m.passes.Backward.Add(1)
	}
	for _, n := range m.hidden {
		if lower.Holds(n) {
			lower.Bind(n, nil, false)
		}
	}
	for _, v := range m.values {
		lower.Bind(v.node, v.value(), v.keepGradient)
	}
	if err := m.watch(); err != nil {
		return err
	}
	for _, norm := range m.unit.Norms {
		if norm.Training {
			m.move(norm)
			dense.Memory[T](norm.Scale)[0] = 1
		}
	}
	for i := range m.gradients {
		err = errors.Join(err, m.gradients[i].publish())
	}
	for i := range m.tables {
		err = errors.Join(err, m.tables[i].publish(m.ResultPolicy))
	}
	for _, statement := range m.statements {
		err = errors.Join(err, statement())
	}
	return err
}

// watch names the first node that holds what the user asked to be told of. The run
// then changes no gradient, statistic or Read.
func (m *typedGraph[T]) watch() error {
	if !m.WatchNaN && !m.WatchInf {
		return nil
	}
	for _, v := range m.values {
		if found := m.find(v.value()); found != "" {
			return fmt.Errorf("%s found in node %s%s", found, v.node.Name(), m.origin(v.node))
		}
	}
	for _, g := range slices.Backward(m.gradients) {
		if found := m.find(g.value()); found != "" {
			return fmt.Errorf("%s found in the gradient of %s", found, g.Node.Name())
		}
	}
	for _, t := range m.tables {
		if found := findIn(t.sum.Values, m.ResultPolicy); found != "" {
			return fmt.Errorf("%s found in the gradient of %s", found, t.Node.Name())
		}
	}
	return nil
}

// origin names an input that brought the trouble to n, if one did.
func (m *typedGraph[T]) origin(n *gorgonia.Node) string {
	for operands := n.Graph().From(n.ID()); operands.Next(); {
		if operand := operands.Node().(*gorgonia.Node); operand.Op() == nil && m.find(operand.Value()) != "" {
			return ", which has it from input " + operand.Name()
		}
	}
	return ""
}

func (policy ResultPolicy) find(v gorgonia.Value) string {
	return cmp.Or(findIn(dense.Memory[float32](v), policy), findIn(dense.Memory[float64](v), policy))
}

func findIn[T kernel.Float](data []T, policy ResultPolicy) string {
	switch {
	case kernel.Finite(data):
	case policy.WatchNaN && slices.ContainsFunc(data, func(x T) bool { return math.IsNaN(float64(x)) }):
		return "NaN"
	case policy.WatchInf && slices.ContainsFunc(data, func(x T) bool { return math.IsInf(float64(x), 0) }):
		return "Inf"
	}
	return ""
}
