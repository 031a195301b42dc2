package compiler

import (
	"slices"

	"github.com/basinopt/basin/internal/dense"
)

// A view reads a value's buffer through strides. Its slices are never modified.
type view struct {
	base    *value
	offset  int
	shape   []int
	strides []int
}

func (v *value) whole() view { return v.as(v.shape...) }

// as views v under another shape of the same size.
func (v *value) as(shape ...int) view {
	return view{base: v, shape: shape, strides: rowMajor(shape)}
}

// spread is as, except that a scalar is repeated to fill the shape.
func (v *value) spread(shape []int) view {
	if v.size() == 1 {
		return view{base: v, shape: shape, strides: make([]int, len(shape))}
	}
	return v.as(shape...)
}

func rowMajor(shape []int) []int {
	strides := make([]int, len(shape))
	for i, n := len(shape)-1, 1; i >= 0; i-- {
		strides[i] = n
		n *= shape[i]
	}
	return strides
}

func (w view) size() int { return product(w.shape) }

// dense reports whether w reads consecutive elements in order.
func (w view) dense() bool { return dense.InOrder(w.shape, w.strides) }

// entire reports whether w reads all of its base, in order.
func (w view) entire() bool { return w.dense() && w.size() == w.base.size() }

// uniform reports whether w repeats one element.
func (w view) uniform() bool {
	return !slices.ContainsFunc(w.squeeze().strides, func(s int) bool { return s != 0 })
}

func (w view) permute(axes ...int) view {
	out := view{base: w.base, offset: w.offset}
	for _, axis := range axes {
		out.shape = append(out.shape, w.shape[axis])
		out.strides = append(out.strides, w.strides[axis])
	}
	return out
}

// squeeze drops the axes of extent one.
func (w view) squeeze() view {
	if !slices.Contains(w.shape, 1) {
		return w
	}
	var axes []int
	for axis, n := range w.shape {
		if n != 1 {
			axes = append(axes, axis)
		}
	}
	return w.permute(axes...)
}

// insert adds an axis before the given one. A stride of zero repeats.
func (w view) insert(axis, extent, stride int) view {
	w.shape = slices.Concat(w.shape[:axis], []int{extent}, w.shape[axis:])
	w.strides = slices.Concat(w.strides[:axis], []int{stride}, w.strides[axis:])
	return w
}

// slice keeps count positions along an axis.
func (w view) slice(axis, start, count, step int) view {
	w.offset += start * w.strides[axis]
	w.shape, w.strides = slices.Clone(w.shape), slices.Clone(w.strides)
	w.shape[axis] = count
	w.strides[axis] *= step
	return w
}

// through takes w to be a view of a dense copy of source, and returns the same
// elements as a view of source's own base, if strides can express them.
func (w view) through(source view) (view, bool) {
	source = coalesce(source)[0]
	units := rowMajor(source.shape)
	out := view{base: source.base, offset: source.offset, shape: w.shape, strides: make([]int, len(w.shape))}
	reach := make([]int, len(units)) // the last position read on each axis of source
	for axis, unit := range units {
		reach[axis] = w.offset / unit % source.shape[axis]
		out.offset += reach[axis] * source.strides[axis]
	}
	for i, stride := range w.strides {
		if w.shape[i] == 1 || stride == 0 {
			continue
		}
		axis := slices.IndexFunc(units, func(unit int) bool { return unit <= stride })
		step := stride / units[axis]
		reach[axis] += (w.shape[i] - 1) * step
		if stride%units[axis] != 0 || reach[axis] >= source.shape[axis] {
			return view{}, false
		}
		out.strides[i] = step * source.strides[axis]
	}
	return out, true
}

// coalesce rewrites views of one shape with as few axes as all of them allow.
func coalesce(views ...view) []view {
	out := make([]view, len(views))
	for i, w := range views {
		out[i] = view{base: w.base, offset: w.offset}
	}
	for axis, n := range views[0].shape {
		if n == 1 {
			continue
		}
		last := len(out[0].shape) - 1
		merge := last >= 0
		for i, w := range views {
			merge = merge && out[i].strides[last] == n*w.strides[axis]
		}
		for i, w := range views {
			if merge {
				out[i].shape[last] *= n
				out[i].strides[last] = w.strides[axis]
			} else {
				out[i].shape = append(out[i].shape, n)
				out[i].strides = append(out[i].strides, w.strides[axis])
			}
		}
	}
	return out
}

// atLeast2D pads w with leading axes of extent one.
func (w view) atLeast2D() view {
	for len(w.shape) < 2 {
		w = w.insert(0, 1, 0)
	}
	return w
}

// sameElements reports whether two views read the same elements in the same order.
func sameElements(a, b view) bool {
	a, b = coalesce(a)[0], coalesce(b)[0]
	return a.base == b.base && a.offset == b.offset && slices.Equal(a.shape, b.shape) && slices.Equal(a.strides, b.strides)
}

// locate returns where in its base the view's i-th element is.
func (w view) locate(i int) int {
	at := w.offset
	for axis, n := range slices.Backward(w.shape) {
		at += i % n * w.strides[axis]
		i /= n
	}
	return at
}
