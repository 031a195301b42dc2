// Package vector is all the arithmetic that solvers do on weights, on the CPU or on another [Device].
package vector

import (
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

type (
	// Float is the type of an element.
	Float = kernel.Float
	// MomentumStep holds the constants of a step of PyTorch's SGD.
	MomentumStep[T Float] = kernel.MomentumStep[T]
	// AdamStep holds the constants of a step of PyTorch's Adam or AdamW.
	AdamStep[T Float] = kernel.AdamStep[T]
	// Strides places element (i, j) of a matrix at i*Row + j*Col.
	Strides = kernel.Strides
)

// A Vector refers to elements on one device, as a slice does. Its zero value is empty.
//
// An operation covers the length of its receiver. The operands are on the same device and
// may be longer, and in an elementwise operation one of them may be the receiver.
type Vector[T Float] struct {
	data   []T
	device *allocation[T] // nil on the CPU
}

// Of returns the vector over host's memory.
func Of[T Float](host []T) Vector[T] { return Vector[T]{data: host} }

// Len is the number of elements.
func (v Vector[T]) Len() int { return len(v.data) }

// Slice returns n elements from the given one on.
func (v Vector[T]) Slice(from, n int) Vector[T] { return Vector[T]{v.data[from : from+n], v.device} }

// From returns all elements from the given one on.
func (v Vector[T]) From(from int) Vector[T] { return Vector[T]{v.data[from:], v.device} }

// Copy sets v = x.
func (v Vector[T]) Copy(x Vector[T]) {
	if v.device != nil {
		v.device.Copy(v.data, x.data)
	} else {
		copy(v.data, x.data)
	}
}

// CopyMatrix copies a matrix from the layout s in x to the layout d in v.
func (v Vector[T]) CopyMatrix(d Strides, x Vector[T], s Strides, rows, cols int) {
	if v.device != nil {
		v.device.CopyMatrix(v.data, d, x.data, s, rows, cols)
	} else {
		kernel.CopyMatrix(v.data, d, x.data, s, rows, cols)
	}
}

// Zero sets v = 0.
func (v Vector[T]) Zero() {
	if v.device != nil {
		v.device.Zero(v.data)
	} else {
		clear(v.data)
	}
}

// Scale sets v = a·x.
func (v Vector[T]) Scale(a T, x Vector[T]) {
	if v.device != nil {
		v.device.Scale(v.data, a, x.data)
	} else {
		kernel.Scale(v.data, a, x.data)
	}
}

// AddScaled sets v = x + a·y.
func (v Vector[T]) AddScaled(x Vector[T], a T, y Vector[T]) {
	if v.device != nil {
		v.device.AddScaled(v.data, x.data, a, y.data)
	} else {
		kernel.AddScaled(v.data, x.data, a, y.data)
	}
}

// Mix sets v = a·x + b·y.
func (v Vector[T]) Mix(a T, x Vector[T], b T, y Vector[T]) {
	if v.device != nil {
		v.device.Mix(v.data, a, x.data, b, y.data)
	} else {
		kernel.Mix(v.data, a, x.data, b, y.data)
	}
}

// AddDiagonal adds a·I to the n×n matrix v.
func (v Vector[T]) AddDiagonal(n int, a T) {
	if v.device != nil {
		v.device.AddDiagonal(v.data, n, a)
		return
	}
	for i := range n {
		v.data[i*n+i] += a
	}
}

// Sign sets v to −1 where x's sign bit is set, and to 1 elsewhere.
func (v Vector[T]) Sign(x Vector[T]) {
	if v.device != nil {
		v.device.Sign(v.data, x.data)
	} else {
		functionsOf[T]().sign(v.data, x.data)
	}
}

// Normal fills v with standard normals, from element offset of the seed's stream on.
func (v Vector[T]) Normal(seed, offset uint64) {
	if v.device != nil {
		v.device.Normal(v.data, seed, offset)
	} else {
		random.Normal(v.data, seed, offset)
	}
}

// Perturb sets v = x + a·z, where z is what Normal gives.
func (v Vector[T]) Perturb(x Vector[T], a T, seed, offset uint64) {
	if v.device != nil {
		v.device.Perturb(v.data, x.data, a, seed, offset)
	} else {
		random.Perturb(v.data, x.data, a, seed, offset)
	}
}

// Momentum moves v by a step of PyTorch's SGD on the gradient GradScale·g + Decay·v. An empty velocity means no momentum.
// Subnormal velocities become zero, and rate 0 changes no bit of v.
func (v Vector[T]) Momentum(velocity, g Vector[T], s MomentumStep[T]) {
	if v.device != nil {
		v.device.Momentum(v.data, velocity.data, g.data, s)
	} else {
		kernel.Momentum(v.data, velocity.data, g.data, s)
	}
}

// Adam moves v by a step of PyTorch's Adam or AdamW on the gradient GradScale·g + Decay·v, and updates the moments.
func (v Vector[T]) Adam(mean, square, g Vector[T], s AdamStep[T]) {
	if v.device != nil {
		v.device.Adam(v.data, mean.data, square.data, g.data, s)
	} else {
		kernel.Adam(v.data, mean.data, square.data, g.data, s)
	}
}

// DescendRows is Momentum with no velocity, on the listed rows of a table.
func (v Vector[T]) DescendRows(rows []int, width int, g Vector[T], s MomentumStep[T]) {
	if v.device != nil {
		v.device.DescendRows(v.data, rows, width, g.data, s)
		return
	}
	for _, row := range rows {
		at := row * width
		kernel.Momentum(v.data[at:at+width], nil, g.data[at:], s)
	}
}

// AdamRows is Adam on the listed rows of a table.
func (v Vector[T]) AdamRows(rows []int, width int, mean, square, g Vector[T], s AdamStep[T]) {
	if v.device != nil {
		v.device.AdamRows(v.data, rows, width, mean.data, square.data, g.data, s)
		return
	}
	for _, row := range rows {
		at := row * width
		kernel.Adam(v.data[at:at+width], mean.data[at:], square.data[at:], g.data[at:], s)
	}
}

// SumSquares is the squared norm, summed in float64.
func (v Vector[T]) SumSquares() float64 {
	if v.device != nil {
		return v.device.SumSquares(v.data)
	}
	return kernel.SumSquares(v.data)
}

// Dot is the inner product.
func (v Vector[T]) Dot(x Vector[T]) T {
	if v.device != nil {
		return v.device.Dot(v.data, x.data)
	}
	return kernel.Dot(v.data, x.data)
}

// Finite reports whether v holds no NaN and no infinity.
func (v Vector[T]) Finite() bool {
	if v.device != nil {
		return v.device.Finite(v.data)
	}
	return kernel.Finite(v.data)
}

// A Product multiplies matrices of fixed shapes and layouts.
type Product[T Float] struct {
	cpu    *kernel.Product[T]
	device func(c, a, b []T)
}

// NewProduct plans the product of an m×k and a k×n matrix on a device.
func NewProduct[T Float](d Device[T], m, n, k int, a, b Strides) *Product[T] {
	if d != nil {
		return &Product[T]{device: d.NewProduct(m, n, k, a, b)}
	}
	return &Product[T]{cpu: kernel.NewProduct[T](m, n, k, a, b, nil)}
}

// Run overwrites the row-major matrix c with a·b. It must overlap neither.
func (p *Product[T]) Run(c, a, b Vector[T]) {
	if p.device != nil {
		p.device(c.data, a.data, b.data)
	} else {
		p.cpu.Run(c.data, a.data, b.data)
	}
}
