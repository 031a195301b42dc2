package kernel

// planInt8 chooses the height of a block of a, which is rounded along all of k and stays in the second-level cache.
// It returns the room that a thread needs.
func (p *PackedProduct[T]) planInt8() int {
	const leftBytes = 192 << 10
	row := roomFor[int16Block, T](ceilDiv(p.k, Int8Block))
	p.height = roundUp(ceilDiv(p.m, ceilDiv(p.m*row*sizeOf[T](), leftBytes)), 12) // whole tiles in every set
	return p.height * (int8Columns + row)
}

// multiplyInt8 computes the rows from top to bottom, in the panels from first to end.
func (p *PackedProduct[T]) multiplyInt8(room []T, top, bottom, first, end int) {
	t, blocks := p.b.routines, ceilDiv(p.k, Int8Block)
	row := roomFor[int16Block, T](blocks)
	narrow, left := room[:p.height*int8Columns], room[p.height*int8Columns:]
	for i := top; i < bottom; i += p.height {
		m := min(p.height, bottom-i)
		for r := range m {
			t.quantizeRow(left[r*row:], p.operands.a[(i+r)*p.a.Row:], p.k, p.a.Col)
		}
		for j := first; j < end; j++ {
			c, width := p.operands.c[i*p.n+p.edges[j]:], p.edges[j+1]-p.edges[j]
			out, stride := c, p.n
			if width < int8Columns {
				out, stride = narrow, int8Columns
			}
			t.int8Panel(operand(out, span(m, int8Columns, stride, 1)), operand(left, m*row), view[T](p.b.tiles(j)), m, blocks, stride)
			if width < int8Columns {
				gather(c, p.n, narrow, Strides{int8Columns, 1}, m, width)
			}
		}
	}
}

// quantizeRow writes the int16Blocks of k elements that lie step apart.
func (t *table[T]) quantizeRow(dst, x []T, k, step int) {
	var done int
	if step == 1 && k >= Int8Block {
		done = k / Int8Block
		t.quantize(operand(dst, roomFor[int16Block, T](done)), operand(x, done*Int8Block))
	}
	for ; done*Int8Block < k; done++ {
		var block [Int8Block]T
		copyMatrix(block[:], Strides{0, 1}, x[done*Int8Block*step:], Strides{0, step}, 1, min(Int8Block, k-done*Int8Block))
		t.quantize(operand(dst[roomFor[int16Block, T](done):], roomFor[int16Block, T](1)), operand(block[:], Int8Block))
	}
}
