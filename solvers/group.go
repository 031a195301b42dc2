package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/flat"
	"gorgonia.org/gorgonia"
)

// A Group gives some of a solver's weights a rate or a weight decay of their own.
// Clipping and normalising still act on the gradient of all weights together.
type Group struct {
	// Weights are among those that Step takes, or nodes over the same tensors. None may be in two groups.
	Weights gorgonia.Nodes
	// Rate replaces the solver's, unless it is nil.
	Rate Schedule
	// RateScale multiplies that rate, so that the group keeps the solver's schedule. The default is 1.
	RateScale float64
	// WeightDecay replaces the solver's, unless it is nil. Constant(0) turns it off.
	WeightDecay Schedule
}

// A pace is the rate and the weight decay of one step.
type pace struct{ rate, decay float64 }

// grouping finds each weight's pace.
type grouping[T kernel.Float] struct {
	members []membership[T] // of each group
	paces   []pace          // of each part
	grouped []bool
}

// assign gives each part its group's pace, or else the usual one. It returns the largest rate and the largest decay.
func (g *grouping[T]) assign(w *flat.Weights[T], groups []Group, usual pace, steps int) (most pace, err error) {
	g.paces, g.grouped = flat.Zeros(g.paces, len(w.Parts)), flat.Zeros(g.grouped, len(w.Parts))
	for i := range g.paces {
		g.paces[i] = usual
	}
	if len(g.members) != len(groups) {
		g.members = make([]membership[T], len(groups))
	}
	most = usual
	for k, group := range groups {
		rate, rateErr := group.Rate.at("Rate", w.Steps, steps, usual.rate)
		decay, decayErr := group.WeightDecay.at("WeightDecay", w.Steps, steps, usual.decay)
		parts, err := g.members[k].find(w, group.Weights)
		if err := cmp.Or(rateErr, decayErr, check.NonNegative("RateScale", group.RateScale), err); err != nil {
			return most, fmt.Errorf("in Groups[%d]: %w", k, err)
		}
		rate *= cmp.Or(group.RateScale, 1)
		for _, i := range parts {
			if g.grouped[i] {
				return most, fmt.Errorf("%v is in two groups", &w.Parts[i])
			}
			g.paces[i], g.grouped[i] = pace{rate, decay}, true
		}
		most = pace{max(most.rate, rate), max(most.decay, decay)}
	}
	return most, nil
}

// membership remembers which parts a list of nodes names.
type membership[T kernel.Float] struct {
	nodes gorgonia.Nodes
	parts []int
}

func (m *membership[T]) find(w *flat.Weights[T], nodes gorgonia.Nodes) ([]int, error) {
	if slices.Equal(nodes, m.nodes) {
		return m.parts, nil
	}
	var parts []int
	for _, node := range nodes {
		if node == nil {
			return nil, errors.New("a weight is nil")
		}
		i := w.Index(node)
		if i < 0 {
			return nil, fmt.Errorf("%q is not among the weights that Step was given", node.Name())
		}
		if !slices.Contains(parts, i) {
			parts = append(parts, i)
		}
	}
	m.nodes, m.parts = slices.Clone(nodes), parts
	return parts, nil
}
