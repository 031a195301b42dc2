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

// A stack places element (i, j) of matrix p at p*matrix + i*row + j.
type stack struct{ matrix, row int }

// copyStack copies count matrices, none of them empty.
func (t *table[T]) copyStack(dst []T, d stack, x []T, s stack, count, rows, cols int) {
	if d.matrix == rows*d.row && s.matrix == rows*s.row { // they join up into a tall one
		count, rows = 1, count*rows
	}
	to, from := span(rows, cols, d.row, 1), span(rows, cols, s.row, 1)
	for p := range count {
		t.copyRows(operand(dst[p*d.matrix:], to), operand(x[p*s.matrix:], from), rows, cols, d.row, s.row)
	}
}

// copyMatrix copies between any two layouts.
func copyMatrix[T Float](dst []T, d Strides, x []T, s Strides, rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	to, from := &operand(dst, span(rows, cols, d.Row, d.Col))[0], &operand(x, span(rows, cols, s.Row, s.Col))[0]
	for r := range rows {
		copyStrided(at(to, r*d.Row), at(from, r*s.Row), d.Col, s.Col, cols)
	}
}

func copyStrided[T Float](dst, x *T, dstStep, xStep, n int) {
	i, j := 0, 0
	for ; n >= 2; n, i, j = n-2, i+2*dstStep, j+2*xStep {
		*at(dst, i), *at(dst, i+dstStep) = *at(x, j), *at(x, j+xStep)
	}
	if n > 0 {
		*at(dst, i) = *at(x, j)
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
