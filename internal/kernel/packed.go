package kernel

import "slices"

// A Format is the way in which a [Packed] holds its elements.
type Format uint8

const (
	// Exact keeps every bit.
	Exact Format = iota
	// BFloat16 rounds float32 to 8 significant bits, ties to even, and takes half the memory.
	BFloat16
	// Int8 rounds float32 to integers from −127 to 127, times a scale for each [Int8Block] rows of a column.
	Int8
)

// A Packed is a matrix in the order in which a [PackedProduct] reads its right operand. Once it is filled, any number
// of products and goroutines may share it. Its layout depends on the processor, and is not for storing.
//
// The rows come in blocks, each block in panels of columns, and each panel row by row, padded to whole vectors.
// In BFloat16 the two halves of a block's rows share their elements. Int8 has a layout of its own, in int8.go.
type Packed[T Float] struct {
	routines *table[T]
	k, n     int
	format   Format
	depth    int   // rows of a block
	edges    []int // the first column of each panel, and n
	data     []T
}

// NewPacked returns a k×n matrix of zeros. Only float32 has other formats than Exact.
func NewPacked[T Float](k, n int, format Format) *Packed[T] {
	t := routines[T]()
	if format != Exact && sizeOf[T]() != 4 {
		panic("kernel: only float32 packs to fewer bits")
	}
	p := &Packed[T]{routines: t, k: k, n: n, format: format}
	if format == Int8 {
		for j := range ceilDiv(n, int8Columns) + 1 {
			p.edges = append(p.edges, min(j*int8Columns, n))
		}
		p.data = allocateAmongOthers[T](roomFor[int8Tile, T](ceilDiv(k, Int8Block) * ceilDiv(n, int8Columns)))
		return p
	}
	p.edges, p.depth = t.panelEdges(n), depthFor(max(k, 1))
	if format == BFloat16 && t.pairPanels[0] != nil {
		p.depth = 2 * depthFor(max(p.storedRows(k), 1)) // a pair is one step of a panel
	}
	p.data = allocateAmongOthers[T](p.start(k) + p.storedRows(k%p.depth)*t.padded(n))
	return p
}

// Shape is the number of rows and columns.
func (p *Packed[T]) Shape() (k, n int) { return p.k, p.n }

// Format is the way in which the elements are held.
func (p *Packed[T]) Format() Format { return p.format }

// Bytes is the memory that the elements take.
func (p *Packed[T]) Bytes() int { return len(p.data) * sizeOf[T]() }

// Set copies x to the block of rows×cols elements from (row, col) on. Calls must not run at the same time.
// In Int8 the elements must be finite, and the rows must not start or end within an [Int8Block].
func (p *Packed[T]) Set(row, col, rows, cols int, x []T, s Strides) {
	if p.checkBlock(row, col, rows, cols); p.format == Int8 {
		p.setInt8(row, col, rows, cols, x, s)
		return
	}
	p.visit(row, col, rows, cols, true, func(piece []T, stride, i, j, height, width int) {
		gather(piece, stride, x[i*s.Row+j*s.Col:], s, height, width)
	})
}

// Get copies the block of rows×cols elements from (row, col) on to dst, rounded as it is held.
func (p *Packed[T]) Get(dst []T, d Strides, row, col, rows, cols int) {
	if p.checkBlock(row, col, rows, cols); p.format == Int8 {
		p.getInt8(dst, d, row, col, rows, cols)
		return
	}
	p.visit(row, col, rows, cols, false, func(piece []T, stride, i, j, height, width int) {
		scatter(dst[i*d.Row+j*d.Col:], d, piece, stride, height, width)
	})
}

func (p *Packed[T]) checkBlock(row, col, rows, cols int) {
	if min(row, col, rows, cols) < 0 || row+rows > p.k || col+cols > p.n {
		panic("kernel: block outside a packed matrix")
	}
}

// visit gives f the pieces of a block as plain matrices, each with its place (i, j) in the block.
func (p *Packed[T]) visit(row, col, rows, cols int, writes bool, f func(piece []T, stride, i, j, height, width int)) {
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
