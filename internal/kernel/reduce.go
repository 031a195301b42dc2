package kernel

import "math"

// Sum adds up the middle axis of x, whose shape is (outer, n, inner).
func Sum[T Float](dst, x []T, outer, n, inner int) {
	for o := range outer {
		for i := range inner {
			var sum float64
			for j := range n {
				sum += float64(x[(o*n+j)*inner+i])
			}
			dst[o*inner+i] = T(sum)
		}
	}
}

// Max takes the maximum over the middle axis of x, whose shape is (outer, n, inner). NaN propagates.
func Max[T Float](dst, x []T, outer, n, inner int) {
	for o := range outer {
		for i := range inner {
			best := T(math.Inf(-1))
			for j := range n {
				best = max(best, x[(o*n+j)*inner+i])
			}
			dst[o*inner+i] = best
		}
	}
}

// Dot is the inner product of x and y[:len(x)].
func Dot[T Float](x, y []T) T {
	var sum float64
	for i, v := range y[:len(x)] {
		sum += float64(x[i]) * float64(v)
	}
	return T(sum)
}

// SumSquares is the squared norm of x, summed in float64 so that float32 input neither overflows nor underflows.
func SumSquares[T Float](x []T) float64 {
	var sum float64
	for _, v := range x {
		sum += float64(v) * float64(v)
	}
	return sum
}

// Finite reports whether x holds no NaN and no infinity.
func Finite[T Float](x []T) bool {
	for _, v := range x {
		if v*0 != 0 {
			return false
		}
	}
	return true
}
