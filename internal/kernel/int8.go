package kernel

import (
	"math"
	"unsafe"
)

// In Int8 a matrix is cut into tiles, padded with zeros, and a panel's tiles follow one another. Products round their
// left operand to 16 bits in the same blocks, and sum each block in integers. That takes no longer than 8 bits would
// with AVX2, and an outlier among the activations does not wipe out its neighbours.
//
// The routines here are for float32 alone, and every set gives the same bits.

const (
	// Int8Block is the number of rows that share a scale, in each column.
	Int8Block   = 64
	int8Columns = 16
	// quad is the number of rows whose values stand together, which is what dot-product instructions take.
	quad = 4

	// The largest magnitudes. The left operand's splits into two signed bytes.
	int8Limit, int16Limit = 127, 127 << 8
	// leastPeak stands in for the largest magnitude of a block of smaller numbers, to keep its scale normal.
	leastPeak = 0x1p-100
)

// An int8Tile has element (l, j) at values[l/quad][j][l%quad], times scales[j].
type int8Tile struct {
	scales [int8Columns]float32
	values [Int8Block / quad][int8Columns][quad]int8
}

// An int16Block is a block of a row of the left operand. Each set has its own order for the bytes of values.
type int16Block struct {
	values [Int8Block]int16
	scale  float32
	_      [3]float32 // keeps vectors aligned
}

// view has as many elements of another type as fit in x.
func view[To, From any](x []From) []To {
	var to To
	var from From
	n := uintptr(len(x)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	if n == 0 {
		return nil // even a pointer to the first would reach outside x
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&x[0])), n)
}

// roomFor is the number of elements that n values of type E take up.
func roomFor[E any, T Float](n int) int {
	var e E
	return n * int(unsafe.Sizeof(e)) / sizeOf[T]()
}

// tiles returns those of a panel in Int8.
func (p *Packed[T]) tiles(panel int) []int8Tile {
	blocks := ceilDiv(p.k, Int8Block)
	return view[int8Tile](p.data)[panel*blocks:][:blocks]
}

func (p *Packed[T]) setInt8(row, col, rows, cols int, x []T, s Strides) {
	if rows > 0 && (row%Int8Block != 0 || rows%Int8Block != 0 && row+rows != p.k) {
		panic("kernel: part of a block of int8")
	}
	var block [Int8Block]T
	for j := col; j < col+cols; j++ {
		tiles := p.tiles(j / int8Columns)
		for l := 0; l < rows; l += Int8Block {
			n := min(Int8Block, rows-l)
			copyMatrix(block[:], Strides{0, 1}, x[l*s.Row+(j-col)*s.Col:], Strides{0, s.Row}, 1, n)
			clear(block[n:])
			tiles[(row+l)/Int8Block].set(j%int8Columns, (*[Int8Block]float32)(view[float32](block[:])))
		}
	}
}

func (t *int8Tile) set(column int, x *[Int8Block]float32) {
	peak := peakOf(x)
	t.scales[column] = peak / int8Limit
	inverse := int8Limit / peak
	for q := range t.values {
		v := (*[quad]float32)(x[q*quad:])
		t.values[q][column] = [quad]int8{int8(nearest(v[0], inverse)), int8(nearest(v[1], inverse)), int8(nearest(v[2], inverse)), int8(nearest(v[3], inverse))}
	}
}

// peakOf is the largest magnitude, or NaN if there is one.
func peakOf(x *[Int8Block]float32) float32 {
	peak := math.Float32bits(leastPeak)
	for _, v := range x {
		peak = max(peak, math.Float32bits(v)&^(1<<31))
	}
	return math.Float32frombits(peak)
}

// nearest rounds a small product to an integer, ties to even. The conversion keeps the compiler from fusing the two steps.
func nearest(x, y float32) int16 { return int16(math.Float32bits(float32(x*y) + 0x1.8p23)) }

func (p *Packed[T]) getInt8(dst []T, d Strides, row, col, rows, cols int) {
	var wide [Int8Block * int8Columns]T
	var height, width int
	for c := col; c < col+cols; c += width {
		tiles, left := p.tiles(c/int8Columns), c%int8Columns
		width = min(col+cols-c, int8Columns-left)
		for r := row; r < row+rows; r += height {
			tile, top := &tiles[r/Int8Block], r%Int8Block
			height = min(row+rows-r, Int8Block-top)
			values := tile.values[top/quad : ceilDiv(top+height, quad)]
			p.routines.widenInt8(operand(wide[:], len(values)*quad*int8Columns), view[T](values), view[T](tile.scales[:]))
			scatter(dst[(r-row)*d.Row+(c-col)*d.Col:], d, wide[top%quad*int8Columns+left:], int8Columns, height, width)
		}
	}
}

// GetInt8 copies cols columns of a matrix in Int8, from col on, as they are held. Each has a scale for each of its
// blocks, and Int8Block values for each scale, of which those past the last row are zero.
func (p *Packed[T]) GetInt8(values []int8, scales []float32, col, cols int) {
	p.checkBlock(0, col, p.k, cols)
	for j := col; j < col+cols; j++ {
		tiles := p.tiles(j / int8Columns)
		for b := range tiles {
			scales[0], scales = tiles[b].scales[j%int8Columns], scales[1:]
			for q := range tiles[b].values {
				*(*[quad]int8)(values), values = tiles[b].values[q][j%int8Columns], values[quad:]
			}
		}
	}
}

func widenInt8Go(dst, x, scales []float32) {
	for q, values := range view[[int8Columns][quad]int8](x) {
		for j, column := range values {
			for l, v := range column {
				dst[(q*quad+l)*int8Columns+j] = float32(v) * scales[j]
			}
		}
	}
}

func quantizeGo(dst, x []float32) {
	blocks := view[int16Block](dst)
	for b := range blocks {
		values := (*[Int8Block]float32)(x[b*Int8Block:])
		peak := peakOf(values)
		blocks[b].scale = peak / int16Limit
		inverse := int16Limit / peak
		for l, v := range values {
			blocks[b].values[l] = nearest(v, inverse)
		}
	}
}

func int8PanelGo(c, a, b []float32, m, blocks, cRow int) {
	left, right := view[int16Block](a), view[int8Tile](b)
	for i := range m {
		var sums [int8Columns]float32
		for l := range blocks {
			x, tile := &left[i*blocks+l], &right[l]
			for j := range sums {
				var sum int32
				for q := range tile.values {
					u, v := (*[quad]int16)(x.values[q*quad:]), &tile.values[q][j]
					sum += int32(u[0])*int32(v[0]) + int32(u[1])*int32(v[1]) + int32(u[2])*int32(v[2]) + int32(u[3])*int32(v[3])
				}
				sums[j] += float32(float32(sum) * tile.scales[j] * x.scale)
			}
		}
		copy(c[i*cRow:], sums[:])
	}
}
