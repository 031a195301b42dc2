package lower

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// fallback lowers a node to a call of its op's Do.
func (b *builder) fallback(n *gorgonia.Node, args []ir.View) *ir.Value {
	op := n.Op()
	c := Call{Do: op.Do, Internal: inspect(op).constant()}
	for _, operand := range operands(n) {
		c.Scalar = append(c.Scalar, operand.IsScalar())
	}
	if modal, ok := op.(gorgonia.TrainModeOp); ok && b.evaluation && inspect(op).kind != "BatchNormOp" {
		c.Do = func(inputs ...gorgonia.Value) (gorgonia.Value, error) {
			if err := modal.SetTraining(false); err != nil {
				return nil, err
			}
			out, err := op.Do(inputs...)
			return out, errors.Join(err, modal.SetTraining(true))
		}
	}
	return b.call(c, &ir.Value{Label: op.String(), Shape: n.Shape(), Args: args, Foreign: b.foreign(n)})
}

func (b *builder) call(c Call, v *ir.Value) *ir.Value {
	v.Op, b.Calls[v] = ir.OpCall, c
	return b.Emit(v)
}

// truth turns the ones and zeros of a native comparison into the Bool that its
// node promises.
func (b *builder) truth(n *gorgonia.Node, v *ir.Value) *ir.Value {
	return b.Emit(&ir.Value{Op: ir.OpBox, Shape: n.Shape(), Args: []ir.View{v.Whole()}, Foreign: tensor.Bool.Type})
}

// addBoxed sums two gradients that are not of the program's float type.
func (b *builder) addBoxed(x, y *ir.Value) *ir.Value {
	sum := func(in ...gorgonia.Value) (gorgonia.Value, error) {
		if err := errors.Join(addTo[float32](in[0], in[1]), addTo[float64](in[0], in[1])); err != nil {
			return nil, err
		}
		return in[0], nil
	}
	c := Call{Do: sum, Scalar: []bool{false, false}, Internal: true}
	return b.call(c, &ir.Value{Label: "+", Shape: x.Shape, Args: []ir.View{x.Whole(), y.Whole()}, Foreign: x.Foreign})
}

// addTo adds y to x, if they hold T.
func addTo[T kernel.Float](x, y gorgonia.Value) error {
	dst, src := dense.Memory[T](x), dense.Memory[T](y)
	if len(dst) != len(src) {
		return fmt.Errorf("cannot add gradients of shapes %v and %v", x.Shape(), y.Shape())
	}
	for i := range dst {
		dst[i] += src[i]
	}
	return nil
}
