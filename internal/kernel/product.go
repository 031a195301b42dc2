package kernel

// Strides places element (i, j) of a matrix at i*Row + j*Col.
type Strides struct{ Row, Col int }

func (s Strides) transposed() Strides { return Strides{s.Col, s.Row} }

// A Product multiplies matrices of fixed shapes and layouts.
//
// It sums over k in blocks. Within one, a block of a's rows stays in the second-level cache and meets one panel of b
// at a time, which stays in the first. Operands are packed only where that pays, so small products copy nothing.
// Large ones take the other order: see blocked.go.
type Product[T Float] struct {
	routines     *table[T]
	m, n, k      int
	a, b         Strides
	swapped      bool // the result is a vector, computed as bᵀ·aᵀ
	byRows       bool // n is 1, and each element is the inner product of two contiguous vectors
	packB        bool
	outer        func(dst, x, y []T, rows, cols, xRow, yRow int) // set if k is 1: it writes whole rows in sequence
	height       int                                             // rows of a block
	depth        int                                             // length of a block of k
	strip, width int                                             // if it goes by strips, their rows and the most columns in a block of b

	pool               *Pool
	threads            int
	rowParts, colParts int
	operands           struct{ c, a, b []T } // of the running job
}

const (
	blockDepth = 256
	blockBytes = 512 << 10 // of a block of a
	// residentBytes is the size up to which an operand stays in the first-level cache as it lies.
	residentBytes = 32 << 10
	// matVecRows is the number of rows that a table's matVec takes at once.
	matVecRows = 8
)

// NewProduct plans the product of an m×k and a k×n matrix. No stride may be negative.
func NewProduct[T Float](m, n, k int, a, b Strides, pool *Pool) *Product[T] {
	p := &Product[T]{routines: routines[T](), m: m, n: n, k: k, a: a, b: b, pool: pool.orSerial(), threads: 1}
	if min(m, n, k) > 0 {
		p.orient()
		p.block()
		p.split()
	}
	return p
}

// orient turns a matrix-vector product so that the matrix is read along its contiguous axis.
func (p *Product[T]) orient() {
	byRows := func(a, b Strides) bool { return p.k > 1 && a.Col == 1 && b.Row == 1 }
	p.byRows = p.n == 1 && byRows(p.a, p.b)
	if p.n == 1 && !p.byRows && p.a.Row == 1 || p.m == 1 && p.b.Col != 1 && byRows(p.a, p.b) {
		p.swapped, p.byRows = true, byRows(p.a, p.b)
		p.m, p.n, p.a, p.b = p.n, p.m, p.b.transposed(), p.a.transposed()
	}
	if p.n == 1 {
		p.b.Col = 1
	}
	if p.k == 1 && p.b.Col == 1 {
		p.outer = BinaryFunc[T](Mul, 0, 1)
	}
}

// depthFor splits k into even blocks.
func depthFor(k int) int { return ceilDiv(k, ceilDiv(k, blockDepth)) }

// heightFor splits m rows into even blocks of whole tiles, each of about so many bytes at most.
func heightFor[T Float](m, depth, bytes int) int {
	return roundUp(ceilDiv(m, ceilDiv(m*depth*sizeOf[T](), bytes)), 24)
}

func (p *Product[T]) block() {
	resident := residentBytes / sizeOf[T]()
	p.depth = depthFor(p.k)
	if p.m == 1 && p.k*p.n > 16*resident {
		p.depth = min(p.k, 16) // few enough rows at a time for the prefetcher to follow
	}
	p.height = heightFor[T](p.m, p.depth, blockBytes)
	p.packB = !p.byRows && (p.b.Col != 1 || p.m > 16 && p.depth*p.b.Row > resident && p.n > p.routines.widestPanel(p.m))
	if p.packB && p.m >= blockedRows && p.depth*p.n > resident && p.n > p.routines.widestPanel(2) {
		p.strip, p.width = p.routines.stripFor(p.depth), p.routines.widthFor(p.n, p.depth)
		if p.a.Col > 1 {
			p.strip *= 2 // to read whole lines
		}
	}
}

// split cuts the result into a rectangle for each thread, as near to squares as possible.
func (p *Product[T]) split() {
	p.rowParts, p.colParts = 1, 1
	threads, cost := p.pool.threadsFor(p.m*p.n*p.k), p.m+p.n+1
	for rows := 1; rows <= min(threads, max(1, p.m/matVecRows)); rows++ {
		cols := min(threads/rows, ceilDiv(p.n, lineLength[T]()))
		if p.outer != nil {
			cols = 1
		}
		if c := p.m/rows + p.n/cols; rows*cols > p.threads || rows*cols == p.threads && c < cost {
			p.rowParts, p.colParts, p.threads, cost = rows, cols, rows*cols, c
		}
	}
	if p.threads > 1 && p.m > 1 && p.outer == nil && p.strip == 0 {
		// Narrower parts cost nothing more, and let a faster core take more of them.
		p.colParts = min(4*p.colParts, ceilDiv(p.n, lineLength[T]()))
	}
	if p.packB {
		reserve[T](p.pool, p.threads, p.depth*(p.strip+max(p.width, p.routines.widestPanel(p.m))))
	}
}

// Run overwrites the row-major matrix c with a·b. It must overlap neither.
func (p *Product[T]) Run(c, a, b []T) {
	if p.swapped {
		a, b = b, a
	}
	switch {
	case min(p.m, p.n, p.k) == 0:
		clear(c[:p.m*p.n])
	case p.threads == 1:
		p.multiply(0, c, a, b, p.m, p.n)
	default:
		// Slicing here makes a short operand panic in the caller's goroutine.
		p.operands.c, p.operands.a, p.operands.b = c[:p.m*p.n], a[:span(p.m, p.k, p.a.Row, p.a.Col)], b[:span(p.k, p.n, p.b.Row, p.b.Col)]
		p.pool.run(p, p.rowParts*p.colParts, p.threads)
		p.operands.c, p.operands.a, p.operands.b = nil, nil, nil
	}
}

func (p *Product[T]) task(worker, i int) {
	top, bottom := share(p.m, p.rowParts, i/p.colParts)
	line := lineLength[T]()
	left, right := share(ceilDiv(p.n, line), p.colParts, i%p.colParts)
	left, right = left*line, min(right*line, p.n)
	o := &p.operands
	p.multiply(worker, o.c[top*p.n+left:], o.a[top*p.a.Row:], o.b[left*p.b.Col:], bottom-top, right-left)
}

// multiply computes the first m rows and n columns of the product.
func (p *Product[T]) multiply(worker int, c, a, b []T, m, n int) {
	if p.byRows {
		p.routines.multiplyVector(c, a, b, m, p.k, p.a.Row)
		return
	}
	if p.outer != nil {
		p.outer(c, a, b, m, n, p.a.Row, 0)
		return
	}
	if p.strip > 0 {
		p.multiplyBlocks(scratch[T](p.pool, worker), c, a, b, m, n)
		return
	}
	t := p.routines
	for l := 0; l < p.k; l += p.depth {
		for i := 0; i < m; i += p.height {
			s := panel{m: min(p.height, m-i), k: min(p.depth, p.k-l), cRow: p.n, aRow: p.a.Row, aCol: p.a.Col, bRow: p.b.Row, add: l > 0}
			left := a[i*p.a.Row+l*p.a.Col:]
			for j := 0; j < n; j += s.n {
				s.n = t.nextPanel(n-j, t.widestPanel(p.m))
				right := b[l*p.b.Row+j*p.b.Col:]
				if p.packB {
					packed := scratch[T](p.pool, worker)
					s.bRow = t.padded(s.n)
					gather(packed, s.bRow, right, p.b, s.k, s.n)
					right = packed
					if p.b.Col == 1 && j+s.n < n {
						s.ahead = aheadColumns(b[l*p.b.Row+j+s.n:], p.b.Row, s.n)
					}
				}
				t.multiplyPanel(c[i*p.n+j:], left, right, &s)
			}
		}
	}
}

// multiplyVector sets c[i] to the inner product of x and the k elements from a[i*aRow].
func (t *table[T]) multiplyVector(c, a, x []T, m, k, aRow int) {
	if m >= matVecRows {
		t.matVec(operand(c, m), operand(a, span(m, k, aRow, 1)), operand(x, k), aRow)
		return
	}
	for i := range m {
		c[i] = Dot(x[:k], a[i*aRow:])
	}
}
