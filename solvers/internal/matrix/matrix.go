// Package matrix holds what solvers do to a weight as a whole matrix.
package matrix

import (
	"slices"

	"github.com/basinopt/basin/solvers/internal/vector"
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

// LookAhead takes factor·g into the mean, and sets dst to Nesterov's update.
func LookAhead[T vector.Float](dst, mean, g vector.Vector[T], momentum, factor T) {
	dst.Zero()
	dst.Momentum(mean, g, vector.MomentumStep[T]{Rate: -1, Momentum: momentum, GradScale: (1 - momentum) * factor, Nesterov: true})
}

// products are those of n rows, or n columns, of a matrix X: with themselves (gram)
// and with an n×n matrix (apply); and that of two n×n matrices (square).
type products[T vector.Float] struct {
	n                   int
	gram, apply, square *vector.Product[T]
}

func planProducts[T vector.Float](device *vector.Device[T], s Shape, n int, rows bool) products[T] {
	x, transposed, small := vector.Strides{Row: s.Cols, Col: 1}, vector.Strides{Row: 1, Col: s.Cols}, vector.Strides{Row: n, Col: 1}
	p := products[T]{n: n, square: vector.NewProduct(device, n, n, n, small, small)}
	if rows {
		p.gram, p.apply = vector.NewProduct(device, n, n, s.Cols, x, transposed), vector.NewProduct(device, n, s.Cols, n, small, x)
	} else {
		p.gram, p.apply = vector.NewProduct(device, n, n, s.Rows, transposed, x), vector.NewProduct(device, s.Rows, n, n, x, small)
	}
	return p
}

// A Side multiplies matrices X of one shape by square matrices on their shorter side.
type Side[T vector.Float] struct {
	products[T]
	wide bool
}

// NewSide plans the products.
func NewSide[T vector.Float](device *vector.Device[T], s Shape) *Side[T] {
	wide := s.Rows <= s.Cols
	return &Side[T]{planProducts(device, s, min(s.Rows, s.Cols), wide), wide}
}

// Gram sets dst to XXᵀ, or to XᵀX if X is tall.
func (s *Side[T]) Gram(dst, x vector.Vector[T]) { s.gram.Run(dst, x, x) }

// Apply sets dst to AX, or to XA if X is tall.
func (s *Side[T]) Apply(dst, a, x vector.Vector[T]) {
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
func (s *Side[T]) Orthogonalize(x, scratch vector.Vector[T]) {
	size := s.n * s.n
	a, polynomial, from, to := scratch.Slice(0, size), scratch.Slice(size, size), scratch.Slice(2*size, x.Len()), x
	// After an odd number of swaps the result is in x.
	from.Normalize(x, leastNorm)
	for range iterations {
		s.Gram(a, from)
		s.polynomial(polynomial, a)
		s.Apply(to, polynomial, from)
		from, to = to, from
	}
}

// polynomial sets dst to the iteration's polynomial of the n×n matrix a.
func (p *products[T]) polynomial(dst, a vector.Vector[T]) {
	p.square.Run(dst, a, a)
	dst.Mix(quintic, dst, cubic, a)
	dst.AddDiagonal(p.n, linear)
}
