package kernel

// Allocate returns n zeros that start a cache line, for long and heavy use.
func Allocate[T Float](n int) []T {
	x := aligned[T](n)
	preferHugePages(x)
	return x
}

// CopyMatrix copies between any two layouts. The slices must not overlap, and no stride may be negative.
func CopyMatrix[T Float](dst []T, d Strides, x []T, s Strides, rows, cols int) {
	// Blocks keep the lines of both matrices in the cache until they are used up.
	const block = 64
	switch {
	case d.Col != 1:
		copyMatrix(dst, d, x, s, rows, cols)
	case s.Col == 0:
		for r := range rows {
			Fill(dst[r*d.Row:][:cols], x[r*s.Row])
		}
	case s.Col == 1:
		gather(dst, d.Row, x, s, rows, cols)
	default:
		for r := 0; r < rows; r += block {
			for c := 0; c < cols; c += block {
				gather(dst[r*d.Row+c:], d.Row, x[r*s.Row+c*s.Col:], s, min(block, rows-r), min(block, cols-c))
			}
		}
	}
}
