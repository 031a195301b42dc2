package models

import (
	"fmt"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/construct"
	"github.com/basinopt/basin/internal/dense"
)

// maxValues bounds any one weight or activation, so that an absurd size is an error and not a crash.
const maxValues = 1 << 28

// A builder adds nodes to a new graph and keeps the first error, so that a model reads as its formula.
type builder[T Float] struct {
	graph   *gorgonia.ExprGraph
	rng     *rand.Rand
	weights gorgonia.Nodes
	err     error
}

func newBuilder[T Float](seed uint64) *builder[T] {
	return &builder[T]{graph: gorgonia.NewGraph(), rng: rand.New(rand.NewPCG(seed, 0x94d049bb133111eb))}
}

// fits reports whether a node of this shape can be made.
func (b *builder[T]) fits(name string, shape ...int) bool {
	size := 1.0
	for _, n := range shape {
		size *= float64(max(n, 0))
	}
	if b.err == nil && (size < 1 || size > maxValues) {
		b.err = fmt.Errorf("%s would have shape %v; sizes must be positive, and their product at most %d", name, shape, maxValues)
	}
	return b.err == nil
}

func (b *builder[T]) input(name string, shape ...int) *gorgonia.Node {
	return b.variable(name, dense.Dtype[T](), shape...)
}

func (b *builder[T]) variable(name string, dtype tensor.Dtype, shape ...int) *gorgonia.Node {
	if !b.fits(name, shape...) {
		return nil
	}
	return gorgonia.NewTensor(b.graph, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}

// weight adds a weight drawn from a normal distribution.
func (b *builder[T]) weight(name string, mean, deviation float64, shape ...int) *gorgonia.Node {
	w := b.input(name, shape...)
	if w == nil {
		return nil
	}
	values := make([]T, tensor.Shape(shape).TotalSize())
	for i := range values {
		values[i] = T(mean + deviation*b.rng.NormFloat64())
	}
	b.err = gorgonia.Let(w, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values)))
	b.weights = append(b.weights, w)
	return w
}

func (b *builder[T]) do(op func() (*gorgonia.Node, error)) (n *gorgonia.Node) {
	if b.err == nil {
		n, b.err = construct.Alone(op)
	}
	return n
}

func (b *builder[T]) unary(op func(*gorgonia.Node) (*gorgonia.Node, error), x *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return op(x) })
}

func (b *builder[T]) binary(op func(x, y *gorgonia.Node) (*gorgonia.Node, error), x, y *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return op(x, y) })
}

func (b *builder[T]) sumRows(x *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.Sum(x, 1) })
}

func (b *builder[T]) reshape(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.Reshape(x, shape) })
}

func (b *builder[T]) squaredError(prediction, target *gorgonia.Node) *gorgonia.Node {
	return b.unary(gorgonia.Square, b.binary(gorgonia.Sub, prediction, target))
}

func (b *builder[T]) model(input, target, output, loss *gorgonia.Node) (*Model, error) {
	if b.err != nil {
		return nil, fmt.Errorf("models: %w", b.err)
	}
	return &Model{Input: input, Target: target, Output: output, Loss: loss, Weights: b.weights}, nil
}
