package passes

import (
	"cmp"
	"slices"
)

// An arena hands out ranges of one block of memory, whose size it finds.
type arena struct {
	size int
	gaps []gap // in order; no two touch
}

type gap struct{ start, size int }

// padded makes every range start a cache line.
func padded(size int) int { return (size + 15) &^ 15 }

// take returns the start of the smallest gap that fits, and otherwise grows the block.
func (a *arena) take(size int) (start int) {
	size = padded(size)
	best := -1
	for i, g := range a.gaps {
		if g.size >= size && (best < 0 || g.size < a.gaps[best].size) {
			if best = i; g.size == size {
				break
			}
		}
	}
	if best < 0 {
		start = a.size
		if n := len(a.gaps); n > 0 && a.gaps[n-1].start+a.gaps[n-1].size == a.size {
			start, a.gaps = a.gaps[n-1].start, a.gaps[:n-1]
		}
		a.size = start + size
		return start
	}
	g := a.gaps[best]
	if a.gaps[best] = (gap{g.start + size, g.size - size}); g.size == size {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
	return g.start
}

// give takes a range back.
func (a *arena) give(start, size int) {
	g := gap{start, padded(size)}
	from, _ := slices.BinarySearchFunc(a.gaps, start, func(g gap, start int) int { return cmp.Compare(g.start, start) })
	to := from
	if to < len(a.gaps) && a.gaps[to].start == g.start+g.size {
		g.size += a.gaps[to].size
		to++
	}
	if from > 0 && a.gaps[from-1].start+a.gaps[from-1].size == start {
		from--
		g = gap{a.gaps[from].start, a.gaps[from].size + g.size}
	}
	a.gaps = slices.Replace(a.gaps, from, to, g)
}
