package compiler

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
)

// fallback lowers a node to a call of its op's Do.
func (b *builder) fallback(n *gorgonia.Node, args []view) *value {
	op := n.Op()
	c := &call{name: op.String(), do: op.Do, internal: inspect(op).constant()}
	for _, operand := range operands(n) {
		c.scalar = append(c.scalar, operand.IsScalar())
	}
	if modal, ok := op.(gorgonia.TrainModeOp); ok && b.evaluation && inspect(op).kind != "BatchNormOp" {
		c.do = func(inputs ...gorgonia.Value) (gorgonia.Value, error) {
			if err := modal.SetTraining(false); err != nil {
				return nil, err
			}
			out, err := op.Do(inputs...)
			return out, errors.Join(err, modal.SetTraining(true))
		}
	}
	return b.emit(&value{op: opCall, shape: n.Shape(), args: args, call: c, foreign: b.foreign(n)})
}

// truth turns the ones and zeros of a native comparison into the Bool that its
// node promises.
func (b *builder) truth(n *gorgonia.Node, v *value) *value {
	return b.emit(&value{op: opTruth, shape: n.Shape(), args: []view{v.whole()}, foreign: tensor.Bool})
}

// addBoxed sums two gradients that are not of the program's float type.
func (b *builder) addBoxed(x, y *value) *value {
	sum := func(in ...gorgonia.Value) (gorgonia.Value, error) {
		if err := errors.Join(addTo[float32](in[0], in[1]), addTo[float64](in[0], in[1])); err != nil {
			return nil, err
		}
		return in[0], nil
	}
	c := &call{name: "+", do: sum, scalar: []bool{false, false}, internal: true}
	return b.emit(&value{op: opCall, shape: x.shape, args: []view{x.whole(), y.whole()}, call: c, foreign: x.foreign})
}

// addTo adds y to x, if they hold T.
func addTo[T Float](x, y gorgonia.Value) error {
	dst, src := dense.Memory[T](x), dense.Memory[T](y)
	if len(dst) != len(src) {
		return fmt.Errorf("cannot add gradients of shapes %v and %v", x.Shape(), y.Shape())
	}
	for i := range dst {
		dst[i] += src[i]
	}
	return nil
}
