// Package solvers holds optimisers for Gorgonia. Each is a [gorgonia.Solver],
// so it replaces a stock solver in an otherwise unchanged training loop.
//
// A solver is a struct whose zero fields mean the documented defaults. Its
// state appears at the first Step; do not copy it after that, and use it from
// one goroutine at a time: a second that enters gets an error. Weights are all float32 or all float64, and every
// Step takes the same list of them: the same nodes, or another graph's nodes
// over the same tensors. Loss may change between steps too, so one solver can
// train a graph for each length of sequence.
//
// [Auto] is the one to start with. Like [SGD] and [AdamW], it uses the gradients that the
// caller's machine computed. [PowerHP], [SAM] and the zeroth-order solvers have a Loss node, which they evaluate themselves on the
// inputs bound now, so that running the machine is optional.
//
// A Step either succeeds or leaves the weights and the solver's state bit for
// bit as they were. Either way it clears the gradients that a machine has
// accumulated, as Gorgonia's solvers do.
//
// MarshalBinary saves a solver's state but not its settings. To resume, make
// a solver with the same settings, call UnmarshalBinary, and restore the
// weights.
package solvers
