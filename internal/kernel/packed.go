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

// A Packed is a matrix in the order in which a [PackedProduct] reads its right operand. Once it is filled, any number
// of products and goroutines may share it. Its layout depends on the processor, and is not for storing.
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

// NewPacked returns a k×n matrix of zeros. BFloat16 is for float32 only.
func NewPacked[T Float](k, n int, format Format) *Packed[T] {
	t := routines[T]()
	if format == BFloat16 && t.pair == nil {
		panic("kernel: only float32 packs to bfloat16")
	}
	p := &Packed[T]{routines: t, k: k, n: n, format: format, edges: t.panelEdges(n), depth: depthFor(max(k, 1))}
	if format == BFloat16 && t.pairPanels[0] != nil {
		p.depth = 2 * depthFor(max(p.storedRows(k), 1)) // a pair is one step of a panel
	}
	p.data = Allocate[T](p.start(k) + p.storedRows(k%p.depth)*t.padded(n))
	return p
}

// Shape is the number of rows and columns.
func (p *Packed[T]) Shape() (k, n int) { return p.k, p.n }

// Bytes is the memory that the elements take.
func (p *Packed[T]) Bytes() int { return len(p.data) * sizeOf[T]() }

// Set copies x to the block of rows×cols elements from (row, col) on. Calls must not run at the same time.
func (p *Packed[T]) Set(row, col, rows, cols int, x []T, s Strides) {
	p.visit(row, col, rows, cols, true, func(piece []T, stride, i, j, height, width int) {
		gather(piece, stride, x[i*s.Row+j*s.Col:], s, height, width)
	})
}

// Get copies the block of rows×cols elements from (row, col) on to dst, rounded as it is held.
func (p *Packed[T]) Get(dst []T, d Strides, row, col, rows, cols int) {
	p.visit(row, col, rows, cols, false, func(piece []T, stride, i, j, height, width int) {
		scatter(dst[i*d.Row+j*d.Col:], d, piece, stride, height, width)
	})
}

// visit gives f the pieces of a block as plain matrices, each with its place (i, j) in the block.
func (p *Packed[T]) visit(row, col, rows, cols int, writes bool, f func(piece []T, stride, i, j, height, width int)) {
	if min(row, col, rows, cols) < 0 || row+rows > p.k || col+cols > p.n {
		panic("kernel: block outside a packed matrix")
	}
	var wide [2 * pieceSize]T
	t := p.routines
	first, _ := slices.BinarySearch(p.edges, col+1)
	for panel, c := first-1, col; c < col+cols; panel, c = panel+1, p.edges[panel+1] {
		stride, width := t.padded(p.edges[panel+1]-p.edges[panel]), min(col+cols, p.edges[panel+1])-c
		var height int
		for r := row; r < row+rows; r += height {
			l := r - r%p.depth
			stored := p.storedRows(p.rows(l))
			half, top := (r-l)/stored, (r-l)%stored
			height = min(row+rows-r, l+p.rows(l)-r, stored-top, pieceSize/stride)
			data := p.panel(l, panel)[top*stride:][:height*stride]
			piece := data
			if p.format == BFloat16 {
				t.widenHalves(wide[:], data)
				piece = wide[half*len(data):]
			}
			f(operand(piece, len(data))[c-p.edges[panel]:], stride, r-row, c-col, height, width)
			if p.format == BFloat16 && writes {
				t.pairHalves(data, wide[:])
			}
		}
	}
}

// pieceSize is the most elements that visit takes at a time.
const pieceSize = 2048

// rows is the height of the block that starts at row l.
func (p *Packed[T]) rows(l int) int { return min(p.depth, p.k-l) }

func (p *Packed[T]) storedRows(rows int) int {
	if p.format == BFloat16 {
		return (rows + 1) / 2
	}
	return rows
}

// start is where the data of the block from row l begins.
func (p *Packed[T]) start(l int) int {
	return l / p.depth * p.storedRows(p.depth) * p.routines.padded(p.n)
}

// offset is where panel i of the block from row l begins, or with i past the last panel, the next block.
func (p *Packed[T]) offset(l, i int) int {
	return p.start(l) + p.storedRows(p.rows(l))*p.routines.padded(p.edges[i])
}

// panel is the data of panel i in the block from row l.
func (p *Packed[T]) panel(l, i int) []T { return p.data[p.offset(l, i):p.offset(l, i+1)] }
