package kernel

import "slices"

// A Format is the way in which a [Packed] holds its elements.
type Format uint8

const (
	// Exact keeps every bit.
	Exact Format = iota
	// BFloat16 rounds float32 to 8 significant bits, ties to even, and takes half the memory.
	BFloat16
)

// A Packed is a copy of a matrix in the order in which a [PackedProduct] reads its right operand. It never changes,
// so any number of products and goroutines may share it. Its layout depends on the processor, and is not for storing.
//
// The rows come in blocks, each block in panels of columns, and each panel row by row, padded to whole vectors.
// In BFloat16 the two halves of a block's rows share their elements.
type Packed[T Float] struct {
	routines *table[T]
	k, n     int
	format   Format
	depth    int   // rows of a block
	edges    []int // the first column of each panel, and n
	data     []T
}

// Pack copies the k×n matrix b. BFloat16 is for float32 only.
func Pack[T Float](b []T, k, n int, s Strides, format Format) *Packed[T] {
	t := routines[T]()
	if format == BFloat16 && t.pair == nil {
		panic("kernel: only float32 packs to bfloat16")
	}
	p := &Packed[T]{routines: t, k: k, n: n, format: format, edges: []int{0}}
	if k == 0 || n == 0 {
		return p
	}
	p.depth = depthFor(k)
	for j := 0; j < n; {
		j += t.nextPanel(n-j, t.widestPanel(2))
		p.edges = append(p.edges, j)
	}
	p.data = aligned[T](p.start(k/p.depth*p.depth) + p.storedRows(k%p.depth)*p.padded(n))
	buffer := make([]T, p.panelSize())
	for l := 0; l < k; l += p.depth {
		for i, j := range p.edges[:p.panels()] {
			stored, cols := p.panel(l, i), p.edges[i+1]-j
			clear(buffer)
			gather(buffer, p.padded(cols), b[l*s.Row+j*s.Col:], s, p.rows(l), cols)
			if format == BFloat16 {
				t.pairHalves(stored, buffer)
			} else {
				copy(stored, buffer)
			}
		}
	}
	return p
}

// Shape is the number of rows and columns.
func (p *Packed[T]) Shape() (k, n int) { return p.k, p.n }

// Bytes is the memory that the elements take.
func (p *Packed[T]) Bytes() int { return len(p.data) * sizeOf[T]() }

// Unpack writes the matrix to dst with the given layout, rounded as it is held.
func (p *Packed[T]) Unpack(dst []T, s Strides) {
	for j := range p.n {
		p.column(dst[min(j*s.Col, len(dst)):], s.Row, j)
	}
}

// Column writes column j to dst. It serves an embedding whose table is also the packed output layer.
func (p *Packed[T]) Column(dst []T, j int) { p.column(dst, 1, j) }

func (p *Packed[T]) column(dst []T, step, j int) {
	i, _ := slices.BinarySearch(p.edges, j+1)
	for l := 0; l < p.k; l += p.depth {
		var stored, wide [blockDepth]T
		rows, elements := p.storedRows(p.rows(l)), stored[:]
		gather(stored[:], 1, p.panel(l, i-1)[j-p.edges[i-1]:], Strides{p.padded(p.edges[i] - p.edges[i-1]), 0}, rows, 1)
		if p.format == BFloat16 {
			p.routines.widenHalves(wide[:], stored[:rows])
			elements = wide[:]
		}
		copyMatrix(dst[l*step:], Strides{step, 0}, elements, Strides{1, 0}, p.rows(l), 1)
	}
}

func (p *Packed[T]) panels() int { return len(p.edges) - 1 }

// panelSize is the room for any panel once it is widened.
func (p *Packed[T]) panelSize() int { return (p.depth + 1) * p.routines.widestPanel(2) }

// rows is the height of the block that starts at row l.
func (p *Packed[T]) rows(l int) int { return min(p.depth, p.k-l) }

func (p *Packed[T]) storedRows(rows int) int {
	if p.format == BFloat16 {
		return (rows + 1) / 2
	}
	return rows
}

func (p *Packed[T]) padded(cols int) int { return p.routines.vectors(cols) * p.routines.panelLanes }

// start is where the data of the block from row l begins.
func (p *Packed[T]) start(l int) int { return l / p.depth * p.storedRows(p.depth) * p.padded(p.n) }

// panel is the data of panel i in the block from row l.
func (p *Packed[T]) panel(l, i int) []T {
	rows := p.storedRows(p.rows(l))
	return p.data[p.start(l)+rows*p.edges[i]:][:rows*p.padded(p.edges[i+1]-p.edges[i])]
}
