package dense

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
)

type number interface {
	~int | ~int32 | ~int64 | ~uint8 | ~float32 | ~float64
}

// Convertible reports whether Numbers and SetNumbers take elements of a type.
func Convertible(element reflect.Type) bool {
	switch element.Kind() {
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint8, reflect.Float32, reflect.Float64:
		return true
	}
	return false
}

// Zero returns a value of zeros: a scalar if the shape is empty.
func Zero(element reflect.Type, shape []int) gorgonia.Value {
	if len(shape) > 0 {
		return tensor.New(tensor.Of(tensor.Dtype{Type: element}), tensor.WithShape(slices.Clone(shape)...))
	}
	return map[reflect.Kind]gorgonia.Value{
		reflect.Bool: new(gorgonia.B), reflect.Int: new(gorgonia.I), reflect.Int32: new(gorgonia.I32), reflect.Int64: new(gorgonia.I64),
		reflect.Uint8: new(gorgonia.U8), reflect.Float32: new(gorgonia.F32), reflect.Float64: new(gorgonia.F64),
	}[element.Kind()]
}

// elements returns the memory behind a dense tensor or a scalar that holds E.
func elements[E number | bool](v gorgonia.Value) []E {
	if t, ok := v.(*tensor.Dense); ok {
		return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(t.Raw))), len(t.Raw)/int(v.Dtype().Size()))
	}
	return unsafe.Slice((*E)(reflect.ValueOf(v).UnsafePointer()), 1)
}

// Numbers sets dst to v's elements, row by row, whichever their type.
func Numbers[T kernel.Float](dst []T, v gorgonia.Value) error {
	_, isDense := v.(*tensor.Dense)
	if _, isScalar := v.(gorgonia.Scalar); isDense || isScalar {
		switch v.Dtype().Kind() {
		case reflect.Int:
			return convertFrom[int](dst, v)
		case reflect.Int32:
			return convertFrom[int32](dst, v)
		case reflect.Int64:
			return convertFrom[int64](dst, v)
		case reflect.Uint8, reflect.Bool:
			return convertFrom[uint8](dst, v)
		case reflect.Float32:
			return convertFrom[float32](dst, v)
		case reflect.Float64:
			return convertFrom[float64](dst, v)
		}
	}
	return fmt.Errorf("got %T of %v, want a dense tensor or a scalar of numbers", v, v.Dtype())
}

func convertFrom[E number, T kernel.Float](dst []T, v gorgonia.Value) error {
	data, err := inOrder(elements[E](v), v, len(dst), new([]E))
	for i, x := range data {
		dst[i] = T(x)
	}
	return err
}

// SetNumbers fills a value that Zero made. Integers round towards zero.
func SetNumbers[T kernel.Float](v gorgonia.Value, x []T) error {
	switch v.Dtype().Kind() {
	case reflect.Bool:
		for i, out := 0, elements[bool](v); i < len(x); i++ {
			out[i] = x[i] != 0
		}
	case reflect.Int:
		convertInto(elements[int](v), x)
	case reflect.Int32:
		convertInto(elements[int32](v), x)
	case reflect.Int64:
		convertInto(elements[int64](v), x)
	case reflect.Uint8:
		convertInto(elements[uint8](v), x)
	case reflect.Float32:
		convertInto(elements[float32](v), x)
	case reflect.Float64:
		convertInto(elements[float64](v), x)
	default:
		return fmt.Errorf("cannot convert numbers to %v", v.Dtype())
	}
	return nil
}

func convertInto[To, From number](dst []To, x []From) {
	for i, e := range x {
		dst[i] = To(e)
	}
}

// Convert copies numbers into another precision.
func Convert[To, From kernel.Float](x []From) []To {
	out := make([]To, len(x))
	convertInto(out, x)
	return out
}

// Widen copies the elements of a value.
func Widen(v gorgonia.Value) ([]float64, error) {
	out := make([]float64, max(1, v.Shape().TotalSize()))
	return out, Numbers(out, v)
}
