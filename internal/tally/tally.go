// Package tally counts the passes made over each graph, so that a budget can hold
// a solver that does not report its own.
package tally

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/internal/workspace"
)

// Passes are the totals of everything in package graph that has run on one graph.
type Passes struct {
	Forward, Backward atomic.Int64
	sums              sync.Map // by node ID, as a node would keep its graph alive

	// Scoring is held by an evaluator while the graph's inputs are bound to its rows.
	Scoring sync.Mutex
	// Workspace is the pool that the graph's owner has attached, if any.
	Workspace atomic.Pointer[workspace.Pool]
	// ActivationLimit is the one in bytes that the owner has set, or 0.
	ActivationLimit atomic.Int64
	// Split is set for a step whose batch is larger than the graph.
	Split atomic.Pointer[Split]
	// Probers is set for a step whose probes are shared out among ranks.
	Probers atomic.Pointer[collective.Group]
}

// A graph has no field to hang a counter on, and a solver from outside basin is
// given nothing else. The keys are weak, so the table keeps no graph alive.
var table sync.Map

// Of returns a graph's counters.
func Of(g *gorgonia.ExprGraph) *Passes {
	key := weak.Make(g)
	passes, found := table.Load(key)
	if !found {
		if passes, found = table.LoadOrStore(key, new(Passes)); !found && g != nil {
			runtime.AddCleanup(g, func(key weak.Pointer[gorgonia.ExprGraph]) { table.Delete(key) }, key)
		}
	}
	return passes.(*Passes)
}
