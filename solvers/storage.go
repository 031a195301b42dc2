package solvers

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/basinopt/basin/internal/kernel"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

var errStrided = errors.New("is a strided view or is not row-major; bind a contiguous copy")

func isDouble[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

func dtypeOf[T kernel.Float]() tensor.Dtype {
	if isDouble[T]() {
		return tensor.Float64
	}
	return tensor.Float32
}

// largest is the largest finite T.
func largest[T kernel.Float]() float64 {
	if isDouble[T]() {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}

// storage returns the memory of v itself. Value.Data would allocate, and would
// copy a scalar. The error's text follows the name of the value.
func storage[T kernel.Float](v gorgonia.Value) ([]T, error) {
	switch v := v.(type) {
	case nil:
		return nil, errors.New("has no value")
	case *tensor.Dense:
		if v.Dtype() != dtypeOf[T]() {
			break
		}
		if v.RequiresIterator() || v.DataOrder().IsColMajor() && v.Dims() > 1 {
			return nil, errStrided
		}
		return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Raw))), len(v.Raw)/int(unsafe.Sizeof(T(0)))), nil
	case *gorgonia.F32:
		if !isDouble[T]() {
			return unsafe.Slice((*T)(unsafe.Pointer(v)), 1), nil
		}
	case *gorgonia.F64:
		if isDouble[T]() {
			return unsafe.Slice((*T)(unsafe.Pointer(v)), 1), nil
		}
	}
	return nil, fmt.Errorf("is a %T of %v; weights must be dense, and all float32 or all float64", v, v.Dtype())
}

// elements is storage for a value that is only read, and so may be copied.
func elements[T kernel.Float](v gorgonia.Value) ([]T, error) {
	data, err := storage[T](v)
	if err == nil || !errors.Is(err, errStrided) {
		return data, err
	}
	dense := v.(*tensor.Dense)
	it := dense.Iterator()
	for i, err := it.Start(); err == nil; i, err = it.Next() {
		data = append(data, dense.Get(i).(T))
	}
	return data, nil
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
