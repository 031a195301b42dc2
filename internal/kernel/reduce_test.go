package kernel

import (
	"math"
	"slices"
	"testing"
)

func TestReduce(t *testing.T) { everySet(t, testReduce[float32], testReduce[float64]) }

func testReduce[T Float](t *testing.T) {
	r := newRand()
	shapes := [][3]int{{2, 9001, 1}, {2, 8200, 3}, {1, 8300, 37}, {2, 5, 150}, {0, 3, 3}}
	for n := range 71 {
		shapes = append(shapes, [3]int{3, n, 1}, [3]int{2, 3, n}, [3]int{1, n, 11})
	}
	for _, s := range shapes {
		outer, n, inner := s[0], s[1], s[2]
		x, want := normals[T](r, outer*n*inner), make([]T, outer*inner)
		for range 2 {
			sumGo(want, x, outer, n, inner)
			check(t, r, func(dst []T) { Sum(dst, x, outer, n, inner) }, want, float64(n), "Sum", s)
			for i := range x {
				x[i] -= 1 + x[i]*x[i] // below the zeros of a masked load
			}
			maxGo(want, x, outer, n, inner)
			check(t, r, func(dst []T) { Max(dst, x, outer, n, inner) }, want, 0, "Max", s)
			if len(x) > 0 {
				x[r.IntN(len(x))] = T(math.NaN())
			}
		}
	}
	x := []T{1, 2, 3, 4, 8, 7, 6, 5}
	check(t, r, func(dst []T) { Sum(dst, x, 2, 2, 2) }, []T{4, 6, 14, 12}, 0)
	check(t, r, func(dst []T) { Max(dst, x, 2, 2, 2) }, []T{3, 4, 8, 7}, 0)
}

func TestLongSumsStayAccurate(t *testing.T) { inEverySet(t, testLongSumsStayAccurate) }

func testLongSumsStayAccurate(t *testing.T) {
	const n = 1 << 20
	x, ones := slices.Repeat([]float32{0.1}, n), slices.Repeat([]float32{1}, n)
	check(t, newRand(), func(dst []float32) { Sum(dst, x, 1, n, 1) }, []float32{0.1 * n}, 64)
	check(t, newRand(), func(dst []float32) { Sum(dst, x, 1, n/2, 2) }, []float32{0.05 * n, 0.05 * n}, 64)
	agree(t, []float32{Dot(x, ones)}, []float32{0.1 * n}, 64)
}

func TestScalarResults(t *testing.T) {
	everySet(t, testScalarResults[float32], testScalarResults[float64])
}

func testScalarResults[T Float](t *testing.T) {
	r := newRand()
	for n := range 71 {
		x, y := normals[T](r, n), normals[T](r, n)
		var dot, squares float64
		for i := range x {
			dot, squares = dot+float64(x[i])*float64(y[i]), squares+float64(x[i])*float64(x[i])
		}
		agree(t, []T{Dot(x, y)}, []T{T(dot)}, 16, "Dot", n)
		agree(t, []float64{SumSquares(x)}, []float64{squares}, 16, "SumSquares", n)
		if !Finite(x) {
			t.Fatalf("%d finite values are not Finite", n)
		}
		for i := range x {
			bad := slices.Clone(x)
			if bad[i] = T([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i%3]); Finite(bad) {
				t.Fatalf("Finite misses %v at %d of %d", bad[i], i, n)
			}
		}
	}
}

func TestSumSquaresRange(t *testing.T) { inEverySet(t, testSumSquaresRange) }

func testSumSquaresRange(t *testing.T) {
	for _, v := range []float32{0x1p127, 0x1p-149} {
		if got, want := SumSquares([]float32{v, v, v}), 3*float64(v)*float64(v); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestTranspose(t *testing.T) { everySet(t, testTranspose[float32], testTranspose[float64]) }

func testTranspose[T Float](t *testing.T) {
	r := newRand()
	for rows := range 71 {
		for _, cols := range []int{0, 1, 3, 4, 9, 70 - rows, 133} {
			xRow := cols + r.IntN(3)
			x := normals[T](r, rows*xRow)
			want := tabulate(rows*cols, func(i int) T { return x[i%rows*xRow+i/rows] })
			check(t, r, func(dst []T) { Transpose(dst, x, rows, cols, xRow) }, want, 0, rows, cols)
		}
	}
}

func TestCopyMatrix(t *testing.T) { everySet(t, testCopyMatrix[float32], testCopyMatrix[float64]) }

func testCopyMatrix[T Float](t *testing.T) {
	r := newRand()
	for n := range 71 {
		for _, shape := range [][2]int{{n, 1 + r.IntN(70)}, {1 + r.IntN(9), n}} {
			rows, cols := shape[0], shape[1]
			for _, s := range append(layouts(rows, cols), Strides{1, 0}) {
				x := matrix[T](r, rows, cols, s)
				byRows := tabulate(rows*cols, func(i int) T { return x[i/cols*s.Row+i%cols*s.Col] })
				byColumns := tabulate(rows*cols, func(i int) T { return byRows[i%rows*cols+i/rows] })
				check(t, r, func(dst []T) { CopyMatrix(dst, Strides{cols, 1}, x, s, rows, cols) }, byRows, 0, shape, s)
				check(t, r, func(dst []T) { CopyMatrix(dst, Strides{1, rows}, x, s, rows, cols) }, byColumns, 0, shape, s)
			}
		}
	}
}
