package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// assignBuffers gives each computed value a buffer. A
// buffer is reused once its last reader has run, or by that reader itself.
func assignBuffers(c *ir.Code, _ Target) {
	var sizes []int
	lastReader := map[*ir.Value]*ir.Value{}
	for _, v := range c.Values {
		for _, w := range v.Args {
			lastReader[w.Base] = v
		}
	}
	free := map[int][]int{} // by size
	var released []*ir.Value
	for _, v := range c.Values {
		var dying []*ir.Value
		for _, w := range v.Args {
			if x := w.Base; buffered(x) && lastReader[x] == v && x.Phase == v.Phase && !slices.Contains(dying, x) {
				dying = append(dying, x)
			}
		}
		if size := v.Footprint(); buffered(v) {
			if i := slices.IndexFunc(dying, func(x *ir.Value) bool { return mayOverwrite(v, x) }); i >= 0 {
				v.Buffer = dying[i].Buffer
				dying = slices.Delete(dying, i, i+1)
			} else if n := len(free[size]); n > 0 {
				v.Buffer, free[size] = free[size][n-1], free[size][:n-1]
			} else {
				v.Buffer, sizes = len(sizes), append(sizes, size)
			}
		}
		// A chain's instructions overlap in time, so nothing is free before its end.
		if released = append(released, dying...); v.Last() && v.Op != ir.OpConst && v.Op != ir.OpInput {
			for _, x := range released {
				free[x.Footprint()] = append(free[x.Footprint()], x.Buffer)
			}
			released = released[:0]
		}
	}
	c.Buffers = sizes
}

func buffered(v *ir.Value) bool { return v.Slot == nil && v.Op != ir.OpConst && !v.Boxed() }

// mayOverwrite reports whether v can write its result over its dying operand x.
func mayOverwrite(v *ir.Value, x *ir.Value) bool {
	if !v.Elementwise() || x.Size() != v.Size() || x.Scratch != v.Scratch {
		return false
	}
	readers := []*ir.Value{v}
	if v.Chain != nil {
		readers = v.Chain.Values
	}
	return !slices.ContainsFunc(readers, func(reader *ir.Value) bool {
		return slices.ContainsFunc(reader.Args, func(w ir.View) bool { return w.Base == x && !w.Entire() })
	})
}
