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
	Samples, Size int        // Size counts the elements of the node
	Weights       []*ir.Slot // the caller binds these, and Inputs leaves them out
	Coefficients  *ir.Value
	Direction     []*ir.Slot // by weight: the vector of a product with the Hessian

	Losses, Output, Penalty *ir.Slot // nil where there is none
	Reads                   []Statement
	Gradients               []*ir.Slot // by weight; nil for a table
	Tables                  []*Table   // by weight; nil for any other
}

// Outputs says which results of a loss to compute.
type Outputs struct {
	Losses, Gradients, Reads bool
	Tables                   bool // a table's gradient is stored as a Table
	Dense                    bool // and whole as well
	Curvature                bool // the gradients are differentiated along a direction
}

// NewLoss lowers a loss node. The weights must be distinct inputs.
func NewLoss(loss *gorgonia.Node, weights gorgonia.Nodes, dtype tensor.Dtype, evaluation bool, want Outputs) (*Loss, error) {
	order := ancestry(loss)
	if err := checkLoss(order, weights, dtype); err != nil {
		return nil, err
	}
	b := newBuilder(dtype, evaluation, len(order))
	output := b.lower(loss, b.lowered)
	if err := b.checkGradientsUnder(order); err != nil {
		return nil, err
	}
	s := b.split(order, weights)
	losses, common := b.losses(s)

	l := &Loss{Samples: s.samples, Size: output.Size()}
	if want.Losses {
		l.Losses, l.Output = b.Store("losses", losses, ir.Forward), b.Store("output", output, ir.Forward)
		if common != nil {
			l.Penalty = b.Store("penalty", common, ir.Forward)
		}
	}
	if want.Reads {
		for _, n := range readsBeside(loss) {
			l.Reads = append(l.Reads, b.statement(n))
		}
	}
	l.Coefficients = b.Input("coefficients", []int{s.samples})
	if want.Gradients {
		gradients, err := b.derive(order, b.seeds(s, l.Coefficients), weights)
		if err != nil {
			return nil, err
		}
		if want.Curvature {
			if gradients, l.Direction, err = b.curvature(gradients, weights); err != nil {
				return nil, err
			}
		}
		l.Gradients, l.Tables = make([]*ir.Slot, len(weights)), make([]*Table, len(weights))
		for i, g := range gradients {
			if want.Tables {
				l.Tables[i] = b.table(g, weights[i], ir.Backward)
			}
			if l.Tables[i] == nil || want.Dense {
				l.Gradients[i] = b.Store("∂"+weights[i].Name(), g, ir.Backward)
			}
		}
	}
	tuned := setOf(weights)
	for _, w := range weights {
		l.Weights = append(l.Weights, b.lowered[w].Slot)
	}
	b.Inputs = slices.DeleteFunc(b.Inputs, func(in Input) bool { return tuned[in.Node] })
	l.Unit = b.Unit
	return l, nil
}

// curvature returns the gradients of the gradients' inner product with a direction, and that direction's slots.
func (b *builder) curvature(gradients []*ir.Value, weights gorgonia.Nodes) (products []*ir.Value, direction []*ir.Slot, err error) {
	found, sources := adjoints{}, make([]*ir.Value, len(weights))
	for i, w := range weights {
		along := b.Input("direction of "+w.Name(), b.shape(w))
		found[gradients[i]], sources[i], direction = b.add(found[gradients[i]], along), b.lowered[w], append(direction, along.Slot)
	}
	if err := b.reverse(found, sources, nil); err != nil {
		return nil, nil, err
	}
	for i, w := range weights {
		products = append(products, b.orZero(found[sources[i]], w))
	}
	return products, direction, nil
}

// checkLoss takes a loss's ancestry.
func checkLoss(order, weights gorgonia.Nodes, dtype tensor.Dtype) error {
	loss := order[len(order)-1]
	if loss.Dtype() != dtype {
		return fmt.Errorf("the loss is %v, want %v", loss.Dtype(), dtype)
	}
	used := make(set, len(order))
	used[loss] = true
	for _, n := range slices.Backward(order) {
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

// readsBeside finds the Reads of a loss's graph that need no other input than the
// loss does, and no gradient.
func readsBeside(loss *gorgonia.Node) (reads gorgonia.Nodes) {
	inLoss, apart := setOf(ancestry(loss)), set{}
	order := ancestry(loss.Graph().AllNodes()...)
	for _, n := range order {
		if d := n.Deriv(); d != nil && len(operands(d)) > 0 {
			apart[d] = true
		}
	}
	for _, n := range order {
		apart[n] = !inLoss[n] && (apart[n] || n.Op() == nil ||
			slices.ContainsFunc(operands(n), func(operand *gorgonia.Node) bool { return apart[operand] }))
		if !apart[n] && inspect(n.Op()).kind == "readOp" {
			reads = append(reads, n)
		}
	}
	return reads
}
