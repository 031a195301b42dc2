package solvers

import (
	"gorgonia.org/gorgonia"
)

// ZoDiag is a zeroth-order method that needs no rate and no horizon. It learns a
// scale for each weight from second differences, which makes it fast on badly
// scaled functions, and adapts its radius, its gain and its momentum. Multiplying
// the loss by a constant changes nothing. When the loss falls by far less than the
// slopes promise, as under batch noise, the radius and the steps shrink as 1/√t.
//
// A step costs seven forward passes: the weights, and both ways along three
// directions. Memory is O(d).
type ZoDiag struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// FirstRadius is the distance of the first probes in each weight. The default is half
	// the root mean square of the starting weights. A narrow box lowers it.
	FirstRadius float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	core core[*ZoDiag]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoDiag) Step(model []gorgonia.ValueGrad) error { return z.core.step(z, model) }

// Report tells what the solver has seen and done so far.
func (z *ZoDiag) Report() Report { return z.core.report() }

// MarshalBinary saves the solver's state.
func (z *ZoDiag) MarshalBinary() ([]byte, error) { return z.core.marshal(z) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (z *ZoDiag) UnmarshalBinary(data []byte) error { return z.core.unmarshal(z, data) }

func (*ZoDiag) name() string { return "ZoDiag" }

func (z *ZoDiag) newState(double bool) state[*ZoDiag] { return newSearchState(z, double) }

func (z *ZoDiag) options() searchOptions {
	return searchOptions{loss: z.Loss, seed: z.Seed, threads: z.Threads, lower: z.Lower, upper: z.Upper, firstRadius: z.FirstRadius}
}
