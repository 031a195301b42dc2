package lower

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// fallback lowers a node to a call of its op's Do.
func (b *builder) fallback(n node) *ir.Value {
	op := n.Op()
	c := Call{Do: op.Do, Internal: n.op.constant()}
	for _, operand := range operands(n.Node) {
		c.Scalar = append(c.Scalar, operand.IsScalar() && ir.Size(b.shape(operand)) == 1)
	}
	if modal, ok := op.(gorgonia.TrainModeOp); ok && b.evaluation && n.op.kind != "BatchNormOp" {
		c.Do = evaluating(op, modal)
	}
	return b.call(c, &ir.Value{Label: op.String(), Shape: n.shape, Args: n.args, Foreign: b.foreign(n.Node)})
}

func (b *builder) call(c Call, v *ir.Value) *ir.Value {
	v.Op, b.Calls[v] = ir.OpCall, c
	return b.Emit(v)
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
