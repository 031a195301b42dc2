package graph

import (
	"errors"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/exclusive"
	"github.com/basinopt/basin/internal/random"
)

// A Machine is a [gorgonia.VM] that runs a compiled graph, and the fastest one here.
// Make it after the graph is complete, calls of Grad and Read included.
//
// After RunAll, Value is right for inputs, for roots and for the cost; Grad is
// right for the weights; and each Read has its value. Any other node's value is nil,
// or current if another machine has given it one. The next run writes to the same
// memory, so clone what you want to keep.
type Machine struct {
	plan     *lower.Plan
	policy   program.ResultPolicy
	config   program.Config
	compiled program.Graph
	seed     uint64
	runs     uint64
	latch    exclusive.Latch
}

var _ gorgonia.VM = (*Machine)(nil)

// NewMachine compiles g.
func NewMachine(g *gorgonia.ExprGraph, opts ...Option) (*Machine, error) {
	if g == nil {
		return nil, errors.New("graph: the graph is nil")
	}
	set, err := configure(opts)
	if err != nil {
		return nil, err
	}
	m := &Machine{plan: new(lower.NewPlan(g)), config: set.Config, seed: set.seed}
	m.plan.Evaluation, m.plan.Accumulate, m.plan.Everything = set.Evaluation, set.accumulate, set.findNaN
	m.policy.WatchNaN, m.policy.Edited = set.findNaN, set.edited
	warn(m.plan.Nodes...)
	if err := m.compile(); err != nil {
		return nil, wrap(err)
	}
	return m, nil
}

func (m *Machine) compile() error {
	compiled, err := program.CompileGraph(*m.plan, m.policy, m.config)
	if err == nil {
		m.compiled = compiled
	}
	return err
}

// warn logs where Gorgonia seems to have built another graph than was meant.
func warn(roots ...*gorgonia.Node) {
	for _, warning := range lower.Warnings(roots...) {
		log.Print("graph: ", warning)
	}
}

// RunAll runs the graph on the values that its inputs hold now. It replaces the
// gradients, unless made with [Accumulate], draws new Dropout masks and random numbers, and in training moves
// BatchNorm's running statistics, unless the batch's are not finite.
func (m *Machine) RunAll() error {
	if err := m.latch.Enter(); err != nil {
		return wrap(err)
	}
	defer m.latch.Leave()
	return m.run()
}

func (m *Machine) run() error {
	if m.compiled == nil {
		return errors.New("graph: make a Machine with NewMachine")
	}
	if m.compiled.Stale() {
		m.compiled.Free()
		if err := m.compile(); err != nil {
			return wrap(err)
		}
	}
	m.runs++
	return wrap(m.compiled.Run(random.Derive(m.seed, m.runs)))
}

// Reset does nothing: RunAll always runs the whole graph.
func (*Machine) Reset() {}

// Close frees the working memory. The results stay, and a later run allocates again.
func (m *Machine) Close() error {
	if err := m.latch.Enter(); err != nil {
		return wrap(err)
	}
	defer m.latch.Leave()
	if m.compiled != nil {
		m.compiled.Free()
	}
	return nil
}

// Fallbacks names the ops that run through their Do method, at about the speed
// of a tape.
func (m *Machine) Fallbacks() []string { return m.compiled.Fallbacks() }

// Dump lists the compiled instructions, for people to read. Its form may change.
func (m *Machine) Dump() string { return m.compiled.Dump() }
