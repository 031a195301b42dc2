package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// toBFloat16 rounds a normal number by way of package big, which shares nothing with the kernels.
func toBFloat16[T Float](x T) T {
	rounded, _ := new(big.Float).SetPrec(8).SetMode(big.ToNearestEven).SetFloat64(float64(x)).Float64()
	return T(rounded)
}

func TestBFloat16Rounding(t *testing.T) { inEverySet(t, testBFloat16Rounding) }

func testBFloat16Rounding(t *testing.T) {
	r, table := newRand(), routines[float32]()
	edges := [][2]uint32{
		{0x3f808000, 0x3f800000}, {0x3f818000, 0x3f820000}, {0x3f808001, 0x3f810000}, {0xbf817fff, 0xbf810000}, // ties and their neighbours
		{0x7f7f7fff, 0x7f7f0000}, {0x7f7f8000, 0x7f800000}, {0xff800000, 0xff800000}, {0x00018000, 0x00020000},
		{0x7f800001, 0x7fc00000}, {0xffffffff, 0xffff0000}, // NaNs that a carry would turn into infinity and zero
	}
	for n := 1; n <= 70; n++ {
		x := normals[float32](r, 2*n)
		want := tabulate(2*n, func(i int) float32 { return toBFloat16(x[i]) })
		for _, edge := range edges {
			i := r.IntN(2 * n)
			x[i], want[i] = math.Float32frombits(edge[0]), math.Float32frombits(edge[1])
		}
		check(t, r, func(dst []float32) { table.round(dst, x) }, want[:n], 0, "round")
		pairs, checkGuards := guarded[float32](t, r, n)
		table.pairHalves(pairs, x)
		checkGuards()
		check(t, r, func(dst []float32) { table.widenHalves(dst, pairs) }, want, 0, "pair and widen")
	}
}

func TestPacked(t *testing.T) { everySet(t, testPacked[float32], testPacked[float64]) }

func testPacked[T Float](t *testing.T) {
	r := newRand()
	shapes := [][3]int{{7, 29, 257}, {3, 70, 515}, {530, 5, 255}, {4, 301, 9}, {9, 100, 1031}, {17, 50, 600}}
	for size := range 71 {
		shapes = append(shapes, [3]int{size, 1 + r.IntN(70), 3}, [3]int{1 + r.IntN(12), size, 6}, [3]int{9, 19, size})
	}
	for _, s := range shapes {
		as, bs := layouts(s[0], s[2])[r.IntN(6)], layouts(s[2], s[1])[r.IntN(6)]
		checkPacked(t, r, s, as, bs, Exact, func(x T) T { return x })
		if sizeOf[T]() == 4 {
			checkPacked(t, r, s, as, bs, BFloat16, toBFloat16[T])
		}
	}
}

// checkPacked holds a product to the sum over its rounded operands, and Get to the rounded matrix, before and after a Set.
func checkPacked[T Float](t *testing.T, r *rand.Rand, shape [3]int, as, bs Strides, format Format, round func(T) T) {
	t.Helper()
	m, n, k := shape[0], shape[1], shape[2]
	a, b := matrix[T](r, m, k, as), matrix[T](r, k, n, bs)
	left := tabulate(m*k, func(i int) T { return round(a[i/k*as.Row+i%k*as.Col]) })
	right := tabulate(k*n, func(i int) T { return round(b[i/n*bs.Row+i%n*bs.Col]) })
	packed, pool := pack(b, k, n, bs, format), NewPool(1)
	clear(b)
	p := NewPackedProduct(m, as, packed, pool)
	Fill(scratch[T](pool, 0), T(math.NaN())) // as another kernel of the pool may leave it
	want := plainProduct(left, right, m, n, k, Strides{k, 1}, Strides{n, 1})
	check(t, r, func(c []T) { p.Run(c, a) }, want, float64(4+k), shape, as, bs, format)
	back := NewTransposedProduct(m, Strides{n, 1}, packed, pool)
	grad := normals[T](r, m*n)
	want = plainProduct(tabulate(m*n, func(i int) T { return round(grad[i]) }), right, m, k, n, Strides{n, 1}, Strides{1, n})
	check(t, r, func(c []T) { back.Run(c, grad) }, want, float64(4+n), "transposed", shape, format)

	row, col := r.IntN(k+1), r.IntN(n+1)
	rows, cols := r.IntN(k-row+1), r.IntN(n-col+1)
	block := tabulate(rows*cols, func(i int) T { return right[(row+i%rows)*n+col+i/rows] })
	check(t, r, func(dst []T) { packed.Get(dst, Strides{1, rows}, row, col, rows, cols) }, block, 0, "Get", shape, format)
	block = normals[T](r, rows*cols)
	packed.Set(row, col, rows, cols, block, Strides{cols, 1})
	for i, v := range block {
		right[(row+i/cols)*n+col+i%cols] = round(v)
	}
	check(t, r, func(dst []T) { packed.Get(dst, Strides{n, 1}, 0, 0, k, n) }, right, 0, "Set", shape, format)
}

func TestBFloat16ErrorBound(t *testing.T) { inEverySet(t, testBFloat16ErrorBound) }

func testBFloat16ErrorBound(t *testing.T) {
	const m, n, k, u = 5, 40, 768, 0x1p-8
	r := newRand()
	for name, c := range map[string]struct {
		value       func(int) float32
		least, most float64 // of the worst error, as a share of the bound
	}{
		"normals":          {func(int) float32 { return float32(r.NormFloat64()) }, 0.01, 0.1},
		"many sizes":       {func(int) float32 { return float32(math.Ldexp(r.NormFloat64(), r.IntN(80)-40)) }, 0.1, 1},
		"just under a tie": {func(int) float32 { return 1 + u - 0x1p-23 }, 0.95, 1},
	} {
		a, b, got := tabulate(m*k, c.value), tabulate(k*n, c.value), make([]float32, m*n)
		NewPackedProduct(m, Strides{k, 1}, pack(b, k, n, Strides{n, 1}, BFloat16), nil).Run(got, a)
		var worst float64
		for e, v := range got {
			var exact, size float64
			for l := range k {
				term := float64(a[e/n*k+l]) * float64(b[l*n+e%n])
				exact, size = exact+term, size+math.Abs(term)
			}
			worst = max(worst, math.Abs(float64(v)-exact)/((2*u+u*u+k*0x1p-23)*size))
		}
		if t.Logf("%s: %.3f of the bound", name, worst); !(worst >= c.least && worst <= c.most) {
			t.Errorf("%s: want %v to %v of the bound", name, c.least, c.most)
		}
	}
}

func TestPackedThreads(t *testing.T) { inEverySet(t, testPackedThreads) }

func testPackedThreads(t *testing.T) {
	r := newRand()
	for _, s := range [][3]int{{75, 83, 301}, {401, 9, 300}, {3, 4200, 90}, {1, 500, 330}} {
		m, n, k := s[0], s[1], s[2]
		a, b, want := normals[float32](r, m*k), normals[float32](r, k*n), make([]float32, m*n)
		for _, format := range []Format{Exact, BFloat16, Int8} {
			packed := pack(b, k, n, Strides{n, 1}, format)
			if format == Exact && m > 1 { // one row of a Product is summed in other blocks
				NewProduct[float32](m, n, k, Strides{k, 1}, Strides{n, 1}, nil).Run(want, a, b)
			} else {
				NewPackedProduct(m, Strides{k, 1}, packed, nil).Run(want, a)
			}
			for _, threads := range []int{2, 3, 8} {
				p := NewPackedProduct(m, Strides{k, 1}, packed, NewPool(threads))
				if p.threads == 1 {
					t.Fatalf("%v is not split", s)
				}
				check(t, r, func(c []float32) { p.Run(c, a) }, want, 0, s, format, threads)
			}
		}
	}
}

func TestPackedSize(t *testing.T) {
	const k, n = 768, 96
	b := make([]float32, k*n)
	for format, want := range map[Format]int{Exact: 4 * k * n, BFloat16: 2 * k * n, Int8: k * n * 17 / 16} {
		p := pack(b, k, n, Strides{n, 1}, format)
		if rows, cols := p.Shape(); p.Bytes() != want || rows != k || cols != n {
			t.Errorf("format %d: %d×%d in %d bytes, want %d", format, rows, cols, p.Bytes(), want)
		}
	}
}

// pack copies the k×n matrix b.
func pack[T Float](b []T, k, n int, s Strides, format Format) *Packed[T] {
	p := NewPacked[T](k, n, format)
	p.Set(0, 0, k, n, b, s)
	return p
}
