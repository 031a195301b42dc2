package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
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

// rates are the learning rate and the weight decay of one step.
type rates struct{ rate, decay float64 }

// grouping finds each weight's rates.
type grouping[T vector.Float] struct {
	members []membership[T] // of each group
	rates   []rates         // of each part
	most    rates           // the largest of each
	grouped []bool
}

// assign gives each part its group's rates, or else the usual ones.
func (g *grouping[T]) assign(w *flat.Weights[T], groups []Group, usual rates, steps int) error {
	g.rates, g.grouped = flat.Zeros(g.rates, len(w.Parts)), flat.Zeros(g.grouped, len(w.Parts))
	for i := range g.rates {
		g.rates[i] = usual
	}
	if len(g.members) != len(groups) {
		g.members = make([]membership[T], len(groups))
	}
	g.most = usual
	for k, group := range groups {
		rate, rateErr := group.Rate.at("Rate", w.Steps, steps, usual.rate)
		decay, decayErr := group.WeightDecay.at("WeightDecay", w.Steps, steps, usual.decay)
		parts, err := g.members[k].find(w, group.Weights)
		if err := cmp.Or(rateErr, decayErr, check.NonNegative("RateScale", group.RateScale), err); err != nil {
			return fmt.Errorf("in Groups[%d]: %w", k, err)
		}
		rate *= cmp.Or(group.RateScale, 1)
		for _, i := range parts {
			if g.grouped[i] {
				return fmt.Errorf("%v is in two groups", &w.Parts[i])
			}
			g.rates[i], g.grouped[i] = rates{rate, decay}, true
		}
		g.most = rates{max(g.most.rate, rate), max(g.most.decay, decay)}
	}
	return nil
}

// membership remembers which parts a list of nodes names.
type membership[T vector.Float] struct {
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
