package graph

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
)

// LossFunc returns a node of shape (samples) whose value a Go function computes from the weights, such as the costs of
// some episodes in a simulator. It serves as the Loss of any zeroth-order solver or of a model for package train, and
// may be part of a larger cost. It has no gradient, and runs only on this package's machines.
//
// f sets the losses, which start at zero, from w: the weights in order, each row by row. It must neither change nor
// keep w. All the probes of a step get the same seed, so draw the episodes from it. An error ends the step.
//
// A step's probes run at once, on as many goroutines as the solver has Threads. So f must be safe for concurrent use,
// and the results then do not depend on that number. [Function.AppendAt] runs a network at w.
func LossFunc[T Float](weights gorgonia.Nodes, samples int, f func(losses, w []T, seed uint64) error) (*gorgonia.Node, error) {
	return lossFunc(weights, samples, 0, f)
}

// GroupLossFunc is [LossFunc] for a function that evaluates up to group weight vectors in one call. They follow one
// another in w, as their losses do in losses. The calls come one at a time, from the goroutine that makes the step.
//
// A vector's losses should not depend on the others in its group, since a group may have any size up to that limit.
func GroupLossFunc[T Float](weights gorgonia.Nodes, samples, group int, f func(losses, w []T, seed uint64) error) (*gorgonia.Node, error) {
	if group < 1 {
		return nil, fmt.Errorf("graph: a group needs at least one weight vector, not %d", group)
	}
	return lossFunc(weights, samples, group, f)
}

func lossFunc[T Float](weights gorgonia.Nodes, samples, group int, f func(losses, w []T, seed uint64) error) (*gorgonia.Node, error) {
	if f == nil {
		return nil, errors.New("graph: the loss function is nil")
	}
	n, err := lower.LossFunc(weights, samples, group, f)
	return n, wrap(err)
}
