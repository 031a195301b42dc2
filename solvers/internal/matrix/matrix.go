// Package matrix holds what solvers do to a weight as a whole matrix.
package matrix

import (
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// A Shape is a tensor's shape seen as a matrix.
type Shape struct{ Rows, Cols int }

// ShapeOf leaves out axes of length 1, and takes the first of the others against the rest,
// so that filters become (outputs, inputs). It reports false for a vector or a scalar.
func ShapeOf(axes []int) (Shape, bool) {
	first := slices.IndexFunc(axes, func(n int) bool { return n > 1 })
	if first < 0 {
		return Shape{}, false
	}
	s := Shape{axes[first], 1}
	for _, n := range axes[first+1:] {
		s.Cols *= n
	}
	return s, s.Cols > 1
}

// LookAhead takes factor·g into the mean, and returns Nesterov's update, in dst's memory if there is room.
func LookAhead[T kernel.Float](dst, mean, g []T, momentum, factor T) []T {
	dst = slices.Grow(dst[:0], len(g))[:len(g)]
	clear(dst)
	kernel.Momentum(dst, mean, g, kernel.MomentumStep[T]{Rate: -1, Momentum: momentum, GradScale: (1 - momentum) * factor, Nesterov: true})
	return dst
}

// products are those of n rows, or n columns, of a matrix X: with themselves (gram)
// and with an n×n matrix (apply); and that of two n×n matrices (square).
type products[T kernel.Float] struct {
	n                   int
	gram, apply, square *kernel.Product[T]
}

func planProducts[T kernel.Float](s Shape, n int, rows bool) products[T] {
	x, transposed, small := kernel.Strides{Row: s.Cols, Col: 1}, kernel.Strides{Row: 1, Col: s.Cols}, kernel.Strides{Row: n, Col: 1}
	p := products[T]{n: n, square: kernel.NewProduct[T](n, n, n, small, small, nil)}
	if rows {
		p.gram, p.apply = kernel.NewProduct[T](n, n, s.Cols, x, transposed, nil), kernel.NewProduct[T](n, s.Cols, n, small, x, nil)
	} else {
		p.gram, p.apply = kernel.NewProduct[T](n, n, s.Rows, transposed, x, nil), kernel.NewProduct[T](s.Rows, n, n, x, small, nil)
	}
	return p
}

// A Side multiplies matrices X of one shape by square matrices on their shorter side.
type Side[T kernel.Float] struct {
	products[T]
	wide bool
}

// NewSide plans the products.
func NewSide[T kernel.Float](s Shape) *Side[T] {
	wide := s.Rows <= s.Cols
	return &Side[T]{planProducts[T](s, min(s.Rows, s.Cols), wide), wide}
}

// Gram sets dst to XXᵀ, or to XᵀX if X is tall.
func (s *Side[T]) Gram(dst, x []T) { s.gram.Run(dst, x, x) }

// Apply sets dst to AX, or to XA if X is tall.
func (s *Side[T]) Apply(dst, a, x []T) {
	if s.wide {
		s.apply.Run(dst, a, x)
	} else {
		s.apply.Run(dst, x, a)
	}
}

// The Newton-Schulz iteration of Muon. Its coefficients raise small singular values fast, and leave all of them near 1.
const (
	iterations             = 5
	linear, cubic, quintic = 3.4445, -4.775, 2.0315
	leastNorm              = 1e-7
)

// Scratch is the number of elements that Orthogonalize needs for a matrix of that shape.
func (s Shape) Scratch() int {
	n := min(s.Rows, s.Cols)
	return s.Rows*s.Cols + 2*n*n
}

// Orthogonalize divides x by its Frobenius norm, and then five times takes
// X ← (3.4445·I − 4.775·A + 2.0315·A²)·X with A = XXᵀ, on the shorter side.
func (s *Side[T]) Orthogonalize(x, scratch []T) {
	size := s.n * s.n
	a, polynomial, from, to := scratch[:size], scratch[size:2*size], scratch[2*size:][:len(x)], x
	// After an odd number of swaps the result is in x.
	kernel.Scale(from, T(1/max(math.Sqrt(kernel.SumSquares(x)), leastNorm)), x)
	for range iterations {
		s.Gram(a, from)
		s.polynomial(polynomial, a)
		s.Apply(to, polynomial, from)
		from, to = to, from
	}
}

// polynomial sets dst to the iteration's polynomial of the n×n matrix a.
func (p *products[T]) polynomial(dst, a []T) {
	p.square.Run(dst, a, a)
	kernel.Mix(dst, quintic, dst, cubic, a)
	addDiagonal(dst, p.n, linear)
}

func addDiagonal[T kernel.Float](a []T, n int, x T) {
	for i := range n {
		a[i*n+i] += x
	}
}
