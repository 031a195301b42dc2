package tally

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/collective"
)

// A Split is a batch with more rows than its graph. While the graph has one, each of its
// objectives gives the losses and the gradients of the whole batch, which it evaluates piece by piece.
type Split struct {
	// Samples is the number of rows in the batch.
	Samples int
	// From and To bound the rows that this process evaluates. If they are not all, Ranks has those that take the others.
	From, To int
	Ranks    *collective.Group
	// Show binds the graph's inputs to the rows from the given one on. Past the end it repeats the last.
	Show func(first int) error
	// Term is an objective's room for one piece's gradient. It is here so that all of a run's graphs share it.
	Term gorgonia.Value
}
