package kernel

import (
	"fmt"
	"testing"
)

func reportFlops(b *testing.B, multiplications int) {
	b.ReportMetric(2*float64(multiplications)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
}

// values returns n random values in a slice of their own, aligned as a tensor's would be.
func values[T Float](n int) []T {
	r := newRand()
	return tabulate(n, func(int) T { return T(r.NormFloat64()) })
}

func BenchmarkProduct(b *testing.B) { everySet(b, benchProduct[float32], benchProduct[float64]) }

// Names are m×n×k, or the side of a square product, then the transposed operands.
func benchProduct[T Float](b *testing.B) {
	for _, s := range []struct {
		m, n, k    int
		transposed string
		threads    int
	}{
		{512, 512, 512, "", 1}, {512, 512, 512, "A", 1}, {512, 512, 512, "B", 1}, {512, 512, 512, "", 2},
		{511, 511, 511, "", 1}, {333, 1001, 777, "", 1}, {1536, 1536, 1536, "", 1},
		{128, 128, 784, "", 1}, {784, 128, 128, "A", 1}, {128, 128, 784, "", 2}, {784, 128, 128, "A", 2},
		{128, 10, 128, "", 1}, {128, 128, 10, "B", 1}, {32, 64, 64, "", 1}, {32, 10, 64, "", 1},
		{30, 19, 19, "", 1}, {30, 19, 19, "B", 1}, {19, 19, 30, "A", 1},
		{32, 1, 150, "", 1}, {150, 1, 32, "A", 1}, {320, 1, 1500, "", 1}, {1500, 1, 320, "A", 1}, {784, 128, 1, "", 1},
	} {
		name, as, bs := fmt.Sprintf("%dx%dx%d", s.m, s.n, s.k), Strides{s.k, 1}, Strides{s.n, 1}
		if s.m == s.n && s.n == s.k {
			name = fmt.Sprint(s.m)
		}
		switch s.transposed {
		case "A":
			name, as = name+"-At", Strides{1, s.m}
		case "B":
			name, bs = name+"-Bt", Strides{1, s.k}
		}
		if s.threads > 1 {
			name += fmt.Sprint("-threads", s.threads)
		}
		b.Run(name, func(b *testing.B) {
			x, y, c := values[T](s.m*s.k), values[T](s.k*s.n), make([]T, s.m*s.n)
			p := NewProduct[T](s.m, s.n, s.k, as, bs, NewPool(s.threads))
			for b.Loop() {
				p.Run(c, x, y)
			}
			reportFlops(b, s.m*s.n*s.k)
		})
	}
}

var formatNames = []string{Exact: "float32", BFloat16: "bfloat16", Int8: "int8"}

func BenchmarkPackedProduct(b *testing.B) { inEverySet(b, benchPackedProduct) }

func benchPackedProduct(b *testing.B) {
	for format, name := range formatNames {
		for _, s := range [][3]int{{512, 3072, 768}, {512, 768, 3072}, {101, 2304, 768}, {333, 1001, 777}} {
			m, n, k := s[0], s[1], s[2]
			b.Run(fmt.Sprintf("%s/%dx%dx%d", name, m, n, k), func(b *testing.B) {
				a, c := values[float32](m*k), make([]float32, m*n)
				p := NewPackedProduct(m, Strides{k, 1}, pack(values[float32](k*n), k, n, Strides{n, 1}, Format(format)), nil)
				for b.Loop() {
					p.Run(c, a)
				}
				reportFlops(b, m*n*k)
			})
		}
	}
}

func BenchmarkTransposedProduct(b *testing.B) {
	const m, n, k = 128, 2560, 960
	for format, name := range formatNames {
		b.Run(name, func(b *testing.B) {
			a, c := values[float32](m*n), make([]float32, m*k)
			p := NewTransposedProduct(m, Strides{n, 1}, pack(values[float32](k*n), k, n, Strides{n, 1}, Format(format)), nil)
			for b.Loop() {
				p.Run(c, a)
			}
			reportFlops(b, m*n*k)
		})
	}
}

// BenchmarkFewRows multiplies by more matrices than any cache holds, as a step of generation does.
func BenchmarkFewRows(b *testing.B) {
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprint("threads", threads), func(b *testing.B) { benchFewRows(b, threads) })
	}
}

func benchFewRows(b *testing.B, threads int) {
	const n, k, bytes = 2560, 960, 256 << 20
	weights := values[float32](k * n)
	for format, name := range formatNames {
		b.Run(name, func(b *testing.B) {
			matrices := []*Packed[float32]{pack(weights, k, n, Strides{n, 1}, Format(format))}
			for range bytes / matrices[0].Bytes() {
				another := NewPacked[float32](k, n, Format(format))
				copy(another.data, matrices[0].data)
				matrices = append(matrices, another)
			}
			for _, m := range []int{1, 2, 4, 8, 16} {
				b.Run(fmt.Sprint(m), func(b *testing.B) {
					a, c, pool := values[float32](m*k), make([]float32, m*n), NewPool(threads)
					var products []*PackedProduct[float32]
					for _, matrix := range matrices {
						products = append(products, NewPackedProduct(m, Strides{k, 1}, matrix, pool))
					}
					b.SetBytes(int64(matrices[0].Bytes()))
					for i := 0; b.Loop(); i++ {
						products[i%len(products)].Run(c, a)
					}
					reportFlops(b, m*n*k)
				})
			}
		})
	}
}

func BenchmarkConv(b *testing.B) { everySet(b, benchConv[float32], benchConv[float64]) }

func benchConv[T Float](b *testing.B) {
	for _, s := range []struct{ channels, filters, side, stride int }{{1, 16, 28, 1}, {16, 32, 14, 1}, {16, 32, 28, 2}} {
		w := window(64, s.channels, s.side, s.side, 3, 1, s.stride, 1)
		x, f, y := values[T](64*s.channels*s.side*s.side), values[T](s.filters*s.channels*9), values[T](64*s.filters*w.OutH*w.OutW)
		c, out := NewConv[T](w, s.filters, nil), make([]T, max(len(x), len(y)))
		run := func(name string, pass func(dst, a, b []T), left, right []T) {
			b.Run(fmt.Sprintf("%dto%d-stride%d/%s", s.channels, s.filters, s.stride, name), func(b *testing.B) {
				for b.Loop() {
					pass(out, left, right)
				}
				reportFlops(b, len(y)*s.channels*9)
			})
		}
		run("forward", c.Forward, x, f)
		run("filter", c.FilterGrad, x, y)
		run("input", c.InputGrad, f, y)
	}
}

func BenchmarkMaxPool(b *testing.B) {
	w := window(64, 16, 28, 28, 2, 0, 2, 1)
	x, y, dx := values[float32](64*16*28*28), values[float32](64*16*14*14), make([]float32, 64*16*28*28)
	b.Run("forward", func(b *testing.B) {
		for b.Loop() {
			MaxPool(y, x, w)
		}
	})
	b.Run("gradient", func(b *testing.B) {
		for b.Loop() {
			MaxPoolGrad(dx, x, nil, y, w)
		}
	})
}

// nanoseconds is the mean time of f over b.N calls.
func nanoseconds(b *testing.B, f func()) float64 {
	start := b.Elapsed()
	for range b.N {
		f()
	}
	return float64(b.Elapsed()-start) / float64(b.N)
}

func BenchmarkUnary(b *testing.B) { everySet(b, benchUnary[float32], benchUnary[float64]) }

func benchUnary[T Float](b *testing.B) {
	const n = 1024
	x, dst := tabulate(n, func(i int) T { return T(i+1) / 256 }), make([]T, n)
	for _, op := range []Unary{Exp, Log, Tanh, Sigmoid, Softplus, Sin} {
		b.Run(op.String(), func(b *testing.B) {
			ours, scalar := UnaryFunc[T](op), unaryGo[T](op)
			ns := nanoseconds(b, func() { ours(dst, x) })
			b.ReportMetric(ns, "ns/op")
			b.ReportMetric(nanoseconds(b, func() { scalar(dst, x) })/ns, "x-math")
		})
	}
}

// BenchmarkDecayedState compares Adam on moments that have decayed under a zero gradient with Adam on live ones.
func BenchmarkDecayedState(b *testing.B) {
	const n = 1024
	s := AdamStep[float32]{Rate: 1e-3, Beta1: 0.9, Beta2: 0.999, InvSqrtBias2: 1, Epsilon: 1e-8, Shrink: 1, GradScale: 1}
	w, m, v, g := values[float32](n), make([]float32, n), make([]float32, n), values[float32](n)
	step := func() { Adam(w, m, v, g, s) }
	live := nanoseconds(b, step)
	clear(g)
	Fill(m, 0x1p-126)
	Fill(v, 0x1p-126)
	decayed := nanoseconds(b, step)
	b.ReportMetric(decayed, "ns/op")
	b.ReportMetric(decayed/live, "decayed/live")
}
