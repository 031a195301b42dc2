// Package dense finds the memory behind Gorgonia's values. Their own Data method
// allocates, and copies a scalar.
package dense

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
)

// Dtype returns Gorgonia's name for T.
func Dtype[T kernel.Float]() tensor.Dtype {
	if unsafe.Sizeof(T(0)) == 4 {
		return tensor.Float32
	}
	return tensor.Float64
}

// Memory returns the memory behind v, in whatever order it is, or nil unless v holds T.
func Memory[T kernel.Float](v gorgonia.Value) []T {
	var first *T
	switch v := v.(type) {
	case *tensor.Dense:
		if v != nil && v.Dtype() == Dtype[T]() {
			return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Raw))), len(v.Raw)/int(unsafe.Sizeof(*first)))
		}
	case *gorgonia.F32:
		first, _ = any((*float32)(v)).(*T)
	case *gorgonia.F64:
		first, _ = any((*float64)(v)).(*T)
	}
	if first == nil {
		return nil
	}
	return unsafe.Slice(first, 1)
}

// ErrStrided is the error of Writable for a value whose memory is not in order.
var ErrStrided = errors.New("is a strided view or is not row-major; bind a contiguous copy")

// Writable returns v's elements themselves, row by row. The text of an error
// reads on from the value's name.
func Writable[T kernel.Float](v gorgonia.Value) ([]T, error) {
	if v == nil {
		return nil, errors.New("has no value")
	}
	data := Memory[T](v)
	if data == nil {
		return nil, fmt.Errorf("is a %T of %v; weights must be dense, and all float32 or all float64", v, v.Dtype())
	}
	if t, ok := v.(*tensor.Dense); ok && (t.RequiresIterator() || t.DataOrder().IsColMajor() && t.Dims() > 1) {
		return nil, ErrStrided
	}
	return data, nil
}

// Over returns a value whose memory is data: a scalar, or else a tensor of the given shape.
func Over[T kernel.Float](data []T, shape []int, scalar bool) gorgonia.Value {
	if !scalar {
		return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data[:len(data):len(data)]))
	}
	if x, ok := any(&data[0]).(*float32); ok {
		return (*gorgonia.F32)(x)
	}
	return (*gorgonia.F64)(any(&data[0]).(*float64))
}

// Like is Over for a value of another's kind and shape.
func Like[T kernel.Float](data []T, like gorgonia.Value) gorgonia.Value {
	_, scalar := like.(gorgonia.Scalar)
	return Over(data, like.Shape().Clone(), scalar)
}

// New returns a zeroed value and the memory behind it.
func New[T kernel.Float](shape []int, scalar bool) (gorgonia.Value, []T) {
	data := make([]T, max(1, tensor.Shape(shape).TotalSize()))
	return Over(data, shape, scalar), data
}

// WithData returns a tensor like t over other memory, much faster than Over does.
func WithData[T kernel.Float](t *tensor.Dense, data []T) *tensor.Dense {
	out := t.ShallowClone()
	out.Raw = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(T(0))))
	return out
}
