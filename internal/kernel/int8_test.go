package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// blockPeaks has for each row of a matrix the largest magnitude in each of its blocks.
func blockPeaks(x []float32, rows, k int, s Strides) [][]float64 {
	peaks := make([][]float64, rows)
	for i := range peaks {
		peaks[i] = make([]float64, ceilDiv(k, Int8Block))
		for l := range k {
			peaks[i][l/Int8Block] = max(peaks[i][l/Int8Block], math.Abs(float64(x[i*s.Row+l*s.Col])))
		}
	}
	return peaks
}

// withOutliers makes a few elements a thousand times as large, as a language model's activations are.
func withOutliers(r *rand.Rand, x []float32) []float32 {
	for range len(x) / 100 {
		x[r.IntN(len(x))] *= 1000
	}
	return x
}

func TestInt8(t *testing.T) { inEverySet(t, testInt8) }

func testInt8(t *testing.T) {
	r := newRand()
	shapes := [][3]int{{7, 29, 257}, {3, 70, 512}, {530, 5, 255}, {4, 301, 9}, {0, 3, 3}, {3, 0, 3}, {3, 3, 0}}
	for range trials(80) {
		shapes = append(shapes, [3]int{1 + r.IntN(13), 1 + r.IntN(50), 1 + r.IntN(200)})
	}
	for _, shape := range shapes {
		m, n, k := shape[0], shape[1], shape[2]
		as, bs := layouts(m, k)[r.IntN(6)], layouts(k, n)[r.IntN(6)]
		a, b := withOutliers(r, matrix[float32](r, m, k, as)), matrix[float32](r, k, n, bs)
		packed, pool := pack(b, k, n, bs, Int8), NewPool(1)
		held := checkInt8Values(t, packed, b, bs)

		row, col := r.IntN(k+1), r.IntN(n+1)
		rows, cols := r.IntN(k-row+1), r.IntN(n-col+1)
		block := tabulate(rows*cols, func(i int) float32 { return held[(row+i%rows)*n+col+i/rows] })
		check(t, r, func(dst []float32) { packed.Get(dst, Strides{1, rows}, row, col, rows, cols) }, block, 0, "Get", shape)

		p := NewPackedProduct(m, as, packed, pool)
		Fill(scratch[float32](pool, 0), float32(math.NaN())) // as another kernel of the pool may leave it
		got, checkGuards := guarded[float32](t, r, m*n)
		p.Run(got, a)
		checkGuards()
		for i, peaks := range blockPeaks(a, m, k, as) {
			want, bounds := make([]float64, n), make([]float64, n)
			for l := range k {
				x, slack := float64(a[i*as.Row+l*as.Col]), peaks[l/Int8Block]/64000
				for j, y := range held[l*n:][:n] {
					want[j] += x * float64(y)
					bounds[j] += (slack + math.Abs(x)*0x1p-20) * math.Abs(float64(y))
				}
			}
			for j, v := range got[i*n:][:n] {
				if !(math.Abs(float64(v)-want[j]) <= bounds[j]) {
					t.Fatalf("%v, %v: element (%d, %d) is %v, want %v ± %v", shape, as, i, j, v, want[j], bounds[j])
				}
			}
		}

		back, grad := NewTransposedProduct(m, Strides{n, 1}, packed, pool), normals[float32](r, m*n)
		want := plainProduct(grad, held, m, k, n, Strides{n, 1}, Strides{1, n})
		check(t, r, func(c []float32) { back.Run(c, grad) }, want, float64(4+n), "transposed", shape)
	}
}

// checkInt8Values holds the integers and scales to the matrix b that was packed, and returns their products.
func checkInt8Values(t *testing.T, packed *Packed[float32], b []float32, s Strides) []float32 {
	t.Helper()
	k, n := packed.Shape()
	blocks := ceilDiv(k, Int8Block)
	values, scales := make([]int8, n*blocks*Int8Block), make([]float32, n*blocks)
	packed.GetInt8(values, scales, 0, n)
	peaks := blockPeaks(b, n, k, s.transposed())
	return tabulate(k*n, func(e int) float32 {
		l, j := e/n, e%n
		held, want := float32(values[j*blocks*Int8Block+l])*scales[j*blocks+l/Int8Block], b[l*s.Row+j*s.Col]
		if step := peaks[j][l/Int8Block] / 127; !(math.Abs(float64(held-want)) <= 0.5001*step) {
			t.Fatalf("element (%d, %d) of %d×%d is %v, want %v within half of %v", l, j, k, n, held, want, step)
		}
		return held
	})
}

func TestInt8GivesTheSameBitsEverywhere(t *testing.T) {
	const m, n, k = 11, 37, 300
	r := newRand()
	a, b := withOutliers(r, normals[float32](r, m*k)), withOutliers(r, normals[float32](r, k*n))
	clear(a[k : 2*k])
	Scale(a[2*k:3*k], 0x1p-120, a[2*k:3*k])
	Fill(a[3*k:4*k], -3) // with b's first column, the largest sums
	for l := range k {
		b[l*n], b[l*n+1] = 5, 0
	}
	var want []float32
	inEverySet(t, func(t *testing.T) {
		product := NewPackedProduct(m, Strides{k, 1}, pack(b, k, n, Strides{n, 1}, Int8), nil)
		if want == nil {
			want = make([]float32, m*n)
			product.Run(want, a)
			agree(t, want[3*n:][:2], []float32{-15 * k, 0}, 4)
		}
		check(t, r, func(c []float32) { product.Run(c, a) }, want, 0)
	})
}

func TestPackedRowsAreIndependent(t *testing.T) { inEverySet(t, testPackedRowsAreIndependent) }

func testPackedRowsAreIndependent(t *testing.T) {
	const m, n, k = 40, 77, 333
	r := newRand()
	a, b, all := normals[float32](r, m*k), normals[float32](r, k*n), make([]float32, m*n)
	a[70], a[2*k-1] = float32(math.NaN()), float32(math.Inf(-1))
	for _, format := range []Format{Exact, BFloat16, Int8} {
		packed := pack(b, k, n, Strides{n, 1}, format)
		NewPackedProduct(m, Strides{k, 1}, packed, nil).Run(all, a)
		if slices.ContainsFunc(all[:2*n], func(v float32) bool { return v-v == 0 }) || !Finite(all[2*n:]) {
			t.Fatalf("format %d: NaN and infinity must spoil their own rows, and no others", format)
		}
		for rows := 1; rows <= 17; rows++ {
			product := NewPackedProduct(rows, Strides{k, 1}, packed, nil)
			check(t, r, func(c []float32) { product.Run(c, a[3*k:]) }, all[3*n:][:rows*n], 0, format, rows)
		}
	}
}
