package kernel

// A PackedProduct multiplies matrices of a fixed shape and layout by a [Packed] one.
//
// In BFloat16 it rounds the left operand too, on every processor, and sums in float32. With u = 2⁻⁸, each element of
// the result is then within (2u + u² + k·2⁻²³)·Σ|aᵢₗ·bₗⱼ| of the exact product of the unrounded operands.
// Operands, products and sums below 2⁻¹²⁶ may count as zero, and an operand beyond 3.39e38 rounds to infinity.
type PackedProduct[T Float] struct {
	m      int
	a      Strides
	b      *Packed[T]
	height int // rows of a block of a
	copyA  bool

	pool               *Pool
	threads            int
	rowParts, colParts int
	operands           struct{ c, a []T } // of the running job
}

// NewPackedProduct plans the product of an m×k matrix and the k×n matrix b.
func NewPackedProduct[T Float](m int, a Strides, b *Packed[T], pool *Pool) *PackedProduct[T] {
	p := &PackedProduct[T]{m: m, a: a, b: b, pool: pool.orSerial(), threads: 1}
	if min(m, b.n, b.k) == 0 {
		return p
	}
	// No panel of b is copied for each block of a, so blocks can be low enough to stay well inside the cache.
	p.height, p.copyA = heightFor[T](m, b.depth, blockBytes/4), b.format == BFloat16 || a.Col != 1
	// Parts of the columns come first, so that each thread reads only its own share of b.
	const leastPanels = 16 // of a further part, which pay for its copy of a
	threads := p.pool.threadsFor(m * b.n * b.k)
	p.colParts = min(threads, b.panels())
	p.rowParts = min(threads/p.colParts, m)
	if p.threads = p.rowParts * p.colParts; p.threads > 1 {
		p.colParts *= max(1, min(4, b.panels()/p.colParts/leastPanels))
	}
	if p.copyA {
		reserve[T](p.pool, p.threads, b.panelSize()+p.height*packedRow[T](b.depth+1))
	}
	return p
}

// Run overwrites the row-major matrix c with a·b. It must not overlap a.
func (p *PackedProduct[T]) Run(c, a []T) {
	if c = c[:p.m*p.b.n]; len(c) == 0 || p.b.k == 0 {
		clear(c)
		return
	}
	// Slicing here makes a short operand panic in the caller's goroutine.
	p.operands.c, p.operands.a = c, a[:span(p.m, p.b.k, p.a.Row, p.a.Col)]
	p.pool.run(p, p.rowParts*p.colParts, p.threads)
}

func (p *PackedProduct[T]) task(worker, part int) {
	b, t, room := p.b, p.b.routines, scratch[T](p.pool, worker)
	top, bottom := share(p.m, p.rowParts, part/p.colParts)
	first, end := share(b.panels(), p.colParts, part%p.colParts)
	for l := 0; l < b.k; l += b.depth {
		for i := top; i < bottom; i += p.height {
			s := panel{m: min(p.height, bottom-i), k: b.rows(l), cRow: b.n, aRow: p.a.Row, aCol: p.a.Col, add: l > 0}
			left := p.operands.a[i*p.a.Row+l*p.a.Col:]
			if p.copyA {
				left = p.prepare(room[b.panelSize():], left, &s)
			}
			for j := first; j < end; j++ {
				right := b.panel(l, j)
				if b.format == BFloat16 && !s.pairs {
					t.widenHalves(room, right)
					right = room
				}
				s.n = b.edges[j+1] - b.edges[j]
				s.bRow = b.padded(s.n)
				t.multiplyPanel(p.operands.c[i*b.n+b.edges[j]:], left, right, &s)
			}
		}
	}
}

// prepare copies a block of a to dst, in the form that meets b's, and describes the copy in s.
func (p *PackedProduct[T]) prepare(dst, a []T, s *panel) []T {
	t, k := p.b.routines, s.k
	s.aRow, s.aCol = packedRow[T](p.b.depth+1), 1
	gather(dst, s.aRow, a, p.a, s.m, k)
	if p.b.format == Exact {
		return dst
	}
	if s.pairs = t.pairPanels[0] != nil; s.pairs {
		s.k = p.b.storedRows(k)
	}
	for i := range s.m {
		if row := dst[i*s.aRow:]; s.pairs {
			row[k] = 0 // the partner of an odd one out
			t.pairHalves(row[:s.k], row)
		} else {
			t.round(operand(row, k), operand(row, k))
		}
	}
	return dst
}
