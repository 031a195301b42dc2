package matrix

import (
	"cmp"
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
)

// A Rotator turns tensors of one shape, along each axis, into the eigenbasis of how gradients covary along that axis.
// Its caller keeps the covariances and the bases in a state of StateSize elements, so one Rotator serves many weights.
//
// Every method sees a tensor as its first axis against the rest, and transposes that matrix to bring the next axis
// to the front. After the last axis the order is as it was.
type Rotator[T kernel.Float] struct {
	axes          []axis[T]
	size          int // of a tensor
	state, square int // elements of a state, and of the scratch that the longest axis needs
	order         []int
}

// An axis of length n has an n×n covariance, and a basis with an eigenvector in each row, unless it is left as it is.
type axis[T kernel.Float] struct {
	n, rest, offset            int
	gram, forward, back, power *kernel.Product[T]
	qr                         *orthonormalizer[T]
}

func (a *axis[T]) rotated() bool { return a.qr != nil }

func (a *axis[T]) of(state []T) (covariance, basis []T) {
	return state[a.offset:][:a.n*a.n], state[a.offset+a.n*a.n:][:a.n*a.n]
}

// NewRotator plans the products. Axes longer than longest are not rotated.
func NewRotator[T kernel.Float](shape []int, longest int) *Rotator[T] {
	r := &Rotator[T]{size: 1}
	for _, n := range shape {
		r.size *= n
	}
	for _, n := range shape {
		if n == 1 {
			continue
		}
		a := axis[T]{n: n, rest: r.size / n, offset: r.state}
		if n <= longest {
			a.gram = kernel.NewProduct[T](n, n, a.rest, rowMajor(a.rest), columnMajor(a.rest), nil)
			a.forward = kernel.NewProduct[T](a.rest, n, n, columnMajor(a.rest), columnMajor(n), nil)
			a.back = kernel.NewProduct[T](a.rest, n, n, columnMajor(a.rest), rowMajor(n), nil)
			a.power, a.qr = kernel.NewProduct[T](n, n, n, rowMajor(n), rowMajor(n), nil), newOrthonormalizer[T](n)
			r.state, r.square = r.state+2*n*n, max(r.square, n*n+a.qr.scratch())
		}
		r.axes = append(r.axes, a)
	}
	return r
}

// StateSize is the length of a state. It is 0 if no axis is rotated.
func (r *Rotator[T]) StateSize() int { return r.state }

// Scratch is the number of elements that the methods need.
func (r *Rotator[T]) Scratch() int { return 2*r.size + r.square }

// Rotate replaces x by its coordinates in the bases.
func (r *Rotator[T]) Rotate(x, state, scratch []T) { r.rotate(x, state, scratch, false) }

// RotateBack undoes Rotate.
func (r *Rotator[T]) RotateBack(x, state, scratch []T) { r.rotate(x, state, scratch, true) }

func (r *Rotator[T]) rotate(x, state, scratch []T, back bool) {
	dst := x
	for i := range r.axes {
		a, to := &r.axes[i], scratch[i%2*r.size:][:r.size]
		if a.rotated() {
			product := a.forward
			if back {
				product = a.back
			}
			_, basis := a.of(state)
			product.Run(to, x, basis)
		} else {
			kernel.Transpose(to, x, a.n, a.rest, a.rest)
		}
		x = to
	}
	copy(dst, x)
}

// Observe takes a gradient into the running covariances, which keep the share memory of what they were.
func (r *Rotator[T]) Observe(g, state []T, memory T, scratch []T) {
	for i := range r.axes {
		a, next := &r.axes[i], scratch[i%2*r.size:][:r.size]
		if a.rotated() {
			covariance, _ := a.of(state)
			gram := scratch[2*r.size:][:len(covariance)]
			a.gram.Run(gram, g, g)
			// A running mean by the kernel that flushes subnormals, to which an unused line would decay.
			kernel.Momentum(gram, covariance, gram, kernel.MomentumStep[T]{Momentum: memory, GradScale: 1 - memory})
		}
		if i+1 < len(r.axes) {
			kernel.Transpose(next, g, a.n, a.rest, a.rest)
			g = next
		}
	}
}

// Decompose sets each basis to the eigenvectors of its covariance, the largest first. Any basis of the null space
// would do, so it takes the one that completes the others, and not the one that rounding errors happen to pick.
func (r *Rotator[T]) Decompose(state, scratch []T) error {
	rounding := 0x1p-23
	if check.IsDouble[T]() {
		rounding = 0x1p-50
	}
	for _, a := range r.axes {
		if !a.rotated() {
			continue
		}
		covariance, basis := a.of(state)
		wide := make([]float64, len(covariance))
		for i, x := range covariance {
			wide[i] = float64(x)
		}
		var eigen mat.EigenSym
		if !eigen.Factorize(mat.NewSymDense(a.n, wide), true) {
			return errors.New("the eigenvectors of a gradient's covariance did not converge")
		}
		values, vectors, kept := eigen.RawValues(), eigen.RawQ(), scratch[:len(basis)]
		clear(kept)
		for row, k := 0, a.n-1; k >= 0 && values[k] > 4*rounding*values[a.n-1]; row, k = row+1, k-1 {
			for i := range a.n {
				kept[row*a.n+i] = T(vectors.At(i, k))
			}
		}
		a.qr.run(basis, kept, scratch[len(basis):])
	}
	return nil
}

// Refresh sorts each basis by its estimated eigenvalues, and improves it by one step of power iteration.
// The lines of follower, a tensor in the rotated coordinates, are sorted with it.
func (r *Rotator[T]) Refresh(state, follower, scratch []T) {
	sorted, scratch := scratch[:r.size], scratch[2*r.size:]
	for i := range r.axes {
		a := &r.axes[i]
		if a.rotated() && r.iterate(a, state, scratch) {
			gatherRows(sorted, follower, r.order)
		} else {
			copy(sorted, follower)
		}
		kernel.Transpose(follower, sorted, a.n, a.rest, a.rest)
	}
}

// iterate refreshes one basis, and leaves the order that it sorted by. It reports false if there is nothing to go by.
func (r *Rotator[T]) iterate(a *axis[T], state, scratch []T) bool {
	covariance, basis := a.of(state)
	images, scratch := scratch[:len(basis)], scratch[len(basis):]
	var trace float64
	for i := range a.n {
		trace += float64(covariance[i*a.n+i])
	}
	if trace < negligibleNorm {
		return false
	}
	unsorted, values := scratch[:len(basis)], scratch[len(basis):][:a.n]
	a.power.Run(unsorted, basis, covariance)
	kernel.Scale(unsorted, T(1/trace), unsorted) // so that no square leaves the range of T
	r.order = r.order[:0]
	for i := range values {
		values[i], r.order = kernel.Dot(basis[i*a.n:][:a.n], unsorted[i*a.n:]), append(r.order, i)
	}
	slices.SortStableFunc(r.order, func(i, j int) int { return cmp.Compare(values[j], values[i]) })
	gatherRows(images, unsorted, r.order)
	a.qr.run(basis, images, scratch)
	return true
}

func gatherRows[T kernel.Float](dst, x []T, order []int) {
	width := len(dst) / len(order)
	for i, from := range order {
		copy(dst[i*width:][:width], x[from*width:])
	}
}
