package solvers

import (
	"errors"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// maxExactDirections bounds the system that ExactInverse solves at each step.
const maxExactDirections = 512

var errSingular = errors.New("the regularised Hessian estimate is singular; change Regularization, or unset Literal")

// curvature applies ZoVH's inverse Hessian to its gradient. With the gradient
// g = Σ γₖuₖ and the Hessian Σ cₖuₖuₖᵀ, the product is Σ (γₖ − zₖ)uₖ/λ, where
//
//	(λI + diag(c)·G) z = diag(c)·t
//
// G is the directions' Gram matrix, or for the approximate inverse its diagonal,
// and tₖ is uₖ·g with uₖ's own share of g left out.
type curvature[T kernel.Float] struct {
	c, t, norms []float64
	gram, work  []float64
	indices     []int
	normed      []uint64 // the seed whose norm each element of norms is
}

// precondition turns the rule's slopes into the coefficients of the product. scratch has an element for each weight.
func (cv *curvature[T]) precondition(r *spanRule[T], scratch []T, divisor float64) error {
	o, m := r.o, len(r.slopes)
	cv.c = cv.c[:0]
	for k, q := range r.pending.window {
		cv.c = append(cv.c, r.slopes[k]/q.radius)
		if o.decoupled && k/o.queries%2 == 0 {
			r.slopes[k] = 0
		} else if o.decoupled {
			cv.c[k] = 0
		}
	}
	// In few dimensions the directions overlap, and the correction mostly points uphill.
	crowded := !o.literal && r.w.dim < 4*o.queries*o.history
	if !crowded && (o.decoupled || divisor > 1) {
		unit := normalizeLargest(r.slopes)
		cv.measure(r, scratch)
		if !o.decoupled {
			for k := range m {
				cv.t[k] = (cv.t[k] - r.slopes[k]*cv.norms[k]) * divisor / (divisor - 1)
			}
		}
		if cv.solve(o) {
			floats.Sub(r.slopes, cv.t)
		} else if o.literal {
			return errSingular
		}
		floats.Scale(unit, r.slopes)
	}
	floats.Scale(1/o.lambda, r.slopes)
	return nil
}

// measure finds t = Ug and the Gram matrix, in one pass over the directions.
func (cv *curvature[T]) measure(r *spanRule[T], scratch []T) {
	m, seeds := len(r.slopes), r.u.seeds
	cv.t = zeros(cv.t, m)
	if len(cv.normed) != m {
		cv.norms, cv.normed = zeros(cv.norms, m), zeros(cv.normed, m)
	}
	for k := range m {
		if cv.normed[k] != seeds[k] {
			cv.norms[k] = 0
		}
	}
	if r.o.exact {
		cv.gram = zeros(cv.gram, m*m)
	}
	r.u.weigh(r.slopes)
	for offset := 0; offset < r.w.dim; offset += r.u.width {
		b := r.u.block(offset)
		b.combine(scratch)
		for k, dot := range b.project(scratch)[:m] {
			row := b.row(k)
			if cv.t[k] += float64(dot); cv.normed[k] != seeds[k] {
				cv.norms[k] += float64(kernel.Dot(row, row))
			}
			for j := 0; r.o.exact && j < k; j++ {
				cv.gram[k*m+j] += float64(kernel.Dot(row, b.row(j)))
			}
		}
	}
	copy(cv.normed, seeds)
}

// solve replaces t by z, and reports whether the system has a solution.
func (cv *curvature[T]) solve(o *searchOptions) bool {
	m := len(cv.t)
	for k, c := range cv.c {
		pivot := o.lambda + c*cv.norms[k]
		if !o.literal {
			// A pivot near zero would make one step a hundred times too long.
			pivot = math.Copysign(max(math.Abs(pivot), o.lambda/2), pivot)
		} else if pivot == 0 && !o.exact {
			return false
		}
		if !o.exact {
			cv.t[k] *= c / pivot
			continue
		}
		// Row k above the diagonal comes from the rows below, which are still as measured.
		row := cv.gram[k*m:][:m]
		for j := k + 1; j < m; j++ {
			row[j] = cv.gram[j*m+k]
		}
		size := o.lambda + math.Abs(c)*cv.norms[k]
		floats.Scale(c/size, row)
		row[k], cv.t[k] = pivot/size, cv.t[k]*c/size
	}
	if !o.exact {
		return true
	}
	// Each row was scaled to a size of about 1, which stands for the system's norm.
	cv.work, cv.indices = zeros(cv.work, 4*m), zeros(cv.indices, 2*m)
	system, swaps := blas64.General{Rows: m, Cols: m, Stride: m, Data: cv.gram}, cv.indices[:m]
	if !lapack64.Getrf(system, swaps) || lapack64.Gecon(lapack.MaxRowSum, system, 1, cv.work, cv.indices[m:]) < 1e-14 {
		return false
	}
	lapack64.Getrs(blas.NoTrans, system, blas64.General{Rows: m, Cols: 1, Stride: 1, Data: cv.t}, swaps)
	return true
}

// zeros returns n zeros, in x's memory if there is room.
func zeros[E any](x []E, n int) []E {
	x = slices.Grow(x[:0], n)[:n]
	clear(x)
	return x
}
