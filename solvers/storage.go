package solvers

import (
	"errors"
	"math"
	"reflect"
	"unsafe"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

func isDouble[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

// largest is the largest finite T.
func largest[T kernel.Float]() float64 {
	if isDouble[T]() {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}

// elements is dense.Writable for a value that is only read, and so may be copied.
func elements[T kernel.Float](v gorgonia.Value) ([]T, error) {
	data, err := dense.Writable[T](v)
	if err == nil || !errors.Is(err, dense.ErrStrided) {
		return data, err
	}
	return dense.Read(v, v.Shape().TotalSize(), new([]T))
}

// clearGradient zeroes a gradient that machines add to, and reports whether w
// has a gradient at all. The value of w's derivative node belongs to the graph:
// it may be shared with another weight, or be Gorgonia's own constant 1.
func clearGradient(w gorgonia.ValueGrad) bool {
	grad, err := w.Grad()
	if err != nil {
		return false
	}
	if node, ok := w.(interface{ Deriv() *gorgonia.Node }); ok && node.Deriv() != nil && node.Deriv().Value() == grad {
		return true
	}
	switch grad := grad.(type) {
	case *tensor.Dense:
		if grad.RequiresIterator() {
			grad.Zero()
		} else {
			clear(grad.Raw)
		}
	case *gorgonia.F32:
		*grad = 0
	case *gorgonia.F64:
		*grad = 0
	}
	return true
}

func isNil(w gorgonia.ValueGrad) bool {
	v := reflect.ValueOf(w)
	return w == nil || v.Kind() == reflect.Pointer && v.IsNil()
}
