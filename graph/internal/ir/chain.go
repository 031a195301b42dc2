package ir

import "slices"

// A Chain is a run of instructions that take turns on each tile, so that what they
// pass along stays in cache.
//
// The work of each instruction divides into the same number of rows, and a row reads
// only that row of the chain's other values. A row may be one element, the features
// of a token or a whole attention head. Tiles may run in any order, or at once.
type Chain struct {
	Values []*Value
	Rows   int
	Period int // rows that lie evenly spaced in every operand; no tile spans two periods
	Tile   int // rows
}

// Last reports whether v ends its chain, or is in none.
func (v *Value) Last() bool { return v.Chain == nil || v == v.Chain.Values[len(v.Chain.Values)-1] }

// Footprint returns the number of elements of v that exist at a time.
func (v *Value) Footprint() int {
	if v.Scratch {
		return v.Size() / v.Chain.Rows * v.Chain.Tile
	}
	return v.Size()
}

// A Loop is an instruction's work: views of its result and then of each operand, whose
// first Axes axes have the same extents and run over independent parts of the work.
type Loop struct {
	Views []View
	Axes  int
}

// Divisible reports whether v has a Loop.
func (v *Value) Divisible() bool {
	switch v.Op {
	case OpUnary, OpBinary, OpCopy, OpSum, OpMax, OpProduct, OpMaxPool, OpMaxPoolGrad:
		return true
	case OpStore:
		return !v.Args[0].Base.Boxed()
	}
	return v.Reorders()
}

// Reorders reports whether v writes the elements of its one operand in another order.
func (v *Value) Reorders() bool {
	return v.Op == OpAssemble && len(v.Args) == 1 && v.Args[0].Size() == v.Size()
}

// Loop describes the work of an instruction that is Divisible.
func (v *Value) Loop() Loop {
	x := v.Args[0]
	result := v.As(x.Shape...)
	switch v.Op {
	case OpUnary, OpBinary:
		views := Coalesce(append([]View{result}, v.Args...)...)
		return Loop{views, len(views[0].Shape)}
	case OpSum, OpMax:
		return Loop{[]View{v.As(x.Shape[0], x.Shape[2]), x}, 1}
	case OpProduct:
		return Loop{[]View{v.Whole().WithStride(0, v.Pitch()), x, v.Args[1]}, 1}
	case OpMaxPool, OpMaxPoolGrad:
		return byImage(v, v.Window.Batch*v.Window.Channels)
	case OpAssemble:
		result = v.Places[0]
		result.Base = v
	case OpStore:
		if v.Slot.Pitch != 0 {
			result = result.WithStride(0, v.Slot.Pitch)
		}
	}
	return copying(result, x)
}

func byImage(v *Value, images int) Loop {
	loop := Loop{Axes: 1}
	for _, w := range append([]View{v.Whole()}, v.Args...) {
		size := w.Size() / images
		loop.Views = append(loop.Views, View{w.Base, w.Offset, []int{images, size}, []int{size, 1}})
	}
	return loop
}

// copying keeps the two axes of a transposition together, since it is fast only in blocks.
func copying(to, from View) Loop {
	views := Coalesce(to, from)
	axes := len(views[0].Shape)
	for _, w := range views {
		if axis := slices.Index(w.Strides, 1); axis >= 0 && axis < len(w.Shape)-1 && w.Strides[len(w.Shape)-1] != 0 {
			axes = min(axes, axis)
		}
	}
	return Loop{views, axes}
}

// Divides reports whether the work falls into so many equal rows.
func (l Loop) Divides(rows int) bool {
	for _, extent := range l.Views[0].Shape[:l.Axes] {
		if extent%rows == 0 {
			return true
		}
		if rows%extent != 0 {
			return false
		}
		rows /= extent
	}
	return rows == 1
}

// Split divides w into rows. It returns where each starts, with as few axes as possible,
// and a view of the first, which keeps the axis that was divided.
func (w View) Split(rows int) (starts, row View) {
	axis := 0
	for ; w.Shape[axis]%rows != 0; axis++ {
		rows /= w.Shape[axis]
	}
	row = View{w.Base, w.Offset, slices.Clone(w.Shape[axis:]), w.Strides[axis:]}
	row.Shape[0] /= rows
	starts = View{w.Base, w.Offset, w.Shape[:axis], w.Strides[:axis]}
	return Coalesce(starts.Insert(axis, rows, row.Shape[0]*row.Strides[0]))[0], row
}
