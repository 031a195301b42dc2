package kernel

const hugePage = 2 << 20

// Allocate returns n zeros that start a cache line, for long and heavy use.
func Allocate[T Float](n int) []T {
	x := aligned[T](n)
	start := addressOf(x)
	preferHugePages((start+hugePage-1)&^(hugePage-1), (start+uintptr(n*sizeOf[T]()))&^(hugePage-1))
	return x
}

// allocateAmongOthers is Allocate for one of many that are made in a row, as a model's matrices are. Few of them hold
// a whole huge page, so they share those at their ends.
func allocateAmongOthers[T Float](n int) []T {
	x := aligned[T](n)
	if start, size := addressOf(x), uintptr(n*sizeOf[T]()); size >= hugePage/8 {
		preferHugePages(start&^(hugePage-1), (start+size+hugePage-1)&^(hugePage-1))
	}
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
