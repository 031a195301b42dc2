package program

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// show returns an effect that makes a result the node's Value.
func show(n *gorgonia.Node, result func() gorgonia.Value) func() error {
	return func() error {
		if v := result(); n.Value() != v {
			return gorgonia.UnsafeLet(n, v)
		}
		return nil
	}
}

// showGradient returns an effect that makes a result the weight's Grad.
//
// Where it can, it binds the result to the node that Grad made, as a tape does.
// But solvers overwrite gradients, so a weight whose gradient node is shared, is
// a constant or has another shape gets a dual value with memory of its own.
func showGradient(g lower.WeightGradient, result func() gorgonia.Value) func() error {
	w := g.Node
	onNode := func() error { return nil }
	if g.Bindable {
		onNode = show(w.Deriv(), result)
	}
	var own gorgonia.Value
	return func() (err error) {
		if err := onNode(); err != nil {
			return err
		}
		seen, _ := w.Grad()
		if seen == result() && !g.Shared {
			return nil
		}
		if own == nil {
			if own, err = gorgonia.CloneValue(w.Value()); err != nil {
				return err
			}
		}
		if seen != own {
			gorgonia.WithGrad(own)(w)
		}
		return assign(own, result())
	}
}

// execute returns the effect of a Read or Set statement.
func execute(s lower.Statement, source func() gorgonia.Value) func() error {
	target, into := s.Target, s.Into
	if into == nil {
		return func() error {
			if !target.IsVar() || target.Value() == nil {
				return fmt.Errorf("cannot Set %q, which is not a bound input", target.Name())
			}
			return assign(target.Value(), source())
		}
	}
	return func() (err error) {
		if *into == nil || ir.Size((*into).Shape()) != ir.Size(s.Shape) { // graphs of several sizes may share a destination
			*into, err = gorgonia.CloneValue(source())
			return err
		}
		return assign(*into, source())
	}
}

// assign copies a value's elements into another's, without allocating if they are floats.
func assign(dst, src gorgonia.Value) error {
	if assignAs[float32](dst, src) || assignAs[float64](dst, src) {
		return nil
	}
	if dst.Dtype() != src.Dtype() || ir.Size(dst.Shape()) != ir.Size(src.Shape()) {
		return fmt.Errorf("cannot copy %v of shape %v into %v of shape %v", src.Dtype(), src.Shape(), dst.Dtype(), dst.Shape())
	}
	_, err := gorgonia.Copy(dst, src)
	return err
}

func assignAs[T kernel.Float](dst, src gorgonia.Value) bool {
	if t, ok := dst.(*tensor.Dense); ok && t.RequiresIterator() {
		return false
	}
	to, from := dense.Memory[T](dst), dense.Memory[T](src)
	return to != nil && len(to) == len(from) && copy(to, from) > 0
}
