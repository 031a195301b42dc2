package device_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/devicetest"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put copies x to memory that lasts until the test ends.
func put[E any](t testing.TB, q *device.Queue, x []E) []E {
	b, err := q.Allocate(len(device.Bytes(x)))
	check(t, err)
	t.Cleanup(b.Free)
	q.Write(b.Data, device.Bytes(x))
	return device.Elements[E](b.Data)
}

func get[E any](t testing.TB, q *device.Queue, x []E) []E {
	host := make([]E, len(x))
	q.Read(device.Bytes(host), device.Bytes(x))
	check(t, q.Wait())
	return host
}

func compile(t testing.TB, q *device.Queue, source string) *device.Kernel {
	kernels, err := q.Compile(source)
	check(t, err)
	return kernels[0]
}

const addTo = `KERNEL add(float *x, i64 n, const float *a) { if (thread_index() < n) x[thread_index()] += *a; }`

func TestARepeatedSequenceIsReplayedWithNewValues(t *testing.T) {
	q := device.QueueOf(devicetest.Open(t))
	add, x := compile(t, q, addTo), put(t, q, make([]float32, 300))
	step := func(start float32) {
		q.Write(device.Bytes(x), device.Bytes(slices.Repeat([]float32{start}, len(x))))
		for _, a := range []float32{start, 1} {
			q.LaunchWith(add, device.Blocks(len(x)), device.Bytes([]float32{a}), device.Address(x), uint64(len(x)))
		}
		if got := get(t, q, x); slices.Min(got) != 2*start+1 || slices.Max(got) != 2*start+1 {
			t.Fatalf("from %v: %v", start, got)
		}
	}
	for i := range 4 {
		step(float32(i))
	}
	want := devicetest.Counts{Calls: 2, Launches: 2, Replays: 1, Uploaded: 1200 + 32, Downloaded: 1200}
	if got := devicetest.Count(t, func() { step(9) }); got != want {
		t.Errorf("a warm step: %+v, want %+v", got, want)
	}
}

func TestCopiesLongerThanTheStagingMemory(t *testing.T) {
	q, want := device.QueueOf(devicetest.Open(t)), make([]float32, 5<<20+3)
	random.Uniform(want, 1, 0)
	if !slices.Equal(get(t, q, put(t, q, want)), want) {
		t.Error("the copy differs")
	}
}

func TestGoroutinesShareAQueue(t *testing.T) {
	q := device.QueueOf(devicetest.Open(t))
	add := compile(t, q, addTo)
	var group sync.WaitGroup
	for i := range 4 {
		x := put(t, q, []float32{0})
		group.Go(func() {
			got := []float32{0}
			for step := range 30 {
				q.LaunchWith(add, 1, device.Bytes([]float32{float32(i)}), device.Address(x), 1)
				if q.Read(device.Bytes(got), device.Bytes(x)); q.Wait() != nil || got[0] != float32(i*(step+1)) {
					t.Errorf("goroutine %d, step %d: %v, %v", i, step, got, q.Err())
				}
			}
		})
	}
	group.Wait()
}

func TestNoiseHasTheProcessorsBits(t *testing.T) {
	const n, key, first = 1 << 15, 0x123456789abcdef, 1<<32 - 5
	q := device.QueueOf(devicetest.Open(t))
	x, want := put(t, q, make([]float32, 2*n)), make([]float32, 2*n)
	q.Launch(compile(t, q, `KERNEL draw(Draws *x, u64 key, u64 first) {
		x[thread_index()] = normals(key, first + thread_index());
		x[thread_index() + thread_count()] = uniforms(key, first + thread_index());
	}`), device.Blocks(n/4), device.Address(x), key, first)
	kernel.Normal(want[:n], key, 4*first)
	kernel.Uniform(want[n:], key, 4*first)
	if !slices.Equal(get(t, q, x), want) {
		t.Error("the streams differ")
	}
}

func TestProductsInEveryLayout(t *testing.T) {
	const batch, m, n, k = 2, 3, 4, 5
	q, host := device.QueueOf(devicetest.Open(t)), make([]float64, 200)
	random.Normal(host, 1, 0)
	x, c := put(t, q, host), put(t, q, make([]float64, batch*m*n))
	for _, a := range []device.Matrix{{Batch: 40, Row: 7, Col: 1}, {Row: 1, Col: m}} {
		for _, b := range []device.Matrix{{Batch: 50, Row: n, Col: 1}, {Batch: 1, Row: 1, Col: 9}} {
			a.Address, b.Address = device.Address(x), device.Address(x[100:])
			p := device.Product{Batch: batch, M: m, N: n, K: k, A: a, B: b, Precision: device.Float64}
			p.C = device.Matrix{Address: device.Address(c), Batch: m * n, Row: n, Col: 1}
			q.Multiply(p)
			p.Add = true
			q.Multiply(p)
			for at, got := range get(t, q, c) {
				want := 0.0
				for l := range k {
					want += 2 * host[at/(m*n)*a.Batch+at/n%m*a.Row+l*a.Col] * host[100+at/(m*n)*b.Batch+l*b.Row+at%n*b.Col]
				}
				if !(math.Abs(got-want) < 1e-12) {
					t.Fatalf("%+v: element %d is %v, want %v", p, at, got, want)
				}
			}
		}
	}
}

func TestAFullCardFreesWhatIsUnreachableAndGoesOn(t *testing.T) {
	devicetest.NeedEmulated(t)
	t.Setenv("STANDIN_MEMORY", "60000000")
	q := device.QueueOf(devicetest.Open(t))
	held, err := q.Allocate(20 << 20)
	check(t, err)
	if _, err := q.Allocate(20 << 20); !errors.Is(err, device.ErrFull) || !strings.Contains(err.Error(), "20 MiB more") {
		t.Errorf("on a full card: %v", err)
	}
	runtime.KeepAlive(held)
	_, err = q.Allocate(20 << 20)
	check(t, errors.Join(err, q.Wait()))
}

func TestWorkRunsOnceThoughItsGraphDoesNotFit(t *testing.T) {
	devicetest.NeedEmulated(t)
	q := device.QueueOf(devicetest.Open(t))
	add, x := compile(t, q, addTo), put(t, q, []float32{0})
	t.Setenv("STANDIN_MEMORY", "1")
	for step := range 5 {
		q.LaunchWith(add, 1, device.Bytes([]float32{1}), device.Address(x), 1)
		if got := get(t, q, x); got[0] != float32(step+1) {
			t.Fatalf("step %d gives %v", step, got)
		}
	}
}

func TestCloseFreesEverything(t *testing.T) {
	left := devicetest.Count(t, func() {
		d := devicetest.Open(t)
		q := device.QueueOf(d)
		x := put(t, q, []float32{1})
		check(t, d.Close())
		if q.Read(device.Bytes([]float32{0}), device.Bytes(x)); q.Wait() == nil {
			t.Error("read from a closed device")
		}
	}).Allocated
	if left != 0 {
		t.Errorf("%d bytes are left", left)
	}
}

// The other tests mean little unless the emulator notices these.
func TestTheEmulatorRefusesFaultyKernels(t *testing.T) {
	devicetest.NeedEmulated(t)
	sources := map[string]string{
		"out of bounds":      "x[thread_index() + 1] = 0;",
		"misaligned":         "if (thread_index() == 0) *(float *)((char *)x + 2) = 0;",
		"race of threads":    "if (blockIdx.x == 0) x[threadIdx.x] = x[threadIdx.x ^ 1] + 1;",
		"race of blocks":     "x[threadIdx.x] = blockIdx.x;",
		"race in shared":     "__shared__ float s[THREADS]; s[threadIdx.x] = x[threadIdx.x]; __syncwarp(); x[thread_index()] = s[threadIdx.x ^ 32];",
		"divergent barrier":  "if (threadIdx.x > 0) __syncthreads();",
		"divergent shuffle":  "if (threadIdx.x % 2) x[thread_index()] = across<Sum, WARP>(1.f);",
		"the host's memory":  "x[thread_index()] = *host;",
		"memory after free":  "x[thread_index()] = *freed;",
		"none, as a control": "x[thread_index()] = across<Sum, THREADS>(x[thread_index()]);",
	}
	var all []string
	for name, body := range sources {
		sources[name] = "KERNEL faulty(float *x, float *host, float *freed) { " + body + " }"
		all = append(all, sources[name])
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			q, host := device.QueueOf(devicetest.Open(t)), make([]float32, 2*device.Threads)
			_, err := q.Compile(all...)
			check(t, err)
			b, err := q.Allocate(4)
			check(t, err)
			freed := device.Address(b.Data)
			b.Free()
			q.Launch(compile(t, q, source), 2, device.Address(put(t, q, host)), device.Address(host), freed)
			if err := q.Wait(); (err == nil) != strings.HasPrefix(name, "none") {
				t.Errorf("got %v", err)
			}
		})
	}
}
