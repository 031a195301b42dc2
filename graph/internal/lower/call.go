package lower

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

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
	v := b.call(c, &ir.Value{Label: op.String(), Shape: n.shape, Args: n.args, Foreign: b.foreign(n.Node)})
	b.called[v] = n
	return v
}

func (b *builder) call(c Call, v *ir.Value) *ir.Value {
	v.Op, b.Calls[v] = ir.OpCall, c
	return b.Emit(v)
}

// addBoxed sums two gradients that are not of the program's float type.
func (b *builder) addBoxed(x, y *ir.Value) *ir.Value {
	sum := func(in ...gorgonia.Value) (gorgonia.Value, error) {
		return in[0], AddTo(in[0], in[1])
	}
	c := Call{Do: sum, Scalar: []bool{false, false}, Internal: true}
	return b.call(c, &ir.Value{Label: "+", Shape: x.Shape, Args: []ir.View{x.Whole(), y.Whole()}, Foreign: x.Foreign})
}

// AddTo adds one gradient to another.
func AddTo(x, y gorgonia.Value) error { return cmp.Or(addTo[float32](x, y), addTo[float64](x, y)) }

// addTo adds y to x, if they hold T.
func addTo[T kernel.Float](x, y gorgonia.Value) error {
	dst, src := dense.Memory[T](x), dense.Memory[T](y)
	if len(dst) != len(src) {
		return fmt.Errorf("cannot add gradients of shapes %v and %v", x.Shape(), y.Shape())
	}
	kernel.AddScaled(dst, dst, 1, src)
	return nil
}

// doDiff differentiates a user's op that was written for the Lisp machine alone, by
// calling its DoDiff on nodes made for the purpose.
func (b *builder) doDiff(op gorgonia.ADOp, n node, g *ir.Value) partial {
	args := append(slices.Clone(n.args), b.lowered[n.Node].As(n.shape...), g.As(n.shape...))
	c := Call{}
	for _, w := range args {
		c.Scalar = append(c.Scalar, len(w.Shape) == 0)
	}
	return func(operand int) *ir.Value {
		c.Do = func(values ...gorgonia.Value) (gorgonia.Value, error) {
			graph, last := gorgonia.NewGraph(), len(values)-2
			nodes := make(gorgonia.Nodes, last+1)
			for i := range nodes {
				gradient := values[last+1]
				if i < last {
					gradient = gorgonia.ZeroValue(must(gorgonia.CloneValue(values[i])))
				}
				nodes[i] = gorgonia.NodeFromAny(graph, values[i], gorgonia.WithName(strconv.Itoa(i)))
				gorgonia.WithGrad(gradient)(nodes[i])
			}
			if err := op.DoDiff(gorgonia.ExecutionContext{}, nodes[:last], nodes[last]); err != nil {
				return nil, err
			}
			return nodes[operand].Grad()
		}
		return b.call(c, &ir.Value{Label: "∂" + op.String(), Shape: args[operand].Shape, Args: slices.Clone(args), Foreign: args[operand].Base.Foreign})
	}
}

// writtenBeside returns what users' ops leave in an Iop node. An op has one result, so
// Gorgonia has a derivative op write a second gradient into such an operand.
func (b *builder) writtenBeside(n *gorgonia.Node, in scope) *ir.Value {
	for readers := n.Graph().To(n.ID()); readers.Next(); {
		reader := readers.Node().(*gorgonia.Node)
		if inspect(reader.Op()).kind != "" {
			continue
		}
		writer, operand := b.open(reader, in), slices.Index(operands(reader), n)
		result := b.fallback(writer)
		var written gorgonia.Value
		c := b.Calls[result]
		b.Calls[result] = Call{Scalar: c.Scalar, Do: func(values ...gorgonia.Value) (gorgonia.Value, error) {
			written = values[operand]
			return c.Do(values...)
		}}
		in[reader] = result
		fetch := Call{Scalar: []bool{false}, Internal: true, Do: func(...gorgonia.Value) (gorgonia.Value, error) { return written, nil }}
		return b.call(fetch, &ir.Value{Label: "second result", Shape: b.shape(n), Args: []ir.View{result.As(result.Size())}, Foreign: b.foreign(n)})
	}
	return in[n]
}
