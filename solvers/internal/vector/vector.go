// Package vector is all the arithmetic that solvers do on weights, on the CPU or on a GPU.
package vector

import (
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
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
		v.unary(copyKernel, x)
	} else {
		copy(v.data, x.data)
	}
}

// CopyMatrix copies a matrix from the layout s in x to the layout d in v.
func (v Vector[T]) CopyMatrix(d Strides, x Vector[T], s Strides, rows, cols int) {
	if v.device != nil {
		v.copyMatrix(d, x, s, rows, cols)
	} else {
		kernel.CopyMatrix(v.data, d, x.data, s, rows, cols)
	}
}

// Zero sets v = 0.
func (v Vector[T]) Zero() {
	if v.device != nil {
		v.elementwise(zeroKernel, nil)
	} else {
		clear(v.data)
	}
}

// Scale sets v = a·x.
func (v Vector[T]) Scale(a T, x Vector[T]) {
	if v.device != nil {
		v.scale(a, x)
	} else {
		kernel.Scale(v.data, a, x.data)
	}
}

// AddScaled sets v = x + a·y.
func (v Vector[T]) AddScaled(x Vector[T], a T, y Vector[T]) {
	if v.device != nil {
		v.mix(1, x, a, y)
	} else {
		kernel.AddScaled(v.data, x.data, a, y.data)
	}
}

// Mix sets v = a·x + b·y.
func (v Vector[T]) Mix(a T, x Vector[T], b T, y Vector[T]) {
	if v.device != nil {
		v.mix(a, x, b, y)
	} else {
		kernel.Mix(v.data, a, x.data, b, y.data)
	}
}

// AddDiagonal adds a·I to the n×n matrix v.
func (v Vector[T]) AddDiagonal(n int, a T) {
	if v.device != nil {
		v.device.each(diagonalKernel, v.data[:n*n], n, device.Bytes([]T{a}))
		return
	}
	for i := range n {
		v.data[i*n+i] += a
	}
}

// Sign sets v to −1 where x's sign bit is set, and to 1 elsewhere.
func (v Vector[T]) Sign(x Vector[T]) {
	if v.device != nil {
		v.unary(signKernel, x)
	} else {
		functionsOf[T]().sign(v.data, x.data)
	}
}

// Momentum moves v by a step of PyTorch's SGD on the gradient GradScale·g + Decay·v. An empty velocity means no momentum.
// Subnormal velocities become zero, and rate 0 changes no bit of v.
func (v Vector[T]) Momentum(velocity, g Vector[T], s MomentumStep[T]) {
	if v.device != nil {
		v.momentum(velocity, g, s)
	} else {
		kernel.Momentum(v.data, velocity.data, g.data, s)
	}
}

// Adam moves v by a step of PyTorch's Adam or AdamW on the gradient GradScale·g + Decay·v, and updates the moments.
func (v Vector[T]) Adam(mean, square, g Vector[T], s AdamStep[T]) {
	if v.device != nil {
		v.adam(mean, square, g, s)
	} else {
		kernel.Adam(v.data, mean.data, square.data, g.data, s)
	}
}

// A Product multiplies matrices of fixed shapes and layouts.
type Product[T Float] struct {
	cpu     *kernel.Product[T]
	planned device.Product // if cpu is nil
}

// NewProduct plans the product of an m×k and a k×n matrix on a device.
func NewProduct[T Float](d *Device[T], m, n, k int, a, b Strides) *Product[T] {
	if d != nil {
		return &Product[T]{planned: device.Product{
			Batch: 1, M: m, N: n, K: k, Precision: device.PrecisionOf[T](),
			C: device.Matrix{Row: n, Col: 1}, A: device.Matrix{Row: a.Row, Col: a.Col}, B: device.Matrix{Row: b.Row, Col: b.Col},
		}}
	}
	return &Product[T]{cpu: kernel.NewProduct[T](m, n, k, a, b, nil)}
}

// Run overwrites the row-major matrix c with a·b. It must overlap neither.
func (p *Product[T]) Run(c, a, b Vector[T]) {
	if p.cpu == nil {
		p.multiply(c, a, b)
	} else {
		p.cpu.Run(c.data, a.data, b.data)
	}
}
