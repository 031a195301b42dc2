package evaluate

import (
	"fmt"
	"slices"
	"weak"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/flat"
	"gorgonia.org/gorgonia"
)

// A program holds its graph and its activations, so a loop that builds a graph for
// every step must not fill the cache: only those that come back are kept for long.
const (
	maxPrograms    = 64
	maxNewPrograms = 4
	maxDropped     = 1024
)

// A program is a Loss compiled for one list of nodes.
type program[T kernel.Float] struct {
	*graph.Objective[T]
	loss     *gorgonia.Node
	nodes    gorgonia.Nodes
	options  options
	returned bool // its loss was used, left for another, and used again
}

type options struct {
	threads          int
	reads, gradients bool
}

func (o options) forGraph() []graph.Option {
	all := []graph.Option{graph.Threads(o.threads), graph.Unguarded()}
	if o.reads {
		all = append(all, graph.Reads())
	}
	if o.gradients {
		all = append(all, graph.Gradients())
	}
	return all
}

// programs is a bounded cache.
type programs[T kernel.Float] struct {
	kept    []*program[T]                 // the latest first
	dropped []weak.Pointer[gorgonia.Node] // losses whose programs were dropped, the latest last
}

// get returns the program of a loss, and compiles it if there is none.
func (c *programs[T]) get(loss *gorgonia.Node, parts []flat.Part[T], o options) (*graph.Objective[T], error) {
	for i, p := range c.kept {
		if p.loss == loss && p.options == o &&
			slices.EqualFunc(p.nodes, parts, func(n *gorgonia.Node, w flat.Part[T]) bool { return flat.NodeOf(w.Weight) == n }) {
			p.returned = p.returned || i > 0
			copy(c.kept[1:], c.kept[:i])
			c.kept[0] = p
			return p.Objective, nil
		}
	}
	nodes, err := nodesOf(parts)
	if err != nil {
		return nil, err
	}
	objective, err := graph.NewObjective[T](loss, nodes, o.forGraph()...)
	if err != nil {
		return nil, err
	}
	c.kept = slices.Insert(c.kept, 0, &program[T]{objective, loss, nodes, o, slices.Contains(c.dropped, weak.Make(loss))})
	c.trim()
	return objective, nil
}

func (c *programs[T]) trim() {
	var kept, fresh int
	c.kept = slices.DeleteFunc(c.kept, func(p *program[T]) bool {
		if kept == maxPrograms || !p.returned && fresh == maxNewPrograms {
			c.dropped = append(c.dropped, weak.Make(p.loss))
			return true
		}
		if kept++; !p.returned {
			fresh++
		}
		return false
	})
	c.dropped = c.dropped[max(0, len(c.dropped)-maxDropped):]
}

// nodesOf returns the node of each weight.
func nodesOf[T kernel.Float](parts []flat.Part[T]) (gorgonia.Nodes, error) {
	nodes := make(gorgonia.Nodes, len(parts))
	owners := make(map[*T]*flat.Part[T], len(parts))
	for i := range parts {
		p := &parts[i]
		node := flat.NodeOf(p.Weight)
		if node == nil {
			return nil, fmt.Errorf("%v is a %T; a solver with a Loss needs gorgonia.NodesToValueGrads(weights)", p, p.Weight)
		}
		if owner := owners[&p.Data[0]]; owner != nil {
			return nil, fmt.Errorf("%v and %v share one tensor; to tie weights, use one node twice", owner, p)
		}
		nodes[i], owners[&p.Data[0]] = node, p
	}
	return nodes, nil
}
