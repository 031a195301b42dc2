package lower

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Loss is a loss node as a function of some weights.
type Loss struct {
	*Unit
	Samples      int
	Weights      []*ir.Slot // the caller binds these, and Inputs leaves them out
	Coefficients *ir.Value

	Losses, Output, Penalty *ir.Slot // nil where there is none
	Gradients               []*ir.Slot
}

// Wanted says which results of a loss to compute.
type Wanted struct{ Losses, Gradients bool }

// NewLoss lowers a loss node. The weights must be distinct inputs.
func NewLoss(loss *gorgonia.Node, weights gorgonia.Nodes, dtype tensor.Dtype, evaluation bool, want Wanted) (_ *Loss, err error) {
	defer Recovered(&err, "cannot compile the loss")
	if err := checkLoss(loss, weights, dtype); err != nil {
		return nil, err
	}
	b := newBuilder(dtype, evaluation)
	output := b.lower(loss, b.lowered)
	s := b.split(loss, weights)
	losses, common := b.losses(s)

	l := &Loss{Samples: s.samples}
	if want.Losses {
		l.Losses, l.Output = b.Store("losses", losses, ir.Forward), b.Store("output", output, ir.Forward)
		if common != nil {
			l.Penalty = b.Store("penalty", common, ir.Forward)
		}
	}
	l.Coefficients = b.Input("coefficients", []int{s.samples})
	if want.Gradients {
		gradients, err := b.derive(loss, b.seeds(s, l.Coefficients), weights)
		if err != nil {
			return nil, err
		}
		for i, g := range gradients {
			l.Gradients = append(l.Gradients, b.Store("∂"+weights[i].Name(), g, ir.Backward))
		}
	}
	tuned := map[*gorgonia.Node]bool{}
	for _, w := range weights {
		l.Weights, tuned[w] = append(l.Weights, b.lowered[w].Slot), true
	}
	b.Inputs = slices.DeleteFunc(b.Inputs, func(in Input) bool { return tuned[in.Node] })
	l.Unit = b.Unit
	return l, nil
}

func checkLoss(loss *gorgonia.Node, weights gorgonia.Nodes, dtype tensor.Dtype) error {
	if loss.Dtype() != dtype {
		return fmt.Errorf("the loss is %v, want %v", loss.Dtype(), dtype)
	}
	used := map[*gorgonia.Node]bool{loss: true}
	for _, n := range slices.Backward(ancestry(loss)) {
		for i, operand := range operands(n) {
			used[operand] = used[operand] || used[n] && readsElements(n, i)
		}
	}
	for _, w := range weights {
		switch {
		case !w.IsVar():
			return fmt.Errorf("weight %q is the result of an op, not an input", w.Name())
		case w.Dtype() != dtype:
			return fmt.Errorf("weight %q is %v, but the loss is %v", w.Name(), w.Dtype(), dtype)
		case !used[w]:
			return fmt.Errorf("the loss does not use weight %q; leave it out of the list", w.Name())
		}
	}
	return nil
}
