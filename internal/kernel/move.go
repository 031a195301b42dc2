package kernel

// Transpose sets dst[c*rows+r] = x[r*xRow+c]. The slices must not overlap.
func Transpose[T Float](dst, x []T, rows, cols, xRow int) {
	// Blocks keep the lines of both matrices in the cache until they are used up.
	const block = 64
	for c := 0; c < cols; c += block {
		for r := 0; r < rows; r += block {
			gather(dst[c*rows+r:], rows, x[r*xRow+c:], Strides{1, xRow}, min(block, cols-c), min(block, rows-r))
		}
	}
}

// gather copies a matrix of any layout to contiguous rows that start dstRow apart.
func gather[T Float](dst []T, dstRow int, x []T, s Strides, rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	to, from := operand(dst, span(rows, cols, dstRow, 1)), operand(x, span(rows, cols, s.Row, s.Col))
	switch t := routines[T](); {
	case s.Col == 1:
		t.copyRows(to, from, rows, cols, dstRow, s.Row)
	case s.Row == 1 && cols >= t.block && 2*rows >= t.block:
		t.transpose(to, from, cols, rows, dstRow, s.Col)
	default:
		copyMatrix(dst, Strides{dstRow, 1}, x, s, rows, cols)
	}
}

// copyMatrix copies between any two layouts.
func copyMatrix[T Float](dst []T, d Strides, x []T, s Strides, rows, cols int) {
	for r := range rows {
		to, from := dst[r*d.Row:], x[r*s.Row:]
		for c := range cols {
			to[c*d.Col] = from[c*s.Col]
		}
	}
}

// scatter is the reverse of gather.
func scatter[T Float](dst []T, d Strides, x []T, xRow, rows, cols int) {
	switch {
	case d.Col == 1:
		gather(dst, d.Row, x, Strides{xRow, 1}, rows, cols)
	case d.Row == 1:
		gather(dst, d.Col, x, Strides{1, xRow}, cols, rows)
	default:
		copyMatrix(dst, d, x, Strides{xRow, 1}, rows, cols)
	}
}

func copyRowsGo[T Float](dst, x []T, rows, cols, dstRow, xRow int) {
	for r := range rows {
		copy(dst[r*dstRow:][:cols], x[r*xRow:])
	}
}

func transposeGo[T Float](dst, x []T, rows, cols, dstRow, xRow int) {
	copyMatrix(dst, Strides{dstRow, 1}, x, Strides{1, xRow}, cols, rows)
}
