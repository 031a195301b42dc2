package graph

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/internal/workspace"
)

// A Workspace is working memory that graphs take turns with, so that a model needs one block of activations
// however many shapes of batch it is built for. Its zero value is ready, and it is safe for concurrent use.
//
// A machine borrows a block for each run. An [Objective] that is held or has a backward pass keeps its block
// until [Objective.Release]. A program that needs little memory keeps its own.
type Workspace struct{ pool workspace.Pool }

// Attach has every machine and objective that is compiled from g hereafter borrow from w, a solver's included.
func (w *Workspace) Attach(g *gorgonia.ExprGraph) {
	if g != nil {
		tally.Of(g).Workspace.Store(&w.pool)
	}
}

// Close frees the blocks that nothing has borrowed. A later run allocates again.
func (w *Workspace) Close() error {
	w.pool.Free()
	return nil
}
