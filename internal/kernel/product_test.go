package kernel

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

// layouts lists ways to store a rows×cols matrix: by rows, by columns, with gaps, and broadcast.
func layouts(rows, cols int) []Strides {
	return []Strides{{cols, 1}, {1, rows}, {cols + 3, 1}, {2*cols + 1, 2}, {0, 1}, {1, 0}}
}

func matrix[T Float](r *rand.Rand, rows, cols int, s Strides) []T {
	return normals[T](r, max(0, span(rows, cols, s.Row, s.Col)))
}

func plainProduct[T Float](a, b []T, m, n, k int, as, bs Strides) []T {
	return tabulate(m*n, func(e int) T {
		var sum float64
		for l, i, j := 0, e/n, e%n; l < k; l++ {
			sum += float64(a[i*as.Row+l*as.Col]) * float64(b[l*bs.Row+j*bs.Col])
		}
		return T(sum)
	})
}

func checkProduct[T Float](t *testing.T, r *rand.Rand, m, n, k int, as, bs Strides) {
	t.Helper()
	a, b := matrix[T](r, m, k, as), matrix[T](r, k, n, bs)
	want := plainProduct(a, b, m, n, k, as, bs)
	check(t, r, func(c []T) { NewProduct[T](m, n, k, as, bs, nil).Run(c, a, b) }, want, float64(4+k), m, n, k, as, bs)
}

func TestProduct(t *testing.T) { everySet(t, testProduct[float32], testProduct[float64]) }

func testProduct[T Float](t *testing.T) {
	r := newRand()
	for size := range 71 {
		for _, s := range [][3]int{{size, 1 + r.IntN(30), 3}, {1 + r.IntN(12), size, 5}, {9, 11, size}, {1, size, 9}, {size, 1, 9}, {11, 1, size}, {1, 11, size}, {size, 13, 1}} {
			m, n, k := s[0], s[1], s[2]
			for i := range 5 {
				a, b := i/2, i%2
				if i == 4 {
					a, b = r.IntN(6), r.IntN(6)
				}
				checkProduct[T](t, r, m, n, k, layouts(m, k)[a], layouts(k, n)[b])
			}
		}
	}
	for _, s := range [][3]int{{19, 61, 300}, {520, 3, 257}, {1, 301, 450}, {301, 1, 450}} {
		m, n, k := s[0], s[1], s[2]
		for i := range 4 {
			checkProduct[T](t, r, m, n, k, layouts(m, k)[i/2], layouts(k, n)[i%2])
		}
	}
	// These go by strips, the last in two blocks of columns.
	for i := range 6 {
		checkProduct[T](t, r, 67, 59, 301, layouts(67, 301)[i], layouts(301, 59)[i%4])
	}
	checkProduct[T](t, r, 65, 401, 250, Strides{250, 1}, Strides{401, 1})
}

// Every panel routine meets every height of tile, adds or overwrites, and gives the bits of one fused sum in the order of k.
func TestPanels(t *testing.T) { everySet(t, testPanels[float32], testPanels[float64]) }

func testPanels[T Float](t *testing.T) {
	r, table := newRand(), routines[T]()
	for n := 1; n <= table.widestPanel(1); n++ {
		for _, m := range []int{1, 3, 14, 23} {
			if n > table.widestPanel(m) {
				break
			}
			p := panel{m: m, n: n, k: 1 + r.IntN(9), cRow: n, aRow: 7, aCol: 1 + r.IntN(2), bRow: n + 1, add: r.IntN(2) == 0}
			if m == 23 && n%2 == 0 {
				p.aRow, p.aCol = 1, m
			}
			if m == 3 && n%8 == 0 {
				p.k = 161 // long enough to prefetch
			}
			rowOfB := func(l int) int { return l * p.bRow }
			if n >= 2*table.panelLanes && n <= table.widestPanel(2) && r.IntN(2) == 0 {
				p.offsets = r.Perm(p.k)
				rowOfB = func(l int) int { return p.offsets[l] }
			}
			a, b, start := matrix[T](r, m, p.k, Strides{p.aRow, p.aCol}), matrix[T](r, p.k, n, Strides{p.bRow, 1}), normals[T](r, m*n)
			want := tabulate(m*n, func(e int) (sum T) {
				for l := range p.k {
					sum = T(math.FMA(float64(a[e/n*p.aRow+l*p.aCol]), float64(b[rowOfB(l)+e%n]), float64(sum)))
				}
				return sum + indicator[T](p.add)*start[e]
			})
			tolerance := 0.0
			if isPortable() { // where the compiler need not fuse
				tolerance = float64(4 + p.k)
			}
			check(t, r, func(c []T) { copy(c, start); table.multiplyPanel(c, a, b, &p) }, want, tolerance, p)
		}
	}
}

func TestProductKeepsNaNInItsRow(t *testing.T) { inEverySet(t, testProductKeepsNaNInItsRow) }

func testProductKeepsNaNInItsRow(t *testing.T) {
	for _, n := range []int{1, 5, 19} {
		const m, k = 10, 11
		a, b, c := normals[float32](newRand(), m*k), normals[float32](newRand(), k*n), make([]float32, m*n)
		a[3*k] = float32(math.NaN())
		NewProduct[float32](m, n, k, Strides{k, 1}, Strides{n, 1}, nil).Run(c, a, b)
		for i, v := range c {
			if math.IsNaN(float64(v)) != (i/n == 3) {
				t.Fatalf("n = %d: element %d is %v", n, i, v)
			}
		}
	}
}

func TestProductThreads(t *testing.T) {
	everySet(t, testProductThreads[float32], testProductThreads[float64])
}

func testProductThreads[T Float](t *testing.T) {
	r := newRand()
	for i, s := range [][3]int{{75, 83, 401}, {301, 19, 300}, {256, 131, 70}, {9, 515, 300}, {1101, 1, 1000}, {1, 1101, 1000}, {1101, 1000, 1}} {
		m, n, k := s[0], s[1], s[2]
		as, bs := layouts(m, k)[i/2%2], layouts(k, n)[i%2*min(1, m-1)]
		a, b, want := matrix[T](r, m, k, as), matrix[T](r, k, n, bs), make([]T, m*n)
		NewProduct[T](m, n, k, as, bs, nil).Run(want, a, b)
		for _, threads := range []int{2, 3, 8} {
			p := NewProduct[T](m, n, k, as, bs, NewPool(threads))
			if p.threads == 1 {
				t.Fatalf("%v is not split", s)
			}
			check(t, r, func(c []T) { p.Run(c, a, b) }, want, 0, s, threads)
		}
	}
}

type countingJob struct{ runs, workers [7]int }

func (j *countingJob) task(worker, i int) { j.runs[i], j.workers[i] = j.runs[i]+1, worker }

func TestPoolRunsEachTaskOnceAndGoesIdle(t *testing.T) {
	before, pool := runtime.NumGoroutine(), NewPool(4)
	var j countingJob
	for round := range 2000 {
		threads := 1 + round%4
		pool.soloUntil = time.Time{}
		pool.run(&j, len(j.runs), threads)
		for i, runs := range j.runs {
			if runs != round+1 || j.workers[i] >= threads {
				t.Fatalf("round %d on %d threads: %+v", round, threads, j)
			}
		}
	}
	for start := time.Now(); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the workers did not end")
		}
	}
}

// stalledJob holds up the worker's task until long after the caller's has ended.
type stalledJob struct {
	started chan struct{}
	done    [2]bool
}

func (j *stalledJob) task(worker, i int) {
	if i == 1 { // claimed first, so the other task falls to the other goroutine
		<-j.started
	} else {
		close(j.started)
	}
	if worker > 0 {
		time.Sleep(50 * linger)
	}
	j.done[i] = true
}

func TestPoolWaitsForAStalledWorker(t *testing.T) {
	j := stalledJob{started: make(chan struct{})}
	if NewPool(2).run(&j, 2, 2); !j.done[0] || !j.done[1] {
		t.Errorf("run returned with tasks done: %v", j.done)
	}
}

func TestNoAllocations(t *testing.T) { inEverySet(t, testNoAllocations) }

func testNoAllocations(t *testing.T) {
	r, pool := newRand(), NewPool(2)
	x, y, z := normals[float32](r, 1<<14), normals[float32](r, 1<<14), make([]float32, 1<<14)
	w := window(8, 4, 14, 14, 3, 1, 1, 1)
	product, conv := NewProduct[float32](128, 128, 64, Strides{64, 1}, Strides{1, 64}, pool), NewConv[float32](w, 4, pool)
	half := pack(y, 64, 128, Strides{128, 1}, BFloat16)
	packed := NewPackedProduct(128, Strides{64, 1}, half, pool)
	transposed := NewTransposedProduct(64, Strides{128, 1}, half, pool)
	exp, add, pooling := UnaryFunc[float32](Exp), BinaryFunc[float32](Add, 1, 0), window(2, 2, 14, 14, 2, 0, 2, 1)
	if n := testing.AllocsPerRun(10, func() {
		product.Run(z, x, y)
		packed.Run(z, x)
		transposed.Run(z, x)
		conv.Forward(z, x, y)
		conv.FilterGrad(z, x, y)
		conv.SampleFilterGrads(z, 200, x, y)
		conv.InputGrad(z, x, y)
		MaxPool(z, x, pooling)
		MaxPoolGrad(z, x, nil, y, pooling)
		Im2Col(z, x, pooling)
		Col2Im(z, x, pooling)
		exp(z, x)
		add(z, x, y, 3, 50, 50, 1)
		Sum(z, x, 1, len(x), 1)
		Max(z, x, 2, 3, 4)
		Transpose(z, x, 20, 30, 30)
		Fill(z, Dot(x, y)+float32(SumSquares(x))+indicator[float32](Finite(x)))
		var local [8]float32
		Scale(local[:], 2, x)
		Normal(local[:], 1, 1)
		AddScaled(z, x, 2, y)
		Mix(z, 2, x, 3, y)
		Momentum(z[:9], z[9:], x, MomentumStep[float32]{})
		Adam(z[:9], z[9:], z[18:], x, AdamStep[float32]{})
	}); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
}
