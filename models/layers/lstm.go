package layers

import (
	"gorgonia.org/gorgonia"
)

// An LSTM holds the weights of a long short-term memory. Their columns are the input, forget, cell and
// output gates in that order, as the rows are in PyTorch.
// The tape cannot run a single unit on a batch of one.
type LSTM struct {
	Input     *gorgonia.Node // (inputs, 4·units)
	Recurrent *gorgonia.Node // (units, 4·units)
	Bias      *gorgonia.Node // (4·units), or nil
}

// A State is what an LSTM carries from step to step. Both nodes have shape (batch, units).
// The zero State stands for zeros.
type State struct{ Hidden, Cell *gorgonia.Node }

// Step returns the state after reading x, of shape (batch, inputs).
func (l LSTM) Step(x *gorgonia.Node, state State) (State, error) {
	b := begin("LSTM", x, l.Input, l.Recurrent)
	if b.Err == nil && b.Require(len(x.Shape()) == 2, "the input has shape %v, want (batch, inputs)", x.Shape()) && l.check(b, x, &state) {
		state = l.step(b, l.project(b, x), state)
	}
	if _, err := b.result(nil); err != nil {
		return State{}, err
	}
	return state, nil
}

// Run reads x, of shape (batch, length, inputs). It returns every step's hidden state, of shape (batch, length, units),
// and the state at the end, which has read any padding too.
func (l LSTM) Run(x *gorgonia.Node, state State) (*gorgonia.Node, State, error) {
	b := begin("LSTM", x, l.Input, l.Recurrent)
	var all *gorgonia.Node
	if b.Err == nil && b.Require(len(x.Shape()) == 3, "the input has shape %v, want (batch, length, inputs)", x.Shape()) && l.check(b, x, &state) {
		batch, length, units := x.Shape()[0], x.Shape()[1], l.Recurrent.Shape()[0]
		var hidden gorgonia.Nodes
		for _, projected := range b.unstack(b.reshape(l.project(b, b.rows(x)), batch, length, 4*units)) {
			state = l.step(b, projected, state)
			hidden = append(hidden, state.Hidden)
		}
		all = b.stack(hidden)
	}
	if _, err := b.result(nil); err != nil {
		return nil, State{}, err
	}
	return all, state, nil
}

// check also replaces the zero State by nodes.
func (l LSTM) check(b *builder, x *gorgonia.Node, state *State) bool {
	batch, units := x.Shape()[0], l.Recurrent.Shape()[0]
	if *state == (State{}) {
		zeros := b.constant("zeros", batch, units, func(int, int) float64 { return 0 })
		*state = State{zeros, zeros}
	}
	return b.shaped(l.Recurrent, units, 4*units) && b.shaped(l.Input, width(x), 4*units) &&
		b.operand(state.Hidden, b.Dtype) && b.shaped(state.Hidden, batch, units) &&
		b.operand(state.Cell, b.Dtype) && b.shaped(state.Cell, batch, units)
}

// project returns the part of the gates that does not depend on the state.
func (l LSTM) project(b *builder, rows *gorgonia.Node) *gorgonia.Node {
	y := b.MatMul(rows, l.Input)
	if l.Bias != nil {
		y = b.Add(y, b.perFeature(l.Bias, y))
	}
	return y
}

func (l LSTM) step(b *builder, projected *gorgonia.Node, state State) State {
	if b.Err != nil {
		return State{}
	}
	batch, units := projected.Shape()[0], width(projected)/4
	// Gorgonia merges slices whose bounds agree modulo 256, so the gates are not cut out as ranges of columns.
	gates := b.View(b.Add(b.MatMul(state.Hidden, l.Recurrent), projected), batch, 4, units)
	gate := func(i int, squash func(*gorgonia.Node) (*gorgonia.Node, error)) *gorgonia.Node {
		return b.Unary(squash, b.Columns(gates, i, i+1))
	}
	cell := b.Add(b.Mul(gate(1, gorgonia.Sigmoid), state.Cell), b.Mul(gate(0, gorgonia.Sigmoid), gate(2, gorgonia.Tanh)))
	return State{b.Mul(gate(3, gorgonia.Sigmoid), b.Unary(gorgonia.Tanh, cell)), cell}
}
