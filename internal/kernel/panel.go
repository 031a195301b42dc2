package kernel

import "math/bits"

// A panel is the product of an m×k matrix a of any layout and a few columns of a matrix b with contiguous rows.
// Each element of the result is summed in the order of k, whichever panel it falls in.
type panel struct {
	m, n, k                int   // all positive; n is at most widestPanel(m)
	cRow, aRow, aCol, bRow int   // strides
	offsets                []int // if set, where each row of b starts, which is not checked; n is then two whole vectors or more
	pairs                  bool  // each element of a and b is two bfloat16s, which meet their counterparts
	add                    bool  // add to c instead of overwriting it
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
		return (t.vectors(n) + 1) / 2 * t.panelLanes
	}
	return widest
}

// vectors is the number of vectors that cover n columns. It shifts, as a division takes as long as a small panel.
func (t *table[T]) vectors(n int) int {
	return (n + t.panelLanes - 1) >> bits.TrailingZeros(uint(t.panelLanes))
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

func panelGo[T Float](c, a, b []T, p *panel) {
	for i := range p.m {
		row, out := a[i*p.aRow:], c[i*p.cRow:][:p.n]
		if !p.add {
			clear(out)
		}
		j := 0
		for ; j+8 <= p.n; j += 8 {
			var s0, s1, s2, s3, s4, s5, s6, s7 T
			for l := range p.k {
				x, y := row[l*p.aCol], (*[8]T)(b[p.rowOfB(l)+j:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
				s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
			}
			for l, s := range [...]T{s0, s1, s2, s3, s4, s5, s6, s7} {
				out[j+l] += s
			}
		}
		for ; j+4 <= p.n; j += 4 {
			var s0, s1, s2, s3 T
			for l := range p.k {
				x, y := row[l*p.aCol], (*[4]T)(b[p.rowOfB(l)+j:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
			}
			out[j], out[j+1], out[j+2], out[j+3] = out[j]+s0, out[j+1]+s1, out[j+2]+s2, out[j+3]+s3
		}
		for ; j < p.n; j++ {
			var s T
			for l := range p.k {
				s += row[l*p.aCol] * b[p.rowOfB(l)+j]
			}
			out[j] += s
		}
	}
}

func (p *panel) rowOfB(l int) int {
	if p.offsets != nil {
		return p.offsets[l]
	}
	return l * p.bRow
}
