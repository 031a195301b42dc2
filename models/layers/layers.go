// Package layers builds the parts of sequence models from ordinary Gorgonia nodes.
//
// Each function gives the right value and gradient on basin's machines and on Gorgonia's tape, in float32 or
// float64. The first axis is the batch and the last holds the features. The caller makes and names the weights.
package layers

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A builder adds nodes and keeps the first error, so that a layer reads as its formula.
// After an error its methods return nil.
type builder struct {
	layer string
	graph *gorgonia.ExprGraph
	dtype tensor.Dtype
	err   error
}

// begin starts a layer on x and on further tensors of x's graph and type.
func begin(layer string, x *gorgonia.Node, others ...*gorgonia.Node) *builder {
	b := &builder{layer: layer}
	if x == nil || slices.Contains(others, nil) {
		b.err = errors.New("a node is nil")
		return b
	}
	b.graph, b.dtype = x.Graph(), x.Dtype()
	b.require(b.dtype == tensor.Float32 || b.dtype == tensor.Float64, "%s is of type %v, not float32 or float64", x.Name(), b.dtype)
	b.operand(x, b.dtype)
	for _, n := range others {
		b.operand(n, b.dtype)
	}
	return b
}

// require reports whether all is well so far.
func (b *builder) require(holds bool, format string, args ...any) bool {
	if b.err == nil && !holds {
		b.err = fmt.Errorf(format, args...)
	}
	return b.err == nil
}

// operand checks that n is a tensor of the given type that the layer can use.
func (b *builder) operand(n *gorgonia.Node, dtype tensor.Dtype) bool {
	switch {
	case b.err != nil:
	case n == nil:
		b.err = errors.New("a node is nil")
	case n.Dtype() != dtype:
		b.err = fmt.Errorf("%s is of type %v, want %v", n.Name(), n.Dtype(), dtype)
	case len(n.Shape()) == 0 || slices.Min(n.Shape()) < 1:
		b.err = fmt.Errorf("%s has shape %v, want a tensor with elements", n.Name(), n.Shape())
	case n.Graph() != b.graph || b.graph == nil:
		b.err = fmt.Errorf("%s is not in the layer's graph", n.Name())
	}
	return b.err == nil
}

// shaped checks that n has exactly this shape. Shape.Eq would take (n, 1) for (n).
func (b *builder) shaped(n *gorgonia.Node, shape ...int) bool {
	if b.err == nil && !slices.Equal(n.Shape(), shape) {
		b.err = fmt.Errorf("%s has shape %v, want %v", n.Name(), n.Shape(), tensor.Shape(shape))
	}
	return b.err == nil
}

func (b *builder) result(n *gorgonia.Node) (*gorgonia.Node, error) {
	if b.err != nil {
		return nil, fmt.Errorf("layers: %s: %w", b.layer, b.err)
	}
	return n, nil
}

func (b *builder) do(op func() (*gorgonia.Node, error)) (n *gorgonia.Node) {
	if b.err == nil {
		n, b.err = op()
	}
	return n
}

func (b *builder) unary(op func(*gorgonia.Node) (*gorgonia.Node, error), x *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return op(x) })
}

func (b *builder) binary(op func(x, y *gorgonia.Node) (*gorgonia.Node, error), x, y *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return op(x, y) })
}

func (b *builder) add(x, y *gorgonia.Node) *gorgonia.Node { return b.binary(gorgonia.Add, x, y) }
func (b *builder) sub(x, y *gorgonia.Node) *gorgonia.Node { return b.binary(gorgonia.Sub, x, y) }
func (b *builder) mul(x, y *gorgonia.Node) *gorgonia.Node {
	return b.binary(gorgonia.HadamardProd, x, y)
}
func (b *builder) div(x, y *gorgonia.Node) *gorgonia.Node {
	return b.binary(gorgonia.HadamardDiv, x, y)
}

func (b *builder) scalar(v float64) *gorgonia.Node {
	if b.dtype == tensor.Float32 {
		return gorgonia.NewConstant(float32(v))
	}
	return gorgonia.NewConstant(v)
}

// constant adds a matrix. Gorgonia merges constants by name, so the name must determine the entries.
func (b *builder) constant(name string, rows, columns int, entry func(row, column int) float64) *gorgonia.Node {
	if b.err != nil {
		return nil
	}
	t := tensor.New(tensor.Of(b.dtype), tensor.WithShape(rows, columns))
	for i := range rows * columns {
		if v := entry(i/columns, i%columns); b.dtype == tensor.Float32 {
			t.SetF32(i, float32(v))
		} else {
			t.SetF64(i, v)
		}
	}
	name = fmt.Sprintf("%s %dx%d %v", name, rows, columns, b.dtype)
	return b.graph.AddNode(gorgonia.NewConstant(t, gorgonia.WithName(name)))
}
