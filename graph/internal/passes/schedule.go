package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A program runs in stages. Each has some light instructions, which can share tiles,
// and then the heavy ones that need them whole, such as a layer's matrix product.
type stages struct {
	tile  int
	of    []int  // by ID
	heavy []bool // by ID
	count int
}

const (
	// widestRow is the size, in tiles, of the largest row that a chain works on.
	widestRow = 64
	// largestProduct is the number of multiplications above which one matrix of a batch
	// is better shared among threads than given to one.
	largestProduct = 1 << 23
	// patience is the number of stages by which an instruction may be put off if it frees memory.
	patience = 8
	// urgentSize is the size of operand from which a reduction is never put off, since several such would pile up.
	urgentSize = 1 << 18
)

// schedule orders the instructions for fuseChains. Light ones move down to their first
// reader. Those that only lead to a result, as a weight's gradient does, move up to
// their operands, which are then still in cache and can be freed.
func schedule(c *ir.Code, t Target) {
	tile := t.Tile()
	if !slices.ContainsFunc(c.Values, func(v *ir.Value) bool { return large(v, tile) }) {
		return
	}
	number(c)
	s := &stages{tile: tile, of: make([]int, len(c.Values)), heavy: make([]bool, len(c.Values))}
	s.hoist(c)
	s.sink(c)
	s.recompute(c)

	sortBy(c, 2*s.count, func(v *ir.Value) int {
		if s.heavy[v.ID] {
			return 2*s.of[v.ID] + 1
		}
		return 2 * s.of[v.ID]
	})
	number(c)
}

// sortBy is a stable sort by ranks that are below a count.
func sortBy(c *ir.Code, count int, rank func(*ir.Value) int) {
	next := make([]int, count+1)
	for _, v := range c.Values {
		next[rank(v)+1]++
	}
	for r := range count {
		next[r+1] += next[r]
	}
	sorted := make([]*ir.Value, len(c.Values))
	for _, v := range c.Values {
		r := rank(v)
		sorted[next[r]] = v
		next[r]++
	}
	c.Values = sorted
}

func number(c *ir.Code) {
	for i, v := range c.Values {
		v.ID = i
	}
}

func computed(v *ir.Value) bool { return v.Op != ir.OpInput && v.Op != ir.OpConst }

// large reports whether v computes or reads more than a tile.
func large(v *ir.Value, tile int) bool {
	return computed(v) && (v.Size() > tile || slices.ContainsFunc(v.Args, func(w ir.View) bool { return w.Size() > tile }))
}

// light reports whether v may run in a chain.
func light(v *ir.Value) bool {
	switch v.Op {
	case ir.OpSum, ir.OpMax:
		return v.Args[0].Shape[0] > 1
	case ir.OpProduct:
		m, n, k := v.Shape[1], v.Shape[2], v.Args[0].Shape[2]
		return v.Shape[0] > 1 && m*n*k <= largestProduct
	}
	return v.Divisible()
}

// divides reports whether v must end its chain for the sake of another. No chain can
// read what it has reordered, so a reader would split the chain if they met in one.
func divides(v *ir.Value) bool { return v.Reorders() && slices.ContainsFunc(v.Users, light) }

// hoist gives each instruction the stage in which it stands or, if no heavy one
// waits for it, the first in which it can run.
func (s *stages) hoist(c *ir.Code) {
	awaited := make([]bool, len(c.Values))
	for _, v := range slices.Backward(c.Values) {
		s.heavy[v.ID] = computed(v) && !light(v) || divides(v)
		// A user's op may have effects, so it keeps its turn.
		awaited[v.ID] = v.Op.Hosted() || slices.ContainsFunc(v.Users, func(user *ir.Value) bool {
			return s.heavy[user.ID] || awaited[user.ID]
		})
	}
	ready := make([]int, len(c.Values)) // the first stage in which a light instruction can read the value
	stage, phaseStart := 0, 0
	for i, v := range c.Values {
		if i > 0 && v.Phase != c.Values[i-1].Phase {
			stage, phaseStart = s.count+1, s.count+1
		}
		first := phaseStart
		for _, w := range v.Args {
			first = max(first, ready[w.Base.ID])
		}
		if s.of[i], ready[i] = first, first; awaited[i] {
			s.of[i] = stage
		}
		if s.heavy[i] {
			ready[i] = s.of[i] + 1
			if awaited[i] {
				stage++
			}
		}
		s.count = max(s.count, s.of[i]+1)
	}
}

// sink moves light instructions to the stage of their first reader.
func (s *stages) sink(c *ir.Code) {
	for _, v := range slices.Backward(c.Values) {
		needed := s.count
		for _, user := range v.Users {
			if user.Phase == v.Phase {
				needed = min(needed, s.of[user.ID])
			}
		}
		if s.heavy[v.ID] || needed == s.count {
			continue
		}
		// Its first reader may have been hoisted above it, and then it must move up.
		if needed < s.of[v.ID] || !urgent(v) && (needed <= s.of[v.ID]+patience || !freesMemory(v)) {
			s.of[v.ID] = needed
		}
	}
}

func urgent(v *ir.Value) bool {
	return (v.Op == ir.OpSum || v.Op == ir.OpMax) && v.Args[0].Size() >= urgentSize
}

func freesMemory(v *ir.Value) bool {
	freed := 0
	for _, w := range v.Args {
		if computed(w.Base) && len(w.Base.Users) == 1 {
			freed += w.Base.Size()
		}
	}
	return freed > v.Size()
}
