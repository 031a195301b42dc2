package ir

import (
	"cmp"
	"slices"

	"github.com/basinopt/basin/internal/dense"
)

// A View reads a value's buffer through strides. Its slices are never modified.
type View struct {
	Base    *Value
	Offset  int
	Shape   []int
	Strides []int
}

// Whole views all of v.
func (v *Value) Whole() View { return v.As(v.Shape...) }

// As views v under another shape of the same size.
func (v *Value) As(shape ...int) View {
	return View{Base: v, Shape: shape, Strides: rowMajor(shape)}
}

// Spread is As, except that a scalar is repeated to fill the shape.
func (v *Value) Spread(shape []int) View {
	switch {
	case v.Size() != 1:
		return v.As(shape...)
	case len(shape) == 1:
		return View{Base: v, Shape: shape, Strides: repeating}
	}
	return View{Base: v, Shape: shape, Strides: make([]int, len(shape))}
}

// Most views are of vectors, and share these strides.
var consecutive, repeating = []int{1}, []int{0}

func rowMajor(shape []int) []int {
	if len(shape) == 1 {
		return consecutive
	}
	strides := make([]int, len(shape))
	for i, n := len(shape)-1, 1; i >= 0; i-- {
		strides[i] = n
		n *= shape[i]
	}
	return strides
}

// Size returns the number of elements.
func (w View) Size() int { return Size(w.Shape) }

// Dense reports whether w reads consecutive elements in order.
func (w View) Dense() bool { return dense.InOrder(w.Shape, w.Strides) }

// Entire reports whether w reads all of its base, in order.
func (w View) Entire() bool { return w.Dense() && w.Size() == w.Base.Size() }

// Uniform reports whether w repeats one element.
func (w View) Uniform() bool {
	for axis, n := range w.Shape {
		if n != 1 && w.Strides[axis] != 0 {
			return false
		}
	}
	return true
}

// emptied returns w without axes, and with room for so many.
func (w View) emptied(room int) View {
	ints := make([]int, 2*room)
	w.Shape, w.Strides = ints[:0:room], ints[room:room]
	return w
}

// WithStride changes the stride of one axis.
func (w View) WithStride(axis, stride int) View {
	w.Strides = slices.Clone(w.Strides)
	w.Strides[axis] = stride
	return w
}

// Permute keeps the given axes, in that order.
func (w View) Permute(axes ...int) View {
	out := w.emptied(len(axes))
	for _, axis := range axes {
		out.Shape = append(out.Shape, w.Shape[axis])
		out.Strides = append(out.Strides, w.Strides[axis])
	}
	return out
}

// Axes lists the first n axes.
func Axes(n int) []int {
	axes := make([]int, n)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// MemoryOrder lists w's axes by falling stride.
func (w View) MemoryOrder() []int {
	axes := Axes(len(w.Shape))
	slices.SortStableFunc(axes, func(i, j int) int { return cmp.Compare(w.Strides[j], w.Strides[i]) })
	return axes
}

// Squeeze drops the axes of extent one.
func (w View) Squeeze() View {
	if !slices.Contains(w.Shape, 1) {
		return w
	}
	out := w.emptied(len(w.Shape) - 1)
	for axis, n := range w.Shape {
		if n != 1 {
			out.Shape, out.Strides = append(out.Shape, n), append(out.Strides, w.Strides[axis])
		}
	}
	return out
}

// Insert adds an axis before the given one. A stride of zero repeats.
func (w View) Insert(axis, extent, stride int) View {
	out := w.emptied(len(w.Shape) + 1)
	out.Shape = slices.Insert(append(out.Shape, w.Shape...), axis, extent)
	out.Strides = slices.Insert(append(out.Strides, w.Strides...), axis, stride)
	return out
}

// Slice keeps count positions along an axis.
func (w View) Slice(axis, start, count, step int) View {
	w.Offset += start * w.Strides[axis]
	w.Shape, w.Strides = slices.Clone(w.Shape), slices.Clone(w.Strides)
	w.Shape[axis] = count
	w.Strides[axis] *= step
	return w
}

// Through takes w to be a view of a dense copy of source, and returns the same
// elements as a view of source's own base, if strides can express them.
func (w View) Through(source View) (View, bool) {
	source = Coalesce(source)[0]
	units := rowMajor(source.Shape)
	out := View{Base: source.Base, Offset: source.Offset, Shape: w.Shape, Strides: make([]int, len(w.Shape))}
	reach := make([]int, len(units)) // the last position read on each axis of source
	for axis, unit := range units {
		reach[axis] = w.Offset / unit % source.Shape[axis]
		out.Offset += reach[axis] * source.Strides[axis]
	}
	for i, stride := range w.Strides {
		if w.Shape[i] == 1 || stride == 0 {
			continue
		}
		axis := slices.IndexFunc(units, func(unit int) bool { return unit <= stride })
		step := stride / units[axis]
		reach[axis] += (w.Shape[i] - 1) * step
		if stride%units[axis] != 0 || reach[axis] >= source.Shape[axis] {
			return View{}, false
		}
		out.Strides[i] = step * source.Strides[axis]
	}
	return out, true
}

// Coalesce rewrites views of one shape with as few axes as all of them allow.
func Coalesce(views ...View) []View {
	out := make([]View, len(views))
	for i, w := range views {
		out[i] = w.emptied(len(w.Shape))
	}
	for axis, n := range views[0].Shape {
		if n == 1 {
			continue
		}
		last := len(out[0].Shape) - 1
		merge := last >= 0
		for i, w := range views {
			merge = merge && out[i].Strides[last] == n*w.Strides[axis]
		}
		for i, w := range views {
			if merge {
				out[i].Shape[last] *= n
				out[i].Strides[last] = w.Strides[axis]
			} else {
				out[i].Shape = append(out[i].Shape, n)
				out[i].Strides = append(out[i].Strides, w.Strides[axis])
			}
		}
	}
	return out
}

// AtLeast2D pads w with leading axes of extent one.
func (w View) AtLeast2D() View {
	for len(w.Shape) < 2 {
		w = w.Insert(0, 1, 0)
	}
	return w
}

// SameElements reports whether two views read the same elements in the same order.
func SameElements(a, b View) bool {
	a, b = Coalesce(a)[0], Coalesce(b)[0]
	return a.Base == b.Base && a.Offset == b.Offset && slices.Equal(a.Shape, b.Shape) && slices.Equal(a.Strides, b.Strides)
}

// Locate returns where in its base the view's i-th element is.
func (w View) Locate(i int) int {
	at := w.Offset
	for axis, n := range slices.Backward(w.Shape) {
		at += i % n * w.Strides[axis]
		i /= n
	}
	return at
}
