package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// maxChain keeps a chain's tiles, and the table that locates them, small.
const maxChain = 64

// fuseChains groups neighbouring elementwise instructions that are larger than a tile.
func fuseChains(c *ir.Code, t Target) {
	tile := t.Tile()
	var open *ir.Chain
	for _, v := range c.Values {
		switch {
		case v.Op == ir.OpConst || v.Op == ir.OpInput:
			continue
		case !v.Elementwise() || v.Size() <= tile:
			open = nil
			continue
		case open == nil || !admits(open, v):
			open = &ir.Chain{Tile: tile}
		}
		v.Chain = open
		open.Values = append(open.Values, v)
	}
	for _, v := range c.Values {
		if v.Chain != nil && len(v.Chain.Values) == 1 {
			v.Chain = nil
		}
		v.Scratch = v.Chain != nil && v.Slot == nil &&
			!slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Chain != v.Chain })
	}
}

func admits(ch *ir.Chain, v *ir.Value) bool {
	first := ch.Values[0]
	return len(ch.Values) < maxChain && v.Phase == first.Phase && slices.Equal(v.Shape, first.Shape) &&
		!slices.ContainsFunc(v.Args, func(w ir.View) bool { return w.Base.Chain == ch && !w.Entire() })
}
