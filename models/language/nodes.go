package language

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

type node = *gorgonia.Node

// A builder adds nodes to a graph and keeps the first error, so that a model reads as its formula.
// After an error its methods return nil.
type builder struct {
	graph *gorgonia.ExprGraph
	err   error
}

func (b *builder) do(op func() (node, error)) (n node) {
	if b.err == nil {
		n, b.err = op()
	}
	return n
}

func (b *builder) unary(op func(node) (node, error), x node) node {
	return b.do(func() (node, error) { return op(x) })
}

func (b *builder) binary(op func(x, y node) (node, error), x, y node) node {
	return b.do(func() (node, error) { return op(x, y) })
}

func (b *builder) add(x, y node) node    { return b.binary(gorgonia.Add, x, y) }
func (b *builder) sub(x, y node) node    { return b.binary(gorgonia.Sub, x, y) }
func (b *builder) mul(x, y node) node    { return b.binary(gorgonia.HadamardProd, x, y) }
func (b *builder) matMul(x, y node) node { return b.binary(gorgonia.Mul, x, y) }
func (b *builder) lookup(table, ids node) node {
	return b.binary(layers.Embedding, table, ids)
}

func (b *builder) batched(x, y node) node {
	return b.do(func() (node, error) { return gorgonia.BatchedMatMul(x, y) })
}

func (b *builder) equal(x, y node) node {
	return b.do(func() (node, error) { return gorgonia.Eq(x, y, true) })
}

func (b *builder) transpose(x node, axes ...int) node {
	return b.do(func() (node, error) { return gorgonia.Transpose(x, axes...) })
}

func (b *builder) reshape(x node, shape ...int) node {
	if b.err != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.do(func() (node, error) { return gorgonia.Reshape(x, tensor.Shape(shape).Clone()) })
}

// sumRows sums each of the given number of equal runs of x.
func (b *builder) sumRows(x node, rows int) node {
	if b.err != nil {
		return nil
	}
	x = b.reshape(x, rows, x.Shape().TotalSize()/rows)
	return b.do(func() (node, error) { return gorgonia.Sum(x, 1) })
}

// spread returns a tensor (batch, rows, columns) from x, which lacks the given one of those axes.
func (b *builder) spread(x node, axis byte, shape ...int) node {
	thin, extent := slices.Clone(shape), []int{1, 1, 1}
	thin[axis], extent[axis] = 1, shape[axis]
	// Broadcast takes the extent from another node, whose value nothing reads.
	x, like := b.reshape(x, thin...), b.reshape(b.counting(0, shape[axis]), extent...)
	return b.reshape(b.do(func() (node, error) {
		_, repeated, err := gorgonia.Broadcast(like, x, gorgonia.NewBroadcastPattern(nil, []byte{axis}))
		return repeated, err
	}), shape...)
}

// input adds a variable, or finds the one of that name and shape.
func (b *builder) input(name string, dtype tensor.Dtype, shape ...int) node {
	return gorgonia.NewTensor(b.graph, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}

// bound adds a variable with a value. Gorgonia merges variables by name and shape, so those must determine the value.
func (b *builder) bound(name string, value gorgonia.Value) node {
	n := b.input(name, value.Dtype(), value.Shape()...)
	return b.do(func() (node, error) { return n, gorgonia.Let(n, value) })
}

// counting adds a vector of n whole numbers from the first on.
func (b *builder) counting(first, n int) node {
	numbers := make([]float32, n)
	for i := range numbers {
		numbers[i] = float32(first + i)
	}
	return b.bound(fmt.Sprint("counting from ", first), newTensor(numbers, n))
}

func scalar(v float64) node { return gorgonia.NewConstant(float32(v)) }
