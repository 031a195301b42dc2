package kernel

import (
	"math/bits"
	"unsafe"
)

// A panel is the product of an m×k matrix a of any layout and a few columns of a matrix b with contiguous rows.
// Each element of the result is summed in the order of k, whichever panel it falls in.
type panel struct {
	m, n, k                int   // all positive; n is at most widestPanel(m)
	cRow, aRow, aCol, bRow int   // strides
	offsets                []int // if set, where each row of b starts, which is not checked; n is then more than one vector
	pairs                  bool  // each element of a and b is two bfloat16s, which meet their counterparts
	add                    bool  // add to c instead of overwriting it
	ahead                  ahead
}

// An ahead is memory that is wanted soon, and that a routine may fetch into the cache while it multiplies, one line
// in each step of k. Several panels may work through one. Nothing is read through the address.
type ahead struct {
	address    uintptr
	step, tile int // the bytes from one step's line to the next, and from one tile's first line to the next
	tiles      int // that are still to fetch
}

func addressOf[T Float](x []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(x))) }

// aheadAll asks for all of x during panels of depth k.
func aheadAll[T Float](x []T, k int) ahead {
	return ahead{addressOf(x), cacheLine, k * cacheLine, ceilDiv(len(x), k*lineLength[T]())}
}

// aheadColumns asks for the first columns of k rows that start xRow apart, and need not start a line.
func aheadColumns[T Float](x []T, xRow, cols int) ahead {
	return ahead{addressOf(x), xRow * sizeOf[T](), cacheLine, ceilDiv(cols, lineLength[T]()) + 1}
}

// aheadRows asks for the first rows of x, each as far as a panel reads.
func aheadRows[T Float](x []T, s Strides, rows int) ahead {
	if s.Row == 1 {
		return aheadColumns(x, s.Col, rows)
	}
	return ahead{addressOf(x), s.Col * sizeOf[T](), s.Row * sizeOf[T](), rows}
}

// rowVectors is the width of a panel of a single row, which needs more sums in flight.
const rowVectors = 8

// widestPanel is the most columns in a panel of m rows.
func (t *table[T]) widestPanel(m int) int {
	if m == 1 {
		return rowVectors * t.panelLanes
	}
	return t.panelVectors * t.panelLanes
}

// nextPanel is the width of the first panel of n columns. It leaves no lone vector for the last, which would run at
// half speed.
func (t *table[T]) nextPanel(n, widest int) int {
	switch {
	case n <= widest:
		return n
	case n <= 2*widest-t.panelLanes:
		half := (t.vectors(n) + 1) / 2
		return (half + half&(t.panelStep-1)) * t.panelLanes
	}
	return widest
}

// vectors is the number of vectors that cover n columns. It shifts, as a division takes as long as a small panel.
func (t *table[T]) vectors(n int) int {
	return (n + t.panelLanes - 1) >> bits.TrailingZeros(uint(t.panelLanes))
}

// padded is n columns in whole vectors.
func (t *table[T]) padded(n int) int { return t.vectors(n) * t.panelLanes }

// panelEdges lists the first column of each panel of a tall matrix, and then n.
func (t *table[T]) panelEdges(n int) []int {
	edges := []int{0}
	for j := 0; j < n; {
		j += t.nextPanel(n-j, t.widestPanel(2))
		edges = append(edges, j)
	}
	return edges
}

func (t *table[T]) multiplyPanel(c, a, b []T, p *panel) {
	routines, width, reach := &t.panels, t.vectors(p.n), span(p.k, p.n, p.bRow, 1)
	switch {
	case p.offsets != nil:
		routines, reach = &t.offsetPanels, len(b)
	case p.pairs:
		routines = &t.pairPanels
	}
	if p.n < t.panelLanes {
		width = 0
	}
	routines[width](operand(c, span(p.m, p.n, p.cRow, 1)), operand(a, span(p.m, p.k, p.aRow, p.aCol)), operand(b, reach), borrowed(p))
}
