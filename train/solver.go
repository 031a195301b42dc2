package train

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// A Reporter is a solver that evaluates the loss itself, as solvers.PowerHP does. Run binds the batch,
// computes no gradient, and calls Step with the weights' own nodes.
//
// Report returns the last batch's loss and the passes made so far. Run charges those, or the passes that
// it saw package graph make on the model's graph if they are more.
//
// Any other solver is given the gradient of the mean loss. It is charged for its own passes through package graph,
// and for Run's pass unless it made passes of its own and never called Grad.
type Reporter interface {
	gorgonia.Solver
	Report() solvers.Report
}

// An Averager is a solver whose result is not its present iterate, but for instance an average of its iterates.
//
// WriteScored overwrites the weights with those that should be scored, and changes no state of the solver.
// Run calls it for each validation after the first step, and then restores the iterate.
type Averager interface {
	gorgonia.Solver
	WriteScored(model []gorgonia.ValueGrad) error
}

// An Explorer is a solver that follows another loss than the given one for part of its run, as solvers.PowerHP does.
//
// A small validation set cannot tell that bias from luck. So Run returns an iterate of which
// Exploring is true only if it validates a fifth better than the others.
type Explorer interface {
	gorgonia.Solver
	Exploring(step int) bool
}

// A Wrapper is a solver that hands its steps to another. Run looks through it for a Reporter, an Averager or an Explorer.
type Wrapper interface {
	gorgonia.Solver
	Unwrap() gorgonia.Solver
}

// as returns the outermost solver that is an I.
func as[I gorgonia.Solver](solver gorgonia.Solver) (I, bool) {
	for {
		found, ok := solver.(I)
		wrapper, wraps := solver.(Wrapper)
		if ok || !wraps {
			return found, ok
		}
		solver = wrapper.Unwrap()
	}
}
