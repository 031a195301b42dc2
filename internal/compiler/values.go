package compiler

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// Float is an element type that programs compute in.
type Float = kernel.Float

// rowMajorElements returns v's size elements in order. They are v's own memory
// where that is in order already, and otherwise a copy in *spare.
func rowMajorElements[T Float](v gorgonia.Value, size int, spare *[]T) ([]T, error) {
	data := dense.Memory[T](v)
	if data == nil {
		return nil, fmt.Errorf("got %T of %v, want a dense tensor or a scalar of %v", v, v.Dtype(), dense.Dtype[T]())
	}
	if product(v.Shape()) != size || len(data) < size {
		return nil, fmt.Errorf("got shape %v, want %d elements", v.Shape(), size)
	}
	t, ok := v.(*tensor.Dense)
	if !ok || size == 1 {
		return data[:1], nil
	}
	layout := view{shape: t.Shape(), strides: t.Strides()}
	if len(layout.strides) != len(layout.shape) || t.IsVector() && len(data) == size {
		// The tensor package is loose about the strides of vectors.
		layout = view{shape: []int{size}, strides: []int{(len(data) - 1) / (size - 1)}}
	}
	if layout.dense() {
		return data[:size], nil
	}
	if *spare == nil {
		*spare = make([]T, size)
	}
	gather(*spare, data, layout.shape, layout.strides)
	return *spare, nil
}

// gather copies strided elements to consecutive ones.
func gather[T Float](dst, src []T, shape, strides []int) {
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

// newValue returns a zeroed Gorgonia value and the memory behind it.
func newValue[T Float](shape []int, scalar bool) (gorgonia.Value, []T) {
	var v gorgonia.Value
	switch {
	case !scalar:
		v = tensor.New(tensor.WithShape(shape...), tensor.WithBacking(make([]T, product(shape))))
	case dense.Dtype[T]() == tensor.Float32:
		v = gorgonia.NewF32(0)
	default:
		v = gorgonia.NewF64(0)
	}
	return v, dense.Memory[T](v)
}

// widen copies a constant's elements.
func widen(v gorgonia.Value) []float64 {
	if v.Dtype() == tensor.Float32 {
		return widenFrom[float32](v)
	}
	return widenFrom[float64](v)
}

func widenFrom[T Float](v gorgonia.Value) []float64 {
	data, err := rowMajorElements(v, product(v.Shape()), new([]T))
	if err != nil {
		panic(err)
	}
	return convert[float64](data)
}

func convert[To, From Float](x []From) []To {
	out := make([]To, len(x))
	for i, v := range x {
		out[i] = To(v)
	}
	return out
}

// recovered turns a panic into an error. Gorgonia panics on graphs and values it
// cannot handle, and the front end does the same below its entry points.
func recovered(err *error, doing string) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%s: %v", doing, p)
	}
}
