package flat

import (
	"errors"
	"reflect"
	"slices"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Elements is dense.Writable for a value that is only read, and so may be copied.
func Elements[T vector.Float](v gorgonia.Value) ([]T, error) {
	data, err := dense.Writable[T](v)
	if err == nil || !errors.Is(err, dense.ErrStrided) {
		return data, err
	}
	return dense.Read(v, v.Shape().TotalSize(), new([]T))
}

// ClearGradient zeroes a gradient that machines add to, and reports whether w
// has a gradient at all. The value of w's derivative node belongs to the graph:
// it may be shared with another weight, or be Gorgonia's own constant 1.
func ClearGradient(w gorgonia.ValueGrad) bool {
	node, isNode := w.(interface{ Deriv() *gorgonia.Node })
	if !isNode && NodeOf(w) != nil {
		return true // package train overwrites this gradient, and would take a call of Grad for a use of its pass
	}
	grad, err := w.Grad()
	if err != nil {
		return false
	}
	if isNode && node.Deriv() != nil && node.Deriv().Value() == grad {
		return true
	}
	switch grad := grad.(type) {
	case *tensor.Dense:
		if listed := sparse.Of[float32](grad); listed != nil {
			listed.Clear()
		} else if listed := sparse.Of[float64](grad); listed != nil {
			listed.Clear()
		} else if grad.RequiresIterator() {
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

// IsNil reports whether w is nil, or holds a nil pointer.
func IsNil(w gorgonia.ValueGrad) bool {
	if node, ok := w.(*gorgonia.Node); ok { // the usual case, and much faster to test
		return node == nil
	}
	v := reflect.ValueOf(w)
	return w == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// Resize returns n elements of any value, in x's memory if there is room.
func Resize[E any](x []E, n int) []E { return slices.Grow(x[:0], n)[:n] }

// Zeros returns n zeros, in x's memory if there is room.
func Zeros[E any](x []E, n int) []E {
	x = Resize(x, n)
	clear(x)
	return x
}

// Filled returns n copies of a value, in x's memory if there is room.
func Filled[T vector.Float](x []T, n int, value T) []T {
	x = Resize(x, n)
	kernel.Fill(x, value)
	return x
}

// Mean sums in float64, which float32 losses cannot overflow.
func Mean[T vector.Float](x []T) float64 {
	var a, b, c, d float64
	n := float64(len(x))
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+float64(x[0]), b+float64(x[1]), c+float64(x[2]), d+float64(x[3])
	}
	for _, v := range x {
		a += float64(v)
	}
	return (a + b + (c + d)) / n
}

// NodeOf returns the node that w is or stands for, or nil. A node has this method, and so have package train's weights.
func NodeOf(w gorgonia.ValueGrad) *gorgonia.Node {
	if w, ok := w.(interface{ Node() *gorgonia.Node }); ok {
		return w.Node()
	}
	return nil
}
