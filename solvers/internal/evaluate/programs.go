package evaluate

import (
	"fmt"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/flat"
	"gorgonia.org/gorgonia"
)

// A program holds its graph, so a loop that builds a graph for
// every step must not fill the cache: only those that come back are kept for long.
const (
	maxPrograms    = 64
	maxNewPrograms = 4
)

type options struct {
	device           *graph.Device
	threads          int
	reads, gradients bool
}

func (o options) forGraph() []graph.Option {
	all := []graph.Option{graph.On(o.device), graph.Threads(o.threads), graph.Unguarded()}
	if o.reads {
		all = append(all, graph.Reads())
	}
	if o.gradients {
		all = append(all, graph.Gradients())
	}
	return all
}

// programs finds the compiled Loss for each step.
type programs[T kernel.Float] struct {
	cache   *graph.Cache[T]
	options options        // of all that the cache holds
	nodes   gorgonia.Nodes // of the weights; kept so that a step allocates nothing
}

// get returns the program of a loss, and compiles it if there is none.
func (p *programs[T]) get(loss *gorgonia.Node, parts []flat.Part[T], o options) (*graph.Objective[T], error) {
	if p.cache == nil || o != p.options {
		if err := p.cache.Close(); err != nil {
			return nil, err
		}
		p.cache, p.options = graph.NewCache[T](maxPrograms, maxNewPrograms, o.forGraph()...), o
	}
	p.nodes = p.nodes[:0]
	for i := range parts {
		p.nodes = append(p.nodes, flat.NodeOf(parts[i].Weight))
	}
	if objective := p.cache.Lookup(loss, p.nodes); objective != nil {
		return objective, nil
	}
	if err := checkNodes(parts); err != nil {
		return nil, err
	}
	return p.cache.Objective(loss, p.nodes)
}

// checkNodes requires that each weight has a node, and memory of its own.
func checkNodes[T kernel.Float](parts []flat.Part[T]) error {
	owners := make(map[*T]*flat.Part[T], len(parts))
	for i := range parts {
		p := &parts[i]
		if flat.NodeOf(p.Weight) == nil {
			return fmt.Errorf("%v is a %T; a solver with a Loss needs gorgonia.NodesToValueGrads(weights)", p, p.Weight)
		}
		if owner := owners[&p.Memory[0]]; owner != nil {
			return fmt.Errorf("%v and %v share one tensor; to tie weights, use one node twice", owner, p)
		}
		owners[&p.Memory[0]] = p
	}
	return nil
}
