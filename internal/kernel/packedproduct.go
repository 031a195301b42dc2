package kernel

// A PackedProduct multiplies matrices of a fixed shape and layout by a [Packed] one.
//
// In BFloat16 it rounds the left operand too, on every processor, and sums in float32. With u = 2⁻⁸, each element of
// the result is then within (2u + u² + k·2⁻²³)·Σ|aᵢₗ·bₗⱼ| of the exact product of the unrounded operands.
// Operands, products and sums below 2⁻¹²⁶ may count as zero, and an operand beyond 3.39e38 rounds to infinity.
//
// In Int8 it rounds each element of the left operand by at most 1/64000 of the largest in its block, or of 2⁻¹⁰⁰.
// A row with NaN or an infinity has no finite result. The transposed product rounds nothing.
type PackedProduct[T Float] struct {
	m, n, k       int
	a             Strides
	b             *Packed[T]
	transposed    bool  // the right operand is bᵀ, whose panels are copied from b as they are needed
	edges         []int // of the right operand's panels
	height, depth int   // of a block of a
	copyA         bool

	pool               *Pool
	threads            int
	rowParts, colParts int
	operands           struct{ c, a []T } // of the running job
}

// NewPackedProduct plans the product of an m×k matrix and the k×n matrix b.
func NewPackedProduct[T Float](m int, a Strides, b *Packed[T], pool *Pool) *PackedProduct[T] {
	p := &PackedProduct[T]{m: m, n: b.n, k: b.k, a: a, b: b, edges: b.edges, depth: b.depth, pool: pool.orSerial()}
	p.plan(blockBytes / 4) // no panel is copied for each block of a, so blocks can stay well inside the cache
	return p
}

// NewTransposedProduct plans the product of an m×n matrix and the transpose of the k×n matrix b.
// It carries a gradient back through b without a second copy, at about the speed of a [Product].
func NewTransposedProduct[T Float](m int, a Strides, b *Packed[T], pool *Pool) *PackedProduct[T] {
	p := &PackedProduct[T]{m: m, n: b.k, k: b.n, a: a, b: b, transposed: true, pool: pool.orSerial()}
	p.edges, p.depth = b.routines.panelEdges(p.n), depthFor(max(p.k, 1))
	p.plan(blockBytes)
	return p
}

func (p *PackedProduct[T]) plan(blockBytes int) {
	if min(p.m, p.n, p.k) == 0 {
		return
	}
	// Parts of the columns come first, so that each thread reads only its own share of b.
	const leastPanels = 16 // of a further part, which pay for its copy of a
	const fetchRows = 8    // can be multiplied in the time that b takes to come from memory
	threads, panels := p.pool.threadsFor(max(p.m, fetchRows)*p.n*p.k), len(p.edges)-1
	p.colParts = min(threads, panels)
	p.rowParts = min(threads/p.colParts, p.m)
	if p.threads = p.rowParts * p.colParts; p.threads > 1 {
		p.colParts *= max(1, min(4, panels/p.colParts/leastPanels))
	}
	if p.inIntegers() {
		reserve[T](p.pool, p.threads, p.planInt8())
		return
	}
	p.height, p.copyA = heightFor[T](p.m, min(p.depth, blockDepth), blockBytes), p.b.format == BFloat16 || p.a.Col != 1
	size := p.panelSize()
	if p.copyA {
		size += p.height * packedRow[T](p.depth+1)
	}
	reserve[T](p.pool, p.threads, size)
}

func (p *PackedProduct[T]) inIntegers() bool { return p.b.format == Int8 && !p.transposed }

// packedRow is the stride of a packed block of a: an odd number of cache lines, so that rows do not collide.
func packedRow[T Float](depth int) int {
	return (ceilDiv(depth, lineLength[T]()) | 1) * lineLength[T]()
}

// panelSize is the room for any panel once it is widened.
func (p *PackedProduct[T]) panelSize() int { return (p.depth + 1) * p.b.routines.widestPanel(2) }

// Run overwrites the row-major matrix c with a·b. It must not overlap a.
func (p *PackedProduct[T]) Run(c, a []T) {
	if c = c[:p.m*p.n]; len(c) == 0 || p.k == 0 {
		clear(c)
		return
	}
	// Slicing here makes a short operand panic in the caller's goroutine.
	p.operands.c, p.operands.a = c, a[:span(p.m, p.k, p.a.Row, p.a.Col)]
	p.pool.run(p, p.rowParts*p.colParts, p.threads)
	p.operands.c, p.operands.a = nil, nil // or they would keep alive a block of memory that was only lent
}

func (p *PackedProduct[T]) task(worker, part int) {
	t, room := p.b.routines, scratch[T](p.pool, worker)
	top, bottom := share(p.m, p.rowParts, part/p.colParts)
	first, end := share(len(p.edges)-1, p.colParts, part%p.colParts)
	if p.inIntegers() {
		p.multiplyInt8(room, top, bottom, first, end)
		return
	}
	for l := 0; l < p.k; l += p.depth {
		for i := top; i < bottom; i += p.height {
			s := panel{m: min(p.height, bottom-i), k: min(p.depth, p.k-l), cRow: p.n, aRow: p.a.Row, aCol: p.a.Col, add: l > 0}
			left := p.operands.a[i*p.a.Row+l*p.a.Col:]
			if p.copyA {
				left = p.prepare(room[p.panelSize():], left, &s)
			}
			for j := first; j < end; j++ {
				s.n = p.edges[j+1] - p.edges[j]
				s.bRow = t.padded(s.n)
				if c := p.operands.c[i*p.n+p.edges[j]:]; p.transposed {
					p.b.Get(room, Strides{1, s.bRow}, p.edges[j], l, s.n, s.k)
					t.multiplyPanel(c, left, room, &s)
				} else {
					p.b.multiplyPanel(c, left, room, l, j, &s)
				}
			}
		}
	}
}

// multiplyPanel multiplies a by panel j of the block from row l.
func (p *Packed[T]) multiplyPanel(c, a, room []T, l, j int, s *panel) {
	const fewRows = 32 // with more, the time to fetch b hardly counts
	t, right, rest := p.routines, p.panel(l, j), p.data[p.offset(l, j+1):]
	s.ahead = aheadAll(rest[:min(len(rest), len(right))], s.k)
	switch stream := t.streamPanels[p.format]; {
	case stream != nil && s.m <= fewRows && s.n == 3*t.panelLanes && !s.pairs:
		stream(operand(c, span(s.m, s.n, s.cRow, 1)), operand(a, span(s.m, s.k, s.aRow, s.aCol)), right, borrowed(s))
	case p.format == BFloat16 && !s.pairs:
		t.widenHalves(room, right)
		t.multiplyPanel(c, a, room, s)
	default:
		t.multiplyPanel(c, a, right, s)
	}
}

// prepare copies a block of a to dst, in the form that meets b's, and describes the copy in s.
func (p *PackedProduct[T]) prepare(dst, a []T, s *panel) []T {
	t, k := p.b.routines, s.k
	s.aRow, s.aCol = packedRow[T](p.depth+1), 1
	if s.pairs = p.b.format == BFloat16 && t.pairPanels[0] != nil && !p.transposed; s.pairs {
		s.k = p.b.storedRows(k)
	}
	aRow := p.a.Row
	if odd := s.pairs && k%2 == 1; odd || p.a.Col != 1 {
		gather(dst, s.aRow, a, p.a, s.m, k)
		a, aRow = dst, s.aRow
		for i := 0; odd && i < s.m; i++ {
			a[i*aRow+k] = 0 // the partner of the one left over
		}
	}
	if p.b.format != BFloat16 {
		return dst
	}
	for i := range s.m {
		if row := dst[i*s.aRow:]; s.pairs {
			t.pairHalves(row[:s.k], a[i*aRow:])
		} else {
			t.round(operand(row, k), operand(a[i*aRow:], k))
		}
	}
	return dst
}
