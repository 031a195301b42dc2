package kernel

import "math"

// Sum adds up the middle axis of x, whose shape is (outer, n, inner).
func Sum[T Float](dst, x []T, outer, n, inner int) {
	switch t := routines[T](); {
	case outer*n*inner == 0:
		sumGo(dst, x, outer, n, inner)
	case n > t.longSum:
		for o := range outer {
			for i := 0; i < inner; i += len(partial[T]{}) {
				sum := sumLong(x[o*n*inner+i:], n, min(inner-i, len(partial[T]{})), inner)
				copy(dst[o*inner+i:(o+1)*inner], sum[:])
			}
		}
	default:
		fold(t.sumRows, t.sumColumns, dst, x, outer, n, inner)
	}
}

// A partial holds the sums of a few neighbouring columns.
type partial[T Float] [32]T

// sumLong adds up n rows of cols elements that start stride apart.
func sumLong[T Float](x []T, n, cols, stride int) (sum partial[T]) {
	switch t := routines[T](); {
	case n > t.longSum || n > t.longSum/16 && stride > 1:
		sum = sumLong(x, n/2, cols, stride)
		rest := sumLong(x[n/2*stride:], n-n/2, cols, stride)
		AddScaled(sum[:], sum[:], 1, rest[:])
	case cols == stride:
		fold(t.sumRows, t.sumColumns, sum[:], x, 1, n, cols)
	default:
		one := [1]T{1}
		for j, width := 0, rowVectors*t.panelLanes; j < cols; j += width {
			t.multiplyPanel(sum[j:], one[:], x[j:], &panel{m: 1, n: min(width, cols-j), k: n, bRow: stride})
		}
	}
	return sum
}

// Max takes the maximum over the middle axis of x, whose shape is (outer, n, inner). NaN propagates.
func Max[T Float](dst, x []T, outer, n, inner int) {
	if t := routines[T](); outer*n*inner > 0 {
		fold(t.maxRows, t.maxColumns, dst, x, outer, n, inner)
	} else {
		maxGo(dst, x, outer, n, inner)
	}
}

func fold[T Float](rows func(dst, x []T, n int), columns func(dst, x []T, outer, n, inner int), dst, x []T, outer, n, inner int) {
	if to, from := operand(dst, outer*inner), operand(x, outer*n*inner); inner == 1 {
		rows(to, from, n)
	} else {
		columns(to, from, outer, n, inner)
	}
}

// Dot is the inner product of x and y[:len(x)].
func Dot[T Float](x, y []T) T {
	t, n := routines[T](), len(x)
	switch {
	case n == 0:
		return 0
	case n > t.longSum:
		return Dot(x[:n/2], y) + Dot(x[n/2:], y[n/2:])
	}
	return t.dot(operand(x, n), operand(y, n))
}

// SumSquares is the squared norm of x, summed in float64 so that float32 input neither overflows nor underflows.
func SumSquares[T Float](x []T) float64 {
	if len(x) == 0 {
		return 0
	}
	return routines[T]().sumSquares(operand(x, len(x)))
}

// Finite reports whether x holds no NaN and no infinity.
func Finite[T Float](x []T) bool {
	return len(x) == 0 || routines[T]().zeroIfFinite(operand(x, len(x))) == 0
}

func sumRowsGo[T Float](dst, x []T, n int) { sumGo(dst, x, len(dst), n, 1) }

func maxRowsGo[T Float](dst, x []T, n int) { maxGo(dst, x, len(dst), n, 1) }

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

func dotGo[T Float](x, y []T) T {
	var sum float64
	for i, v := range y[:len(x)] {
		sum += float64(x[i]) * float64(v)
	}
	return T(sum)
}

func sumSquaresGo[T Float](x []T) float64 {
	var s0, s1, s2, s3 float64
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d := float64(x[0]), float64(x[1]), float64(x[2]), float64(x[3])
		s0, s1, s2, s3 = s0+a*a, s1+b*b, s2+c*c, s3+d*d
	}
	for _, v := range x {
		s0 += float64(v) * float64(v)
	}
	return s0 + s1 + (s2 + s3)
}

func zeroIfFiniteGo[T Float](x []T) T {
	for _, v := range x {
		if v*0 != 0 {
			return 1
		}
	}
	return 0
}
