package ir

import (
	"errors"
	"fmt"
	"slices"
)

// Verify returns an error if an instruction has the wrong operands for its op,
// reads one that does not come before it, or reads outside one.
func (c *Code) Verify() error {
	earlier := make(map[*Value]bool, len(c.Values))
	for i, v := range c.Values {
		if err := v.verify(earlier); err != nil {
			return fmt.Errorf("instruction %d, %v%v: %w", i, v.Op, v.Shape, err)
		}
		earlier[v] = true
	}
	return nil
}

func (v *Value) verify(earlier map[*Value]bool) error {
	if v.Op == 0 || earlier[v] {
		return errors.New("it has no op, or stands twice")
	}
	info := ops[v.Op]
	if info.operands != anyNumber && len(v.Args) != info.operands {
		return fmt.Errorf("it has %d operands, want %d", len(v.Args), info.operands)
	}
	for i, w := range v.Args {
		switch {
		case !earlier[w.Base]:
			return fmt.Errorf("operand %d does not come before it", i)
		case !w.within(w.Base.Size()):
			return fmt.Errorf("operand %d, %v, reaches outside %v", i, w, w.Base.Shape)
		case w.Base.Boxed() && !info.hosted && v.Op != OpStore:
			return fmt.Errorf("operand %d is boxed", i)
		}
	}
	if info.fits != nil && !info.fits(v) {
		return fmt.Errorf("its shape does not follow from its operands, %v", v.Args)
	}
	return nil
}

func (w View) within(size int) bool {
	return len(w.Shape) == len(w.Strides) && w.Offset >= 0 && w.Size() > 0 && w.Locate(w.Size()-1) < size &&
		!slices.ContainsFunc(w.Strides, func(stride int) bool { return stride < 0 })
}

func keepsSize(v *Value) bool { return v.Args[0].Size() == v.Size() }

func pairsElements(v *Value) bool {
	return keepsSize(v) && slices.Equal(v.Args[0].Shape, v.Args[1].Shape)
}

func fillsPlaces(v *Value) bool {
	return slices.EqualFunc(v.Places, v.Args, func(place, w View) bool {
		return place.within(v.Size()) && slices.Equal(place.Shape, w.Shape)
	})
}

func dropsMiddleAxis(v *Value) bool {
	x := v.Args[0].Shape
	return len(x) == 3 && x[0]*x[2] == v.Size()
}

func multiplies(v *Value) bool {
	a, b := v.Args[0].Shape, v.Args[1].Shape
	return len(a) == 3 && len(b) == 3 && a[0] == b[0] && a[2] == b[1] && a[0]*a[1]*b[2] == v.Size()
}

func picksRows(v *Value) bool {
	table, indices := v.Args[0].Shape, v.Args[1].Shape
	return len(table) == 3 && len(indices) == 2 && table[0] == indices[0] && v.Size() == Size(indices)*table[2]
}

func placesRows(v *Value) bool {
	rows, indices := v.Args[0].Shape, v.Args[1].Shape
	return len(rows) == 3 && len(v.Shape) == 3 && slices.Equal(rows[:2], indices) && v.Shape[0] == rows[0] && v.Shape[2] == rows[2]
}

func (v *Value) imageSize() int {
	return v.Window.Batch * v.Window.Channels * v.Window.Height * v.Window.Width
}

func readsImage(v *Value) bool  { return v.Args[0].Size() == v.imageSize() }
func yieldsImage(v *Value) bool { return v.Size() == v.imageSize() }
