package program

import (
	"errors"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/tally"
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
	defer lower.Recovered(&err, "cannot compile the graph")
	code, err := lower.NewWhole(g, config.Evaluation)
	if err != nil {
		return nil, err
	}
	if code.Dtype == tensor.Float32 {
		return compileWhole[float32](code, config)
	}
	return compileWhole[float64](code, config)
}

type whole[T kernel.Float] struct {
	*Program[T]
	effects  []func() error
	passes   *tally.Passes
	backward int64 // passes in a run
}

func compileWhole[T kernel.Float](code *lower.Whole, config Config) (Whole, error) {
	p, err := generate[T](code.Unit, config)
	if err != nil {
		return nil, err
	}
	m := &whole[T]{Program: p, passes: tally.Of(code.Graph), backward: int64(min(1, len(code.Gradients)))}
	for _, r := range code.Roots {
		m.effects = append(m.effects, show(r.Node, m.getter(r)))
	}
	for _, g := range code.Gradients {
		m.effects = append(m.effects, showGradient(g, m.getter(g.Result)))
	}
	for _, s := range code.Statements {
		m.effects = append(m.effects, execute(s, m.getter(s.Result)))
	}
	return m, nil
}

// getter gives a result its memory, and returns what yields it after a run.
func (m *Program[T]) getter(r lower.Result) func() gorgonia.Value {
	if box := m.boxes[r.Value]; box != nil {
		return func() gorgonia.Value { return *box }
	}
	v, data := dense.New[T](slices.Clone(r.Shape), r.Node.IsScalar() && ir.Size(r.Shape) == 1)
	m.adopt(r.Slot, data)
	return func() gorgonia.Value { return v }
}

// Run runs the graph and shows the results.
func (m *whole[T]) Run(seed uint64) (err error) {
	defer lower.Recovered(&err, "cannot run the graph")
	if err := m.Start(seed); err != nil {
		return err
	}
	m.passes.Forward.Add(1)
	m.passes.Backward.Add(m.backward)
	for _, norm := range m.unit.Norms {
		if norm.Training {
			m.move(norm)
			dense.Memory[T](norm.Scale)[0] = 1
		}
	}
	for _, effect := range m.effects {
		err = errors.Join(err, effect())
	}
	return err
}
