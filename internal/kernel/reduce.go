package kernel

import "math"

// The variants of foldRowsAVX2. foldColumnsAVX2 has the first two.
const (
	sumFold = iota
	maxFold
	dotFold
	squaresFold
	finiteFold
)

// longSum is the length above which sums are taken in halves, so that their error grows with the logarithm.
const longSum = 1 << 13

// Sum adds up the middle axis of x, whose shape is (outer, n, inner).
func Sum[T Float](dst, x []T, outer, n, inner int) {
	switch {
	case !vector || outer*n*inner == 0:
		sumGo(dst, x, outer, n, inner)
	case n > longSum:
		for o := range outer {
			for i := 0; i < inner; i += len(partial[T]{}) {
				sum := sumLong(x[o*n*inner+i:], n, min(inner-i, len(partial[T]{})), inner)
				copy(dst[o*inner+i:(o+1)*inner], sum[:])
			}
		}
	default:
		fold(sumFold, dst, x, outer, n, inner)
	}
}

// A partial holds the sums of a few neighbouring columns.
type partial[T Float] [32]T

// sumLong adds up n rows of cols elements that start stride apart.
func sumLong[T Float](x []T, n, cols, stride int) (sum partial[T]) {
	switch {
	case n > longSum || n > longSum/16 && stride > 1:
		sum = sumLong(x, n/2, cols, stride)
		rest := sumLong(x[n/2*stride:], n-n/2, cols, stride)
		AddScaled(sum[:], sum[:], 1, rest[:])
	case cols == stride:
		fold(sumFold, sum[:], x, 1, n, cols)
	default:
		one := [1]T{1}
		multiplyPanel(sum[:], one[:], x, &panel{m: 1, n: cols, k: n, bRow: stride})
	}
	return sum
}

// Max takes the maximum over the middle axis of x, whose shape is (outer, n, inner). NaN propagates.
func Max[T Float](dst, x []T, outer, n, inner int) {
	if vector && outer*n*inner > 0 {
		fold(maxFold, dst, x, outer, n, inner)
	} else {
		maxGo(dst, x, outer, n, inner)
	}
}

func fold[T Float](v int, dst, x []T, outer, n, inner int) {
	to, from := first(dst, outer*inner), first(x, outer*n*inner)
	if inner == 1 {
		foldRowsAVX2(variant[T](v), to, from, nil, outer, n)
	} else {
		foldColumnsAVX2(variant[T](v), to, from, outer, n, inner)
	}
}

func sumGo[T Float](dst, x []T, outer, n, inner int) {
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

func maxGo[T Float](dst, x []T, outer, n, inner int) {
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
func Dot[T Float](x, y []T) (dot T) {
	n := len(x)
	switch {
	case !vector || n == 0:
		var sum float64
		for i, v := range y[:n] {
			sum += float64(x[i]) * float64(v)
		}
		return T(sum)
	case n > longSum:
		return Dot(x[:n/2], y) + Dot(x[n/2:], y[n/2:])
	}
	foldRowsAVX2(variant[T](dotFold), address(&dot), first(x, n), first(y, n), 1, n)
	return dot
}

// SumSquares is the squared norm of x, summed in float64 so that float32 input neither overflows nor underflows.
func SumSquares[T Float](x []T) (sum float64) {
	if n := len(x); vector && n > 0 {
		foldRowsAVX2(variant[T](squaresFold), address(&sum), first(x, n), nil, 1, n)
		return sum
	}
	for _, v := range x {
		sum += float64(v) * float64(v)
	}
	return sum
}

// Finite reports whether x holds no NaN and no infinity.
func Finite[T Float](x []T) bool {
	var zero T
	if n := len(x); vector && n > 0 {
		foldRowsAVX2(variant[T](finiteFold), address(&zero), first(x, n), nil, 1, n)
		return zero == 0
	}
	for _, v := range x {
		if v*0 != 0 {
			return false
		}
	}
	return true
}
