package kernel

// A large product packs a block of b, which stays in the second-level cache. It meets one strip of a's rows at a time,
// which stays in the first, and so the result is written along its rows.

const (
	// blockedRows is the least height of a product that goes by strips. A lower one spends its time fetching b, which
	// is best overlapped with the panel before.
	blockedRows      = 64
	packedBlockBytes = 384 << 10
	stripBytes       = 8 << 10
)

// stripFor is the number of rows in a strip of the given depth.
func (t *table[T]) stripFor(depth int) int {
	return t.panelRows * max(1, stripBytes/(t.panelRows*depth*sizeOf[T]()))
}

// widthFor splits n columns into even blocks of whole panels.
func (t *table[T]) widthFor(n, depth int) int {
	return roundUp(ceilDiv(n, ceilDiv(n*depth*sizeOf[T](), packedBlockBytes)), t.widestPanel(2))
}

// multiplyBlocks is multiply for a product that goes by strips.
func (p *Product[T]) multiplyBlocks(room, c, a, b []T, m, n int) {
	t := p.routines
	block, copied := room[p.strip*p.depth:], room[:p.strip*p.depth]
	for j, width := 0, min(p.width, t.widthFor(n, p.depth)); j < n; j += width {
		for l, cols := 0, min(width, n-j); l < p.k; l += p.depth {
			s := panel{k: min(p.depth, p.k-l), cRow: p.n, aRow: p.a.Row, aCol: p.a.Col, add: l > 0}
			t.packBlock(block, b[l*p.b.Row+j*p.b.Col:], p.b, s.k, cols)
			for i := 0; i < m; i += p.strip {
				s.m, s.ahead = min(p.strip, m-i), ahead{}
				left := a[i*p.a.Row+l*p.a.Col:]
				if next := min(p.strip, m-i-s.m); next > 0 {
					s.ahead = aheadRows(left[s.m*p.a.Row:], p.a, next)
				}
				if p.a.Col > 1 { // its columns would crowd a few sets of the cache
					gather(copied, p.strip, left, p.a.transposed(), s.k, s.m)
					left, s.aRow, s.aCol = copied, 1, p.strip
				}
				for x := 0; x < cols; x += s.n {
					s.n = t.nextPanel(cols-x, t.widestPanel(2))
					s.bRow = t.padded(s.n)
					t.multiplyPanel(c[i*p.n+j+x:], left, block[x*s.k:], &s)
				}
			}
		}
	}
}

// packBlock copies the k×n matrix b to dst, panel after panel.
func (t *table[T]) packBlock(dst, b []T, s Strides, k, n int) {
	rows := k
	if s.Col == 1 {
		rows = 16 // few enough at a time for the prefetcher to follow
	}
	for l := 0; l < k; l += rows {
		for j := 0; j < n; {
			width := t.nextPanel(n-j, t.widestPanel(2))
			gather(dst[j*k+l*t.padded(width):], t.padded(width), b[l*s.Row+j*s.Col:], s, min(rows, k-l), width)
			j += width
		}
	}
}
