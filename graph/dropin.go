package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/program"
)

// A TapeMachine stands in for Gorgonia's: a program changes only the package's name.
//
// Every node has its Value after RunAll, and a value that you keep is not overwritten
// by the next run. Gradients add up under BindDualValues. Unlike the original, it
// leaves the modes of Gorgonia's ops and BatchNorm's statistics alone, and RunAll
// always runs. A [Machine] is faster, since it keeps less.
type TapeMachine struct{ dropIn }

// A LispMachine stands in for Gorgonia's. It needs no call of Grad: RunAll gives every
// node its Value and its Grad, and adds to the Grad of each input. A value that you keep,
// from a node or from a Read, is not overwritten by the next run.
type LispMachine struct{ dropIn }

var _, _ gorgonia.VM = (*TapeMachine)(nil), (*LispMachine)(nil)

// NewTapeMachine compiles g. If that fails, or an option cannot be honoured, RunAll
// returns the error.
func NewTapeMachine(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) *TapeMachine {
	m := new(TapeMachine)
	if g == nil {
		m.err = errNoGraph
	} else if m.asked, m.err = lower.ReadTapeOptions(g, opts); m.err == nil {
		plan := lower.NewPlan(cmp.Or(m.asked.Precompiled, g))
		plan.Accumulate, plan.Only = m.asked.BindDualValues, m.asked.Dual
		m.err = m.compile(plan, program.ResultPolicy{})
	}
	return m
}

// NewLispMachine compiles g and its derivative. If that fails, or an option cannot be
// honoured, RunAll returns the error.
func NewLispMachine(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) *LispMachine {
	m := new(LispMachine)
	if g == nil {
		m.err = errNoGraph
	} else if m.asked, m.err = lower.ReadLispOptions(opts); m.err == nil {
		plan := lower.NewPlan(g)
		plan.Differentiate, plan.AnyRoots = m.asked.Backward, m.asked.ManualGradient
		m.err = m.compile(plan, program.ResultPolicy{RenewReads: true})
	}
	return m
}

// ForceCPU does nothing: the machine has no other device.
func (*LispMachine) ForceCPU() {}

var errNoGraph = errors.New("the graph is nil")

// dropIn is what the two have in common.
type dropIn struct {
	machine Machine
	asked   lower.VMOptions
	err     error
}

func (m *dropIn) compile(plan lower.Plan, policy program.ResultPolicy) error {
	plan.Everything, plan.Evaluation = true, m.asked.Evaluation
	policy.Renew = true
	policy.Edited = true // Gorgonia's machines allow any edit, and there is no option to ask by
	policy.WatchNaN, policy.WatchInf, policy.Engine = m.asked.WatchNaN, m.asked.WatchInf, m.asked.Engine
	if !plan.Evaluation {
		if err := lower.StartTraining(plan.Nodes); err != nil {
			return err
		}
	}
	for _, n := range plan.Nodes {
		if t, ok := n.Value().(*tensor.Dense); ok && n.Op() == nil {
			tensor.WithEngine(policy.Engine)(t)
		}
	}
	set, err := configure(nil)
	if err != nil {
		return err
	}
	// Programs make such a machine, or a graph, for each batch, and expect new Dropout masks from each.
	m.machine = Machine{plan: &plan, policy: policy, config: set.Config, seed: rand.Uint64()}
	warn(plan.Nodes...)
	return m.machine.compile()
}

// RunAll runs the graph on the values that its inputs hold now.
func (m *dropIn) RunAll() error {
	if m.err != nil {
		return wrap(m.err)
	}
	if err := m.machine.latch.Enter(); err != nil {
		return wrap(err)
	}
	defer m.machine.latch.Leave()
	err := m.machine.run()
	if m.asked.Logger != nil {
		m.log()
	}
	return err
}

// Seed makes the Dropout masks and the draws of random nodes repeatable, from the next run on.
// Without it they come from the system's entropy, as Gorgonia's differ from one machine to the next.
func (m *dropIn) Seed(seed uint64) {
	if m.machine.latch.Enter() == nil { // otherwise RunAll will say so
		m.machine.seed, m.machine.runs = seed, 0
		m.machine.latch.Leave()
	}
}

// log prints the nodes that WithWatchlist names.
func (m *dropIn) log() {
	nodes := m.asked.Watched
	if m.asked.WatchAll {
		nodes = m.machine.plan.Nodes
	}
	for _, n := range nodes {
		if v := n.Value(); v != nil && m.asked.LogValues {
			m.asked.Logger.Printf("%s:\n"+m.asked.Format, n.Name(), v)
		}
		if g, err := n.Grad(); err == nil && m.asked.LogGradients {
			m.asked.Logger.Printf("gradient of %s:\n"+m.asked.Format, n.Name(), g)
		}
	}
}

// Reset does nothing: RunAll always runs the whole graph.
func (*dropIn) Reset() {}

// Close frees the working memory, as [Machine.Close] does.
func (m *dropIn) Close() error { return m.machine.Close() }

// Let binds a value to an input of the machine's graph, as [gorgonia.Let] does.
func (m *dropIn) Let(n *gorgonia.Node, value any) error {
	if err := m.owns(n); err != nil {
		return err
	}
	return wrap(gorgonia.Let(n, value))
}

// Set binds the value of b to a.
func (m *dropIn) Set(a, b *gorgonia.Node) error {
	if err := cmp.Or(m.owns(a), m.owns(b)); err != nil {
		return err
	}
	if b.Value() == nil {
		return fmt.Errorf("graph: %s has no value yet", b.Name())
	}
	return wrap(gorgonia.UnsafeLet(a, b.Value()))
}

func (m *dropIn) owns(n *gorgonia.Node) error {
	if m.err == nil && (n == nil || m.machine.plan == nil || n.Graph() != m.machine.plan.Graph) {
		return fmt.Errorf("graph: node %v is not in the machine's graph", n)
	}
	return wrap(m.err)
}

// UnbindAll takes the values from all nodes but the inputs.
func (m *dropIn) UnbindAll() {
	if m.machine.plan != nil {
		lower.Unbind(m.machine.plan.Nodes)
	}
}

// Fallbacks names the ops that run through their Do method, at about the speed of a tape.
func (m *dropIn) Fallbacks() []string {
	if m.machine.compiled == nil {
		return nil
	}
	return m.machine.Fallbacks()
}
