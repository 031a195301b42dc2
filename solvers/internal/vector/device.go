package vector

import (
	"runtime"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// A Device has memory of its own, and does a Vector's arithmetic there. The slices that it makes and is given
// are its addresses and lengths, as CUDA's are: they may be sliced, but not read or written. Those named host or rows are Go's.
// Each operation is the [Vector] method of its name, and gives the same result within rounding.
type Device[T Float] interface {
	// Allocate returns n zeros. Free is called, from any goroutine, once no Vector holds any of them.
	Allocate(n int) []T
	Free(x []T)
	Write(dst, host []T)
	Sample(host, x []T, stride, divisor int)
	Read(host, x []T)

	Copy(dst, x []T)
	CopyMatrix(dst []T, d Strides, x []T, s Strides, rows, cols int)
	Zero(dst []T)
	Scale(dst []T, a T, x []T)
	AddScaled(dst, x []T, a T, y []T)
	Mix(dst []T, a T, x []T, b T, y []T)
	AddDiagonal(dst []T, n int, a T)
	Sign(dst, x []T)
	Normal(dst []T, seed, offset uint64)
	Perturb(dst, x []T, a T, seed, offset uint64)
	Momentum(w, velocity, g []T, s MomentumStep[T])
	Adam(w, m, v, g []T, s AdamStep[T])
	DescendRows(w []T, rows []int, width int, g []T, s MomentumStep[T])
	AdamRows(w []T, rows []int, width int, m, v, g []T, s AdamStep[T])

	SumSquares(x []T) float64
	Dot(x, y []T) T
	Finite(x []T) bool

	NewProduct(m, n, k int, a, b Strides) func(c, a, b []T)
}

// Devices is one device in both precisions. Its zero value is the CPU.
type Devices struct {
	Single Device[float32]
	Double Device[float64]
}

// Pick returns the device for T, which is nil for the CPU.
func Pick[T Float](d Devices) Device[T] {
	if single, ok := d.Single.(Device[T]); ok {
		return single
	}
	double, _ := d.Double.(Device[T])
	return double
}

// An allocation is shared by the vectors in one piece of a device's memory.
type allocation[T Float] struct{ Device[T] }

// New returns n zeros on a device, or on the CPU if that is nil.
func New[T Float](d Device[T], n int) Vector[T] {
	switch {
	case n == 0:
		return Vector[T]{}
	case d == nil:
		return Of(kernel.Allocate[T](n))
	}
	v := Vector[T]{d.Allocate(n), &allocation[T]{d}}
	runtime.AddCleanup(v.device, d.Free, v.data)
	return v
}

// Resize returns n elements of any value on a device, in v's memory if there is room.
func (v Vector[T]) Resize(d Device[T], n int) Vector[T] {
	if cap(v.data) < n {
		return New(d, n)
	}
	return v.Slice(0, n)
}

// To returns v, which is on the CPU, or a copy of it if d is another device.
func (v Vector[T]) To(d Device[T]) Vector[T] {
	if d == nil {
		return v
	}
	moved := New(d, v.Len())
	moved.Write(v.data)
	return moved
}

// Host returns the elements of a vector that is known to be on the CPU.
func (v Vector[T]) Host() []T {
	if v.device != nil {
		panic("basin: a vector on a device was taken for one on the CPU")
	}
	return v.data
}

// Staging returns memory to fill and then Write: the vector's own on the CPU, and otherwise buffer's.
func (v Vector[T]) Staging(buffer *[]T) []T {
	if v.device == nil {
		return v.data
	}
	*buffer = slices.Grow((*buffer)[:0], v.Len())[:v.Len()]
	return *buffer
}

// Elements is Staging that holds the vector's elements.
func (v Vector[T]) Elements(buffer *[]T) []T {
	if v.device == nil {
		return v.data
	}
	v.device.Read(v.Staging(buffer), v.data)
	return *buffer
}

// Write sets v from host.
func (v Vector[T]) Write(host []T) {
	if v.device != nil {
		v.device.Write(v.data, host)
	} else {
		copy(v.data, host)
	}
}

// Sample sets host[k] to element k·stride/divisor.
func (v Vector[T]) Sample(host []T, stride, divisor int) {
	if v.device != nil {
		v.device.Sample(host, v.data, stride, divisor)
		return
	}
	for k := range host {
		host[k] = v.data[k*stride/divisor]
	}
}
