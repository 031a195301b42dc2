package kernel

import "unsafe"

// A panel is the product of an m×k matrix a of any layout and a few columns of a matrix b with contiguous rows.
// Each element of the result is summed in the order of k, whichever panel it falls in.
type panel struct {
	m, n, k    int // all positive; n is at most panelVectors(m) vectors
	a          Strides
	cRow, bRow int
	offsets    []int // if set, where each row of b starts, which is not checked; n is then two or three vectors
	add        bool  // add to c instead of overwriting it
}

// panelVectors is the widest panel for m rows. A single row needs more sums in flight.
func panelVectors(m int) int {
	if m == 1 {
		return 8
	}
	return 3
}

// nextPanel is the width of the first panel of n columns. It leaves no lone vector for the last, which would run at
// half speed.
func nextPanel[T Float](n, vectors int) int {
	switch left := ceilDiv(n, lanes[T]()); {
	case left <= vectors:
		return n
	case left < 2*vectors:
		return (left + 1) / 2 * lanes[T]()
	}
	return vectors * lanes[T]()
}

func multiplyPanel[T Float](c, a, b []T, p *panel) {
	if !vector {
		multiplyPanelGo(c, a, b, p)
		return
	}
	v, lastRow := ceilDiv(p.n, lanes[T]()), (p.k-1)*p.bRow
	switch {
	case p.offsets != nil:
		v += 7
	case p.n < lanes[T]():
		v = 0
	}
	panelAVX2(variant[T](v), first(c, span(p.m, p.n, p.cRow, 1)), first(a, span(p.m, p.k, p.a.Row, p.a.Col)), first(b, lastRow+p.n),
		unsafe.SliceData(p.offsets), p.m, p.n, p.k, p.cRow, p.a.Row, p.a.Col, p.bRow, p.add)
}

func multiplyPanelGo[T Float](c, a, b []T, p *panel) {
	for i := range p.m {
		row, out := a[i*p.a.Row:], c[i*p.cRow:][:p.n]
		if !p.add {
			clear(out)
		}
		j := 0
		for ; j+8 <= p.n; j += 8 {
			var s0, s1, s2, s3, s4, s5, s6, s7 T
			for l := range p.k {
				x, y := row[l*p.a.Col], (*[8]T)(b[p.rowOfB(l)+j:])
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
				x, y := row[l*p.a.Col], (*[4]T)(b[p.rowOfB(l)+j:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
			}
			out[j], out[j+1], out[j+2], out[j+3] = out[j]+s0, out[j+1]+s1, out[j+2]+s2, out[j+3]+s3
		}
		for ; j < p.n; j++ {
			var s T
			for l := range p.k {
				s += row[l*p.a.Col] * b[p.rowOfB(l)+j]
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
