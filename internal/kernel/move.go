package kernel

// Fill sets every element of dst to v.
func Fill[T Float](dst []T, v T) {
	for i := range dst {
		dst[i] = v
	}
}

// Transpose sets dst[c*rows+r] = x[r*xRow+c]. The slices must not overlap.
func Transpose[T Float](dst, x []T, rows, cols, xRow int) {
	for r := range rows {
		for c := range cols {
			dst[c*rows+r] = x[r*xRow+c]
		}
	}
}
