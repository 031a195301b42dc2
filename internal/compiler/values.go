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

// newValue returns a zeroed Gorgonia value and the memory behind it.
func newValue[T Float](shape []int, scalar bool) (gorgonia.Value, []T) {
	data := make([]T, product(shape))
	return dense.Over(data, shape, scalar), data
}

// widen copies a constant's elements.
func widen(v gorgonia.Value) []float64 {
	if v.Dtype() == tensor.Float32 {
		return widenFrom[float32](v)
	}
	return widenFrom[float64](v)
}

func widenFrom[T Float](v gorgonia.Value) []float64 {
	data, err := dense.Read(v, product(v.Shape()), new([]T))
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
