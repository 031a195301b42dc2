package dense

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
)

// Read returns v's size elements in order. They are v's own memory
// where that is in order already, and otherwise a copy in *spare.
func Read[T kernel.Float](v gorgonia.Value, size int, spare *[]T) ([]T, error) {
	data := Memory[T](v)
	if data == nil {
		return nil, fmt.Errorf("got %T of %v, want a dense tensor or a scalar of %v", v, v.Dtype(), Dtype[T]())
	}
	return inOrder(data, v, size, spare)
}

// inOrder is Read for the memory behind v.
func inOrder[T number](data []T, v gorgonia.Value, size int, spare *[]T) ([]T, error) {
	if max(v.Shape().TotalSize(), 1) != size || len(data) < size {
		return nil, fmt.Errorf("got shape %v, want %d elements", v.Shape(), size)
	}
	t, ok := v.(*tensor.Dense)
	if !ok || size == 1 {
		return data[:1], nil
	}
	shape, strides := []int(t.Shape()), t.Strides()
	if len(strides) != len(shape) || t.IsVector() && len(data) == size {
		// The tensor package is loose about the strides of vectors.
		shape, strides = []int{size}, []int{(len(data) - 1) / (size - 1)}
	}
	if InOrder(shape, strides) {
		return data[:size], nil
	}
	if *spare == nil {
		*spare = make([]T, size)
	}
	gather(*spare, data, shape, strides)
	return *spare, nil
}

// gather copies strided elements to consecutive ones.
func gather[T number](dst, src []T, shape, strides []int) {
	if len(shape) == 1 {
		for i := range dst {
			dst[i] = src[i*strides[0]]
		}
		return
	}
	n := len(dst) / shape[0]
	for i := range shape[0] {
		gather(dst[i*n:(i+1)*n], src[i*strides[0]:], shape[1:], strides[1:])
	}
}

// InOrder reports whether the strides visit consecutive elements, row by row.
func InOrder(shape, strides []int) bool {
	for i, n := len(shape)-1, 1; i >= 0; i-- {
		if shape[i] > 1 && strides[i] != n {
			return false
		}
		n *= shape[i]
	}
	return true
}
