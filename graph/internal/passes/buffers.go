package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// assignBuffers places each computed value in the program's memory or, if it never
// leaves its chain, among a thread's tiles. Its place is reused once its last reader
// has run, or by that reader itself.
func assignBuffers(c *ir.Code, t Target) {
	number(c)
	lastReader := make([]*ir.Value, len(c.Values))
	for _, v := range c.Values {
		for _, w := range v.Args {
			lastReader[w.Base.ID] = v
		}
	}
	// Small values live apart, so that one that lasts cannot split a large gap.
	var big, small, tiles arena
	home := func(v *ir.Value) *arena {
		switch {
		case v.Scratch:
			return &tiles
		case v.Size() > t.Tile():
			return &big
		}
		return &small
	}
	var dying, released []*ir.Value
	for _, v := range c.Values {
		dying = dying[:0]
		for _, w := range v.Args {
			if x := w.Base; x.Buffered() && lastReader[x.ID] == v && x.Phase == v.Phase && !slices.Contains(dying, x) {
				dying = append(dying, x)
			}
		}
		if v.Buffered() {
			if i := slices.IndexFunc(dying, func(x *ir.Value) bool { return mayOverwrite(v, x) }); i >= 0 && !fusesItself(t) {
				v.Offset = dying[i].Offset
				dying = slices.Delete(dying, i, i+1)
			} else {
				v.Offset = home(v).take(v.Footprint())
			}
		}
		// A chain's instructions overlap in time, so only its tiles are free before its end.
		released = slices.DeleteFunc(append(released, dying...), func(x *ir.Value) bool {
			free := x.Scratch || v.Last()
			if free {
				home(x).give(x.Offset, x.Footprint())
			}
			return free
		})
	}
	for _, v := range c.Values {
		if v.Buffered() && home(v) == &small {
			v.Offset += big.size
		}
	}
	c.Memory, c.Tiles = big.size+small.size, tiles.size
}

// mayOverwrite reports whether v can write its result over its dying operand x.
func mayOverwrite(v *ir.Value, x *ir.Value) bool {
	if !v.Elementwise() || x.Size() != v.Size() || x.Scratch != v.Scratch {
		return false
	}
	readers := []*ir.Value{v}
	if v.Chain != nil && !v.Scratch {
		readers = v.Chain.Values
	}
	return !slices.ContainsFunc(readers, func(reader *ir.Value) bool {
		return slices.ContainsFunc(reader.Args, func(w ir.View) bool { return w.Base == x && !w.Entire() })
	})
}
