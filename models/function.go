package models

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Function is a standard test function of a fixed number of variables. It serves as a plain
// Go function, through Value, and as a graph, through [NewFunction]. It is safe for concurrent use.
type Function struct {
	dim   int
	value func(x []float64) float64
	graph func(f formula, x *gorgonia.Node) *gorgonia.Node
	// hessian sets the diagonal and the band beside it. It is nil for a function that offers none.
	hessian func(h *mat.SymBandDense, x []float64)
	err     error
}

func newFunction(name string, dim, least int) *Function {
	if dim < least || dim > maxValues {
		return &Function{err: fmt.Errorf("%s needs from %d to %d variables, not %d", name, least, maxValues, dim)}
	}
	return &Function{dim: dim}
}

// check returns what is wrong with the function's arguments.
func (f *Function) check() error {
	if f == nil || f.err == nil && f.value == nil {
		return errors.New("models: the Function is empty; make one with Quadratic, Rosenbrock or their kin")
	}
	if f.err != nil {
		return fmt.Errorf("models: %w", f.err)
	}
	return nil
}

// Value returns the function at x. It is NaN if x has the wrong length or the function was made
// with wrong arguments, which NewFunction and Hessian report as errors.
func (f *Function) Value(x []float64) float64 {
	if f.check() != nil || len(x) != f.dim {
		return math.NaN()
	}
	return f.value(x)
}

// Hessian returns the exact Hessian at x of a Quadratic, an Ellipsoid, Rosenbrock or StyblinskiTang.
func (f *Function) Hessian(x []float64) (*mat.SymBandDense, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if f.hessian == nil {
		return nil, errors.New("models: only Quadratic, Ellipsoid, Rosenbrock and StyblinskiTang offer their Hessian")
	}
	if len(x) != f.dim {
		return nil, fmt.Errorf("models: the function has %d variables, and the point %d", f.dim, len(x))
	}
	h := mat.NewSymBandDense(f.dim, min(1, f.dim-1), nil)
	f.hessian(h, x)
	return h, nil
}

// NewFunction builds f as a model with no data: a batch of one, and one weight, x, that starts standard normal.
func NewFunction[T Float](f *Function, seed uint64) (*Model, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	b := functionBuilder[T]{newBuilder[T](seed)}
	value := f.graph(formula{b}, b.weight("x", 0, 1, f.dim))
	return b.model(nil, nil, nil, value)
}

// graphOps is a builder with its precision hidden, so that a Function need not be generic.
type graphOps interface {
	do(op func() (*gorgonia.Node, error)) *gorgonia.Node
	unary(op func(*gorgonia.Node) (*gorgonia.Node, error), x *gorgonia.Node) *gorgonia.Node
	binary(op func(x, y *gorgonia.Node) (*gorgonia.Node, error), x, y *gorgonia.Node) *gorgonia.Node
	reshape(x *gorgonia.Node, shape ...int) *gorgonia.Node
	number(v float64) *gorgonia.Node
	fixed(name string, values []float64, shape ...int) *gorgonia.Node
}

type functionBuilder[T Float] struct{ *builder[T] }

func (functionBuilder[T]) number(v float64) *gorgonia.Node { return gorgonia.NewConstant(T(v)) }

// fixed adds a tensor that is not trained. It is a named input, since Gorgonia may merge large constants.
func (b functionBuilder[T]) fixed(name string, values []float64, shape ...int) *gorgonia.Node {
	n := b.input(name, shape...)
	if n != nil {
		backing := make([]T, len(values))
		for i, v := range values {
			backing[i] = T(v)
		}
		b.err = gorgonia.Let(n, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(backing)))
	}
	return n
}

// formula is the arithmetic in which the test functions are written.
type formula struct{ graphOps }

func (f formula) add(x, y *gorgonia.Node) *gorgonia.Node { return f.binary(gorgonia.Add, x, y) }
func (f formula) sub(x, y *gorgonia.Node) *gorgonia.Node { return f.binary(gorgonia.Sub, x, y) }
func (f formula) square(x *gorgonia.Node) *gorgonia.Node { return f.unary(gorgonia.Square, x) }

func (f formula) mul(x, y *gorgonia.Node) *gorgonia.Node {
	return f.binary(gorgonia.HadamardProd, x, y)
}

func (f formula) times(a float64, x *gorgonia.Node) *gorgonia.Node {
	return f.binary(gorgonia.Mul, x, f.number(a))
}

func (f formula) plus(x *gorgonia.Node, a float64) *gorgonia.Node { return f.add(x, f.number(a)) }

// dot is the inner product. Unlike a final Sum, it is not taken for a sum over samples.
func (f formula) dot(x, y *gorgonia.Node) *gorgonia.Node { return f.binary(gorgonia.Mul, x, y) }

func (f formula) mean(x *gorgonia.Node) *gorgonia.Node {
	return f.do(func() (*gorgonia.Node, error) { return gorgonia.Mean(x) })
}

// part returns x[from:to] as a vector, even if it has one element.
func (f formula) part(x *gorgonia.Node, from, to int) *gorgonia.Node {
	part := f.do(func() (*gorgonia.Node, error) { return gorgonia.Slice(x, gorgonia.S(from, to)) })
	if to-from == 1 {
		return f.reshape(part, 1)
	}
	return part
}
