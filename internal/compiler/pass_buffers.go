package compiler

import "slices"

// assignBuffers gives each computed value a buffer, and returns their sizes. A
// buffer is reused once its last reader has run, or by that reader itself.
func assignBuffers(c *code) (sizes []int) {
	lastReader := map[*value]*value{}
	for _, v := range c.values {
		for _, w := range v.args {
			lastReader[w.base] = v
		}
	}
	free := map[int][]int{} // by size
	var released []*value
	for _, v := range c.values {
		var dying []*value
		for _, w := range v.args {
			if x := w.base; x.buffered() && lastReader[x] == v && x.phase == v.phase && !slices.Contains(dying, x) {
				dying = append(dying, x)
			}
		}
		if size := v.footprint(); v.buffered() {
			if i := slices.IndexFunc(dying, v.mayOverwrite); i >= 0 {
				v.buffer = dying[i].buffer
				dying = slices.Delete(dying, i, i+1)
			} else if n := len(free[size]); n > 0 {
				v.buffer, free[size] = free[size][n-1], free[size][:n-1]
			} else {
				v.buffer, sizes = len(sizes), append(sizes, size)
			}
		}
		// A chain's instructions overlap in time, so nothing is free before its end.
		if released = append(released, dying...); v.last() && v.op != opConst && v.op != opInput {
			for _, x := range released {
				free[x.footprint()] = append(free[x.footprint()], x.buffer)
			}
			released = released[:0]
		}
	}
	return sizes
}

func (v *value) buffered() bool { return v.slot == nil && v.op != opConst && !v.boxed() }

func (v *value) footprint() int {
	if v.scratch {
		return v.chain.tile
	}
	return v.size()
}

// mayOverwrite reports whether v can write its result over its dying operand x.
func (v *value) mayOverwrite(x *value) bool {
	if !v.elementwise() || x.size() != v.size() || x.scratch != v.scratch {
		return false
	}
	readers := []*value{v}
	if v.chain != nil {
		readers = v.chain.values
	}
	return !slices.ContainsFunc(readers, func(reader *value) bool {
		return slices.ContainsFunc(reader.args, func(w view) bool { return w.base == x && !w.entire() })
	})
}
