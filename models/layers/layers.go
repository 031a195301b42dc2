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

	"github.com/basinopt/basin/models/internal/expr"
)

// A builder adds the nodes of one layer.
type builder struct {
	expr.Builder
	layer string
}

// begin starts a layer on x and on further tensors of x's graph and type.
func begin(layer string, x *gorgonia.Node, others ...*gorgonia.Node) *builder {
	b := &builder{layer: layer}
	if x == nil || slices.Contains(others, nil) {
		b.Err = errors.New("a node is nil")
		return b
	}
	b.Graph, b.Dtype = x.Graph(), x.Dtype()
	b.Require(b.Dtype == tensor.Float32 || b.Dtype == tensor.Float64, "%s is of type %v, not float32 or float64", x.Name(), b.Dtype)
	b.operand(x, b.Dtype)
	for _, n := range others {
		b.operand(n, b.Dtype)
	}
	return b
}

// operand checks that n is a tensor of the given type that the layer can use.
func (b *builder) operand(n *gorgonia.Node, dtype tensor.Dtype) bool {
	switch {
	case b.Err != nil:
	case n == nil:
		b.Err = errors.New("a node is nil")
	case n.Dtype() != dtype:
		b.Err = fmt.Errorf("%s is of type %v, want %v", n.Name(), n.Dtype(), dtype)
	case len(n.Shape()) == 0 || slices.Min(n.Shape()) < 1:
		b.Err = fmt.Errorf("%s has shape %v, want a tensor with elements", n.Name(), n.Shape())
	case n.Graph() != b.Graph || b.Graph == nil:
		b.Err = fmt.Errorf("%s is not in the layer's graph", n.Name())
	}
	return b.Err == nil
}

// shaped checks that n has exactly this shape. Shape.Eq would take (n, 1) for (n).
func (b *builder) shaped(n *gorgonia.Node, shape ...int) bool {
	if b.Err == nil && !slices.Equal(n.Shape(), shape) {
		b.Err = fmt.Errorf("%s has shape %v, want %v", n.Name(), n.Shape(), tensor.Shape(shape))
	}
	return b.Err == nil
}

func (b *builder) result(n *gorgonia.Node) (*gorgonia.Node, error) {
	if b.Err != nil {
		return nil, fmt.Errorf("layers: %s: %w", b.layer, b.Err)
	}
	return n, nil
}

// constant adds a matrix. Gorgonia merges constants by name, so the name must determine the entries.
func (b *builder) constant(name string, rows, columns int, entry func(row, column int) float64) *gorgonia.Node {
	if b.Err != nil {
		return nil
	}
	t := b.Tensor([]int{rows, columns}, func(i int) float64 { return entry(i/columns, i%columns) })
	name = fmt.Sprintf("%s %dx%d %v", name, rows, columns, b.Dtype)
	return b.Graph.AddNode(gorgonia.NewConstant(t, gorgonia.WithName(name)))
}
