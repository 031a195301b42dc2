package passes

import (
	"math"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// mergeCommon computes each distinct expression once.
func mergeCommon(c *ir.Code, _ Target) {
	first := make(map[uint64]*ir.Value, len(c.Values))
	c.Rewrite(func(v *ir.Value) {
		v.ID = len(c.Values)
		if v.Slot != nil || v.Op == ir.OpCall || v.Boxed() || len(v.Data) > 1 {
			return
		}
		key := hash(v)
		for first[key] != nil && !same(first[key], v) {
			key++
		}
		if twin := first[key]; twin != nil {
			v.Become(twin.As(v.Shape...))
		} else {
			first[key] = v
		}
	})
}

// hash is equal for values that are the same, and seldom for others.
func hash(v *ir.Value) (h uint64) {
	mix := func(ints ...int) {
		for _, n := range ints {
			h = (h ^ h>>32 ^ uint64(n)) * 0x9e3779b97f4a7c15
		}
	}
	mix(int(v.Op), int(v.Unary), int(v.Binary), int(v.Draw.Label), v.Size())
	for _, x := range v.Data {
		mix(int(math.Float64bits(x)>>32), int(math.Float64bits(x)))
	}
	for _, w := range v.Args {
		mix(w.Base.ID, w.Offset)
	}
	for _, w := range v.Places {
		mix(w.Offset)
	}
	return h
}

func same(a, b *ir.Value) bool {
	sameLayout := func(x, y ir.View) bool {
		return x.Offset == y.Offset && slices.Equal(x.Shape, y.Shape) && slices.Equal(x.Strides, y.Strides)
	}
	params := b.Params
	if a.Window != nil && b.Window != nil && *a.Window == *b.Window {
		params.Window = a.Window
	}
	return a.Op == b.Op && a.Params == params && a.Size() == b.Size() && slices.EqualFunc(a.Places, b.Places, sameLayout) &&
		slices.EqualFunc(a.Args, b.Args, func(x, y ir.View) bool { return x.Base == y.Base && sameLayout(x, y) }) &&
		slices.EqualFunc(a.Data, b.Data, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) })
}
