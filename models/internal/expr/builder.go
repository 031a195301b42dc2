// Package expr builds Gorgonia expressions for the packages under models, and holds the parts that they share.
package expr

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/construct"
)

// A Node is one of Gorgonia's.
type Node = *gorgonia.Node

// A Builder adds nodes to a graph and keeps the first error, so that a model reads as its formula.
// After an error it runs no further op, so its methods may be given the nil that a failed one returned.
type Builder struct {
	Graph *gorgonia.ExprGraph
	Dtype tensor.Dtype // of numbers and of new tensors
	Err   error
	// Alone runs each op under the lock of package construct. A layer must not, as a model calls it under that lock.
	Alone bool
}

// Require records an error unless the condition holds, and reports whether all is well so far.
func (b *Builder) Require(holds bool, format string, args ...any) bool {
	if b.Err == nil && !holds {
		b.Err = fmt.Errorf(format, args...)
	}
	return b.Err == nil
}

// Do runs any op.
func (b *Builder) Do(op func() (Node, error)) (n Node) {
	switch {
	case b.Err != nil:
	case b.Alone:
		n, b.Err = construct.Alone(op)
	default:
		n, b.Err = op()
	}
	return n
}

// Unary returns op(x).
func (b *Builder) Unary(op func(Node) (Node, error), x Node) Node {
	return b.Do(func() (Node, error) { return op(x) })
}

// Binary returns op(x, y).
func (b *Builder) Binary(op func(x, y Node) (Node, error), x, y Node) Node {
	return b.Do(func() (Node, error) { return op(x, y) })
}

// Add returns x + y.
func (b *Builder) Add(x, y Node) Node { return b.Binary(gorgonia.Add, x, y) }

// Sub returns x − y.
func (b *Builder) Sub(x, y Node) Node { return b.Binary(gorgonia.Sub, x, y) }

// Mul multiplies element by element.
func (b *Builder) Mul(x, y Node) Node { return b.Binary(gorgonia.HadamardProd, x, y) }

// Div divides element by element.
func (b *Builder) Div(x, y Node) Node { return b.Binary(gorgonia.HadamardDiv, x, y) }

// MatMul multiplies matrices or vectors.
func (b *Builder) MatMul(x, y Node) Node { return b.Binary(gorgonia.Mul, x, y) }

// BatchedMatMul multiplies a matrix by another for each index of the first axis.
func (b *Builder) BatchedMatMul(x, y Node) Node {
	return b.Do(func() (Node, error) { return gorgonia.BatchedMatMul(x, y) })
}

// Square returns x².
func (b *Builder) Square(x Node) Node { return b.Unary(gorgonia.Square, x) }

// Plus returns x + v.
func (b *Builder) Plus(x Node, v float64) Node { return b.Add(x, b.Scalar(v)) }

// Times returns x·v.
func (b *Builder) Times(x Node, v float64) Node { return b.Binary(gorgonia.Mul, x, b.Scalar(v)) }

// Compare returns 1 where a comparison such as gorgonia.Eq holds, and 0 elsewhere.
func (b *Builder) Compare(x Node, op func(x, y Node, sameType bool) (Node, error), y Node) Node {
	return b.Do(func() (Node, error) { return op(x, y, true) })
}

// Sum sums over the given axes, or over all.
func (b *Builder) Sum(x Node, axes ...int) Node {
	return b.Do(func() (Node, error) { return gorgonia.Sum(x, axes...) })
}

// Transpose puts the axes in the given order, or reverses them.
func (b *Builder) Transpose(x Node, axes ...int) Node {
	return b.Do(func() (Node, error) { return gorgonia.Transpose(x, axes...) })
}

// Columns returns a range of the second axis. A range of one loses that axis.
func (b *Builder) Columns(x Node, from, to int) Node {
	return b.Do(func() (Node, error) { return gorgonia.Slice(x, nil, gorgonia.S(from, to)) })
}

// Concat joins the parts along an axis.
func (b *Builder) Concat(axis int, parts ...Node) Node {
	return b.Do(func() (Node, error) { return gorgonia.Concat(axis, parts...) })
}

// Reshape adds Gorgonia's op, whose result shares x's memory on the tape.
func (b *Builder) Reshape(x Node, shape ...int) Node {
	return b.Do(func() (Node, error) { return gorgonia.Reshape(x, tensor.Shape(shape).Clone()) })
}

// View is Reshape, but adds nothing if x has that shape.
func (b *Builder) View(x Node, shape ...int) Node {
	if b.Err != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.Reshape(x, shape...)
}

// Repeat broadcasts x along an axis, to the extent that like has there. Nothing reads like's value.
func (b *Builder) Repeat(x Node, axis byte, like Node) Node {
	return b.Do(func() (Node, error) {
		_, repeated, err := gorgonia.Broadcast(like, x, gorgonia.NewBroadcastPattern(nil, []byte{axis}))
		return repeated, err
	})
}

// Scalar returns a constant.
func (b *Builder) Scalar(v float64) Node {
	if b.Dtype == tensor.Float32 {
		return gorgonia.NewConstant(float32(v))
	}
	return gorgonia.NewConstant(v)
}

// Variable adds an input node, or finds the one of that name and shape.
func (b *Builder) Variable(name string, dtype tensor.Dtype, shape ...int) Node {
	return gorgonia.NewTensor(b.Graph, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}

// Bind adds a variable with a value. Gorgonia merges variables by name and shape, so those must determine the value.
func (b *Builder) Bind(name string, value gorgonia.Value) Node {
	n := b.Variable(name, value.Dtype(), value.Shape()...)
	return b.Do(func() (Node, error) { return n, gorgonia.Let(n, value) })
}

// Tensor returns a value whose elements, in row-major order, are what element returns.
func (b *Builder) Tensor(shape []int, element func(i int) float64) *tensor.Dense {
	if b.Dtype == tensor.Float32 {
		return filled[float32](shape, element)
	}
	return filled[float64](shape, element)
}

func filled[T float32 | float64](shape []int, element func(i int) float64) *tensor.Dense {
	data := make([]T, tensor.ProdInts(shape))
	for i := range data {
		data[i] = T(element(i))
	}
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}
