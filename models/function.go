package models

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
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
	b := newBuilder[T](seed)
	value := f.graph(formula{b}, b.weight("x", 0, 1, f.dim))
	return b.model(nil, nil, nil, value)
}

// A formula is a builder with the operations on vectors in which the test functions are written.
type formula struct{ *builder }

// fixed adds a tensor that is not trained. It is a named input, since Gorgonia may merge large constants.
func (f formula) fixed(name string, values []float64, shape ...int) *gorgonia.Node {
	return f.Bind(name, f.Tensor(shape, func(i int) float64 { return values[i] }))
}

// dot is the inner product. Unlike a final Sum, it is not taken for a sum over samples.
func (f formula) dot(x, y *gorgonia.Node) *gorgonia.Node { return f.MatMul(x, y) }

func (f formula) mean(x *gorgonia.Node) *gorgonia.Node {
	return f.Do(func() (*gorgonia.Node, error) { return gorgonia.Mean(x) })
}

// part returns x[from:to] as a vector, even if it has one element.
func (f formula) part(x *gorgonia.Node, from, to int) *gorgonia.Node {
	part := f.Do(func() (*gorgonia.Node, error) { return gorgonia.Slice(x, gorgonia.S(from, to)) })
	if to-from == 1 {
		return f.Reshape(part, 1)
	}
	return part
}
