package flat

import (
	"slices"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/tally"
	"gorgonia.org/gorgonia"
)

// An account is what Accumulated remembers of a weight's node.
type account struct {
	node, deriv *gorgonia.Node
	sum         *tally.Sum
	lasting     bool // no op reads deriv, so the tape does not overwrite its value
}

// Accumulated reports whether a machine has added up the gradients of several runs since they were
// last zeroed. basin's machines keep count. On Gorgonia's tape the sum then differs from the last
// run's gradient, which the graph still holds. Its Lisp machine leaves no trace.
func (w *Weights[T]) Accumulated() bool {
	differs := false
	for i := range w.Parts {
		p := &w.Parts[i]
		node := machineNode(p.Weight)
		if node == nil || p.noGradient && node.Deriv() == nil {
			continue
		}
		total, err := node.Grad()
		if err != nil || node.Deriv() != nil && node.Deriv().Value() == total {
			continue
		}
		a := &p.account
		if a.node != node || a.deriv != node.Deriv() {
			*a = account{node: node, deriv: node.Deriv(), sum: tally.Of(node.Graph()).Sum(node)}
			a.lasting = a.deriv != nil && node.Graph().To(a.deriv.ID()).Len() == 0
		}
		sum := dense.Memory[T](total)
		switch runs := tally.Runs(a.sum, sum); {
		case runs > 1:
			return true
		case runs == 1 || !a.lasting || a.deriv.Value() == nil:
			continue
		}
		last, err := Elements[T](a.deriv.Value())
		if err != nil || len(last) != len(sum) || !slices.ContainsFunc(sum, func(x T) bool { return x != 0 }) {
			continue
		}
		if differs = !slices.EqualFunc(sum, last, func(x, y T) bool { return x == y || x != x && y != y }); !differs {
			return false
		}
	}
	return differs
}
