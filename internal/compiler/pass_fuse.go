package compiler

import "slices"

// tileBytes is the size of the pieces a chain works in. A few fit in the L1 cache.
const tileBytes = 4096

// maxChain keeps a chain's tiles, and the table that locates them, small.
const maxChain = 64

// A chain is a run of elementwise instructions that take turns on each tile, so
// that what they pass along stays in cache.
type chain struct {
	values []*value
	tile   int // elements
}

// fuseChains groups neighbouring elementwise instructions that are larger than a tile.
func fuseChains(c *code, tile int) {
	var open *chain
	for _, v := range c.values {
		switch {
		case v.op == opConst || v.op == opInput:
			continue
		case !v.elementwise() || v.size() <= tile:
			open = nil
			continue
		case open == nil || !open.admits(v):
			open = &chain{tile: tile}
		}
		v.chain = open
		open.values = append(open.values, v)
	}
	for _, v := range c.values {
		if v.chain != nil && len(v.chain.values) == 1 {
			v.chain = nil
		}
		v.scratch = v.chain != nil && v.slot == nil &&
			!slices.ContainsFunc(v.users, func(user *value) bool { return user.chain != v.chain })
	}
}

func (ch *chain) admits(v *value) bool {
	first := ch.values[0]
	return len(ch.values) < maxChain && v.phase == first.phase && slices.Equal(v.shape, first.shape) &&
		!slices.ContainsFunc(v.args, func(w view) bool { return w.base.chain == ch && !w.entire() })
}

// last reports whether v ends its chain, or is in none.
func (v *value) last() bool { return v.chain == nil || v == v.chain.values[len(v.chain.values)-1] }
