package compiler

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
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
func showGradient(w *gorgonia.Node, result func() gorgonia.Value, shared bool) func() error {
	d := w.Deriv()
	onNode := func() error { return nil }
	bindable := d.Op() != nil && !inspect(d.Op()).constant() && d.Shape().Eq(w.Shape())
	if bindable {
		onNode = show(d, result)
	}
	var own gorgonia.Value
	return func() (err error) {
		if err := onNode(); err != nil {
			return err
		}
		seen, _ := w.Grad()
		if seen == result() && !shared {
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
func execute(n *gorgonia.Node, source func() gorgonia.Value) func() error {
	op := inspect(n.Op())
	if op.kind != "readOp" {
		return func() error {
			target := operands(n)[0]
			if !target.IsVar() || target.Value() == nil {
				return fmt.Errorf("cannot Set %q, which is not a bound input", target.Name())
			}
			return assign(target.Value(), source())
		}
	}
	into := op.destination()
	return func() (err error) {
		if *into == nil {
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
	if dst.Dtype() != src.Dtype() || product(dst.Shape()) != product(src.Shape()) {
		return fmt.Errorf("cannot copy %v of shape %v into %v of shape %v", src.Dtype(), src.Shape(), dst.Dtype(), dst.Shape())
	}
	_, err := gorgonia.Copy(dst, src)
	return err
}

func assignAs[T Float](dst, src gorgonia.Value) bool {
	if t, ok := dst.(*tensor.Dense); ok && t.RequiresIterator() {
		return false
	}
	to, from := dense.Memory[T](dst), dense.Memory[T](src)
	return to != nil && len(to) == len(from) && copy(to, from) > 0
}
