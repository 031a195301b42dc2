package graph_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/graph/cuda"
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/gpu"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/devicetest"
	nn "github.com/basinopt/basin/models/layers"
)

// likeTheCPU compares losses and a gradient with the CPU's, which other tests compare with finite differences.
// The device then has to repeat its bits, from a captured graph.
func likeTheCPU[T graph.Float](t *testing.T, d *graph.Device, s *sketch[T], loss *G.Node, tolerance float64) (cpu, gpu *graph.Objective[T]) {
	t.Helper()
	cpu, gpu = s.objective(t, loss, graph.Gradients()), s.objective(t, loss, graph.Gradients(), graph.On(d))
	t.Cleanup(func() { check(t, gpu.Close()) })
	c := s.normals(cpu.Samples())
	results := func(o *graph.Objective[T]) (l, g []T) {
		l, g = losses(t, o, nil), make([]T, o.Dim())
		check(t, o.Gradient(g, c))
		return l, g
	}
	wantLosses, wantGradient := results(cpu)
	gotLosses, gotGradient := results(gpu)
	near(t, "losses", gotLosses, wantLosses, tolerance)
	near(t, "gradient", gotGradient, wantGradient, tolerance)
	for range 2 {
		l, g := results(gpu)
		sameBits(t, "again", slices.Concat(l, g), slices.Concat(gotLosses, gotGradient))
	}
	return cpu, gpu
}

func TestOpsOnGPU(t *testing.T) {
	d, cases := devicetest.Open(t), layers()
	cases["a user's op"] = func(s *sketch64) *G.Node { return must(G.ApplyOp(smoothDoubler{}, s.weight(3, 2))) }
	cases["dropout"] = func(s *sketch64) *G.Node { return must(G.Dropout(s.weight(5, 7), 0.4)) }
	cases["random"] = func(s *sketch64) *G.Node {
		noise := must(G.Add(G.GaussianRandomNode(s.g, G.Float64, 1, 2, 3, 3), must(G.Reshape(G.BinomialRandomNode(s.g, G.Float64, 5, 0.3, 9), []int{3, 3}))))
		return must(G.HadamardProd(s.weight(3, 3), noise))
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			y := cases[name](s)
			_, o := likeTheCPU(t, d, s, must(G.Sin(must(G.HadamardProd(y, s.input(y.Shape()...))))), 1e-11)
			want := map[string][]string{"a user's op": {"double"}, "sparsemax": {"sparsemax"}, "random": {"random"}}[name]
			if !slices.Equal(o.Fallbacks(), want) {
				t.Errorf("the fallbacks are %v, want %v", o.Fallbacks(), want)
			}
		})
	}
}

func TestRandomGraphsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss := randomLoss[float32](seed, []int{3, 301}[seed%2])
			likeTheCPU(t, d, s, loss, 1e-3)
		})
	}
}

func TestRandomGraphsOfEveryOpOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for seed := range uint64(len(rareSteps())) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss, _ := anyOpsLoss(seed)
			likeTheCPU(t, d, s, loss, 1e-9)
		})
	}
}

func TestEveryGoalOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for seed := range uint64(4) {
		got := everyResult(t, seed, graph.On(d))
		for i, want := range everyResult(t, seed) {
			near(t, fmt.Sprint("graph ", seed, ", result ", i), got[i], want, 1e-9)
		}
	}
	s := newSketch[float64](1)
	cpu, gpu := likeTheCPU(t, d, s, must(G.Square(layers()["convolutions"](s))), 1e-11)
	v, c := s.normals(cpu.Dim()), s.normals(cpu.Samples())
	var results [2][]float64
	for i, o := range []*graph.Objective[float64]{cpu, gpu} {
		rows, product := make([]float64, o.Samples()*o.Dim()), make([]float64, o.Dim())
		check(t, errors.Join(o.SampleGradients(rows), o.HessianProduct(product, c, v)))
		results[i] = append(rows, product...)
	}
	near(t, "a convolution's sample gradients and curvature", results[1], results[0], 1e-11)
}

// These reach each size of team, and the reductions that take two passes.
func TestLongRowsAndColumnsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, shape := range [][]int{{9, 45}, {3, 700}, {2, 17000}, {2100, 9}} {
		s := newSketch[float64](1)
		x := s.weight(shape...)
		y := must(G.SoftMax(must(nn.LayerNorm(x, s.weight(shape[1]), s.weight(shape[1]), 1e-5))))
		likeTheCPU(t, d, s, must(G.Add(must(G.Max(y, 1)), must(G.Sum(must(G.Max(x, 0)))))), 1e-10)
	}
}

func TestSpecialValuesOnGPU(t *testing.T) {
	d, s := devicetest.Open(t), newSketch[float32](1)
	inf := float32(math.Inf(1))
	x := s.given([]float32{0, -1, 2, 1e30, -1e30, 100, -100, inf, -inf, inf - inf, 1e-30, 1}, 6, 2)
	var all G.Nodes
	for _, f := range []func(*G.Node) (*G.Node, error){G.Exp, G.Log, G.Log1p, G.Expm1, G.Sqrt, G.Inverse, G.Tanh, G.Sigmoid, G.Softplus, G.Rectify, nn.SoftMax} {
		all = append(all, must(f(x)))
	}
	y := must(G.Concat(1, append(all, must(G.Reshape(must(G.Max(x, 1)), []int{6, 1})), must(G.MaxBetween(x, s.input(6, 2))))...))
	cpu, gpu := s.objective(t, y), s.objective(t, y, graph.On(d))
	losses(t, cpu, nil)
	losses(t, gpu, nil)
	for i, want := range cpu.Output() {
		got := gpu.Output()[i]
		if bothNaN := got != got && want != want; got != want && !bothNaN && !(math.Abs(float64(got-want)) <= 1e-5*math.Abs(float64(want))+1e-37) {
			t.Errorf("row %d, column %d: %v, want %v", i/y.Shape()[1], i%y.Shape()[1], got, want)
		}
	}
}

func TestFrozenMatricesOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, name := range slices.Sorted(maps.Keys(frozenUses)) {
		for _, packing := range packings {
			t.Run(fmt.Sprint(name, packing), func(t *testing.T) {
				s := newSketch[float32](1)
				w := s.input(37, 21)
				loss := must(G.Mean(must(G.Square(frozenUses[name](w, s.weight(5, 37), s.weight(5, 21)))), 1))
				freeze(t, w, packing)
				likeTheCPU(t, d, s, loss, 2e-4)
			})
		}
	}
}

func TestWorkInPiecesOnGPU(t *testing.T) {
	q := device.QueueOf(devicetest.Open(t))
	tight := graph.OnDevice(func(threads int) backend.Device { return gpu.New(q, threads, 250) })
	s := newSketch[float32](1)
	w, images := s.input(37, 21), conv(s, s.weight(5, 2, 3, 4), 3, 2, 2, nil, []int{1, 1}, nil)
	y := must(G.Mul(must(G.Mul(must(G.Mul(must(G.Reshape(images, []int{5, 18})), s.input(18, 37))), w)), must(G.Transpose(w))))
	freeze(t, w, graph.Packing{Int8: true})
	loss := must(G.Mean(must(G.Square(y)), 1))
	near(t, "gradient", meanGradient(t, s.objective(t, loss, tight)), meanGradient(t, s.objective(t, loss)), 2e-4)
}

func TestAttentionIsOneKernelOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, size := range []struct{ queries, keys, heads, groups, width int }{{5, 5, 2, 2, 4}, {19, 37, 2, 1, 36}, {1, 3, 3, 3, 2}} {
		s := newSketch[float32](1)
		q, k := must(G.Tanh(s.weight(2, size.queries, size.heads*size.width))), s.weight(2, size.keys, size.groups*size.width)
		y := must(nn.Attention(q, k, s.weight(k.Shape()...), s.input(2, size.queries, size.keys), size.heads))
		cpu, gpu := s.objective(t, y), s.objective(t, y, graph.On(d))
		losses(t, cpu, nil)
		losses(t, gpu, nil)
		near(t, "output", gpu.Output(), cpu.Output(), 1e-5)
		if devicetest.Emulated() { // attention, the heads' order, and the mean
			if n := devicetest.Count(t, func() { losses(t, gpu, nil) }).Launches; n > 3 {
				t.Errorf("%d launches:\n%s", n, gpu.Dump())
			}
		}
		likeTheCPU(t, d, s, y, 1e-5)
	}
}

func TestDecodingOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	checkCachedAttention(t, 14, 3, graph.On(d))
	s := newSketch[float32](1)
	choices := s.given([]float32{2, 0, 2, 1}, 4, 1)
	y := must(graph.GroupedProduct(must(graph.GroupedProduct(s.input(4, 40), s.input(3, 40, 2), choices)), s.input(3, 2, 9), choices))
	near(t, "grouped product", losses(t, s.objective(t, y, graph.On(d)), nil), losses(t, s.objective(t, y), nil), 1e-5)
}

func TestATableOnGPU(t *testing.T) {
	s, ids := newSketch[float32](1), make([]int, 70)
	for i := range ids {
		ids[i] = i * i % 11
	}
	cpu, gpu := likeTheCPU(t, devicetest.Open(t), s, must(G.Square(must(G.ByIndices(s.weight(11, 35), s.integers(ids, len(ids)), 0)))), 1e-6)
	want, _ := cpu.Rows(0)
	if got, table := gpu.Rows(0); !table || !slices.Equal(got, want) {
		t.Errorf("the rows are %v, want %v", got, want)
	}
	gpu.Hold()
	ids[3] = 11
	for range 2 {
		if _, err := gpu.Losses(nil); err == nil || !strings.Contains(err.Error(), "index 11 is outside a table of 11 entries") {
			t.Errorf("got %v", err)
		}
	}
	ids[3] = 10
	near(t, "losses afterwards", losses(t, gpu, nil), losses(t, cpu, nil), 1e-6)
}

func TestAFunctionOnGPU(t *testing.T) {
	d, s := devicetest.Open(t), newSketch[float32](1)
	x := s.input(2, 3)
	y, rows := must(G.Tanh(s.dense(x, 2))), s.normals(301*3)
	answer := func(opts ...graph.Option) []float32 {
		f, err := graph.NewFunction[float32](y, G.Nodes{x}, opts...)
		check(t, err)
		outputs, err := f.Append(nil, rows)
		check(t, err)
		return outputs
	}
	near(t, "outputs", answer(graph.On(d), graph.Threads(3)), answer(graph.On(nil)), 1e-5)
}

func TestAWarmRunCopiesOnlyWhatChangesOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	d, s := devicetest.Open(t), newSketch[float32](1)
	x, w, bias := s.input(4, 30), s.input(30, 20), s.input(4, 20)
	loss := must(G.Sum(must(G.Tanh(must(G.Add(must(G.Mul(must(G.Mul(x, s.weight(30, 30))), w)), bias)))), 1))
	freeze(t, w, graph.Packing{BFloat16: true})
	cpu, gpu, q := s.objective(t, loss), s.objective(t, loss, graph.On(d), graph.Gradients()), device.QueueOf(d)
	memory, err := q.Allocate(2 * 4 * gpu.Dim())
	check(t, err)
	defer memory.Free()
	q.Write(memory.Data, device.Bytes(s.flat()))
	weights, gradient := device.Elements[float32](memory.Data)[:gpu.Dim()], device.Elements[float32](memory.Data)[gpu.Dim():]
	step := func() {
		check(t, G.Let(x, tensor.New(tensor.WithShape(4, 30), tensor.WithBacking(s.normals(120)))))
		near(t, "losses", losses(t, gpu, weights), losses(t, cpu, nil), 1e-2)
		check(t, gpu.Gradient(gradient, []float32{0.25, 0.25, 0.25, 0.25}))
	}
	for range 4 {
		step()
	}
	if got := devicetest.Count(t, step); got.Calls != 2 || got.Uploaded != 4*120 || got.Downloaded != 4*(4+4) {
		t.Errorf("a warm step: %+v", got)
	}
	numbers[float32](bias.Value())[7] += 5
	step()
	got := make([]float32, gpu.Dim())
	q.Read(device.Bytes(got), device.Bytes(gradient))
	check(t, q.Wait())
	near(t, "gradient after an edit", got, meanGradient(t, cpu), 1e-2)
	check(t, d.Close())
	if _, err := gpu.Losses(weights); err == nil {
		t.Error("ran on a closed device")
	}
}

func TestProbesOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	s, loss := randomLoss[float64](2, 3)
	vectors, gpu := s.around(4), s.objective(t, loss, graph.On(d))
	near(t, "losses in a group", probeLosses(t, gpu, vectors), oneByOne(t, s.objective(t, loss), vectors), 1e-10)

	s = newSketch[float64](1)
	loss = must(G.Tanh(must(G.Mul(s.input(2, 9), s.weight(9)))))
	G.Read(loss, new(G.Value)) // which rules out a group
	vectors, gpu = s.around(3), s.objective(t, loss, graph.On(d), graph.Reads())
	want := oneByOne(t, s.objective(t, loss), vectors)
	step := func() { near(t, "losses one by one", probeLosses(t, gpu, vectors), want, 1e-10) }
	for range 3 {
		step()
	}
	if got := devicetest.Count(t, step); got.Calls != 2 || got.Launches%3 != 0 {
		t.Errorf("three warm probes: %+v", got)
	}
}

func TestRecomputationOnGPU(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(40, 8)
	for range 8 {
		x = must(G.Add(x, must(G.Dropout(must(G.Tanh(s.dense(x, 8))), 0.2))))
	}
	d, loss := devicetest.Open(t), must(G.Mean(must(G.Square(x)), 1))
	_, whole := likeTheCPU(t, d, s, loss, 1e-10)
	graph.LimitActivations(s.g, 1)
	_, limited := likeTheCPU(t, d, s, loss, 1e-10)
	if strings.Count(limited.Dump(), "tanh(") <= strings.Count(whole.Dump(), "tanh(") {
		t.Error("nothing is computed again")
	}
}

func TestTF32IsUsedOnlyWhenAskedForOnGPU(t *testing.T) {
	exact := devicetest.Open(t)
	rounding, err := cuda.Open(cuda.TF32())
	check(t, err)
	defer rounding.Close()
	s := newSketch[float32](1)
	y := must(G.Mul(s.input(128, 128), s.weight(128, 128)))
	var outputs [3][]float32
	for i, d := range []*graph.Device{nil, exact, rounding} {
		o := s.objective(t, y, graph.On(d))
		losses(t, o, nil)
		outputs[i] = o.Output()
	}
	near(t, "float32", outputs[1], outputs[0], 5e-6)
	if near(t, "TF32", outputs[2], outputs[0], 5e-3); slices.Equal(outputs[1], outputs[2]) {
		t.Error("TF32 changed nothing")
	}
}

func TestTooLittleMemoryOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	d := devicetest.Open(t)
	s, loss := randomLoss[float64](2, 3)
	o := s.objective(t, loss, graph.On(d))
	t.Setenv("STANDIN_MEMORY", "1")
	if _, err := o.Losses(nil); err == nil || !strings.Contains(err.Error(), "use a smaller batch") {
		t.Errorf("on a full card: %v", err)
	}
	t.Setenv("STANDIN_MEMORY", "1000000000")
	near(t, "losses", losses(t, o, nil), losses(t, s.objective(t, loss), nil), 1e-10)
}
