package graph_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

var packings = []graph.Packing{
	{}, {Transposed: true}, {BFloat16: true}, {Transposed: true, BFloat16: true}, {Int8: true}, {Transposed: true, Int8: true},
}

func freeze(t *testing.T, w *G.Node, packing graph.Packing) *graph.Frozen {
	t.Helper()
	frozen, err := graph.Freeze(w.Value(), packing)
	check(t, err)
	check(t, G.Let(w, frozen))
	return frozen
}

func indices(g *G.ExprGraph, ids ...int) *G.Node {
	return G.NodeFromAny(g, tensor.New(tensor.WithBacking(ids)), G.WithName("ids"))
}

// frozenUses has each way to read a 37×21 matrix w, given tuned x of 5×37 and y of 5×21.
var frozenUses = map[string]func(w, x, y *G.Node) *G.Node{
	"right": func(w, x, y *G.Node) *G.Node { return must(G.Add(must(G.Mul(x, w)), y)) },
	"right, transposed": func(w, x, y *G.Node) *G.Node {
		return must(G.Add(must(G.Mul(y, must(G.Transpose(w)))), x))
	},
	"left": func(w, x, y *G.Node) *G.Node {
		return must(G.Add(must(G.Transpose(must(G.Mul(w, must(G.Transpose(y)))))), x))
	},
	"vector": func(w, x, y *G.Node) *G.Node {
		return must(G.BroadcastAdd(x, must(G.Mul(w, must(G.Mean(y, 0)))), nil, []byte{0}))
	},
	"tied embedding": func(w, x, y *G.Node) *G.Node {
		h := must(G.Add(must(G.ByIndices(w, indices(w.Graph(), 36, 0, 7, 7, 20), 0)), y))
		return must(G.Add(must(G.Mul(h, must(G.Transpose(w)))), x))
	},
	"unpacked": func(w, x, y *G.Node) *G.Node { return must(G.Add(must(G.Mul(x, must(G.Tanh(w)))), y)) },
}

func TestFrozenMatricesGiveTheSameLossesAndGradients(t *testing.T) {
	for name, use := range frozenUses {
		for _, packing := range packings {
			t.Run(fmt.Sprint(name, packing), func(t *testing.T) {
				s := newSketch[float32](1)
				w := s.input(37, 21)
				loss := must(G.Mean(must(G.Square(use(w, s.weight(5, 37), s.weight(5, 21)))), 1))
				tolerance := 1e-5
				if packing.Int8 { // with the same rounded matrix, little else may differ
					tolerance = 2e-4
					check(t, G.Let(w, tensor.New(tensor.WithShape(37, 21), tensor.WithBacking(freeze(t, w, packing).Data()))))
				}
				plain := s.objective(t, loss)
				wantLosses, want := losses(t, plain, nil), meanGradient(t, plain)
				if freeze(t, w, packing); packing.BFloat16 {
					tolerance = 1e-2
				}
				o := s.objective(t, loss)
				near(t, "losses", losses(t, o, nil), wantLosses, tolerance)
				near(t, "gradient", meanGradient(t, o), want, tolerance)
				if strings.Contains(o.Dump(), "unpack(") != (name == "unpacked") {
					t.Errorf("the wrong ops read the packed form:\n%s", o.Dump())
				}
				if n := testing.AllocsPerRun(3, func() { _, _ = o.Losses(nil) }); n > 0 {
					t.Errorf("%v allocations in a run", n)
				}
				s.machine(t, must(G.Mean(loss)))
				near(t, "machine's gradient", s.gradients(t), want, tolerance)
			})
		}
	}
}

func TestBFloat16ErrorThroughLayers(t *testing.T) {
	const layers, width = 6, 256
	s := newSketch[float32](2)
	var matrices G.Nodes
	x := s.input(16, width)
	for range layers {
		matrices = append(matrices, s.input(width, width))
		x = must(G.Add(x, must(G.Tanh(must(G.Mul(must(G.Mul(x, matrices[len(matrices)-1])), s.constant(1/math.Sqrt(width))))))))
	}
	output := func() []float32 {
		o := s.objective(t, x)
		losses(t, o, nil)
		return o.Output()
	}
	want := output()
	for _, w := range matrices {
		if size := freeze(t, w, graph.Packing{BFloat16: true}).MemSize(); size != 2*width*width {
			t.Errorf("a matrix takes %d bytes", size)
		}
	}
	var wrong, total float64
	for i, got := range output() {
		wrong, total = math.Hypot(wrong, float64(got-want[i])), math.Hypot(total, float64(want[i]))
	}
	if share := wrong / total; share < 1e-3 || share > 5e-3 {
		t.Errorf("the error is %.2g of the output's norm", share)
	}
}

func TestFrozenDataReadsBack(t *testing.T) {
	const rows, columns = 700, 401 // several pieces
	for _, packing := range packings {
		frozen, err := graph.FreezeRows(rows, columns, packing, func(first int, dst []float32) error {
			for i := range dst {
				dst[i] = float32((first*columns + i) % 251) // exact in bfloat16
			}
			return nil
		})
		check(t, err)
		for i, x := range frozen.Data().([]float32) {
			if wrong := math.Abs(float64(x) - float64(i%251)); wrong > 0 && !packing.Int8 || wrong > 0.985 { // half of 250/127
				t.Fatalf("%+v: element %d is %v", packing, i, x)
			}
		}
	}
}

func TestRebindingAFrozenInput(t *testing.T) {
	s := newSketch[float32](5)
	w, other := s.input(3, 4), s.input(3, 4)
	loss := must(G.Sum(must(G.Mul(s.weight(2, 3), w)), 1))
	original, early := w.Value(), s.objective(t, loss)
	want := losses(t, early, nil)
	check(t, G.Let(w, freeze(t, other, graph.Packing{})))
	if _, err := early.Losses(nil); err == nil || !strings.Contains(err.Error(), "before the graph is compiled") {
		t.Errorf("frozen too late: %v", err)
	}
	tuned, err := graph.NewObjective[float32](loss, G.Nodes{w})
	check(t, err)
	if _, err := tuned.Losses(nil); err == nil || !strings.Contains(err.Error(), "cannot be tuned") {
		t.Errorf("frozen and tuned: %v", err)
	}
	o := s.objective(t, loss)
	if slices.Equal(losses(t, o, nil), want) {
		t.Error("the frozen matrix is not read")
	}
	check(t, G.Let(w, original))
	near(t, "losses after thawing", losses(t, o, nil), want, 0)
}

func TestFreezeRefusesBadInput(t *testing.T) {
	var none *tensor.Dense
	for _, v := range []G.Value{nil, none, G.NewF32(1), tensor.Ones(G.Float32, 4), tensor.Ones(G.Float64, 2, 2), tensor.Ones(G.Float32, 2, 2, 2)} {
		if _, err := graph.Freeze(v, graph.Packing{}); err == nil {
			t.Errorf("froze %T", v)
		}
	}
	broken := errors.New("broken")
	fill := func(int, []float32) error { return broken }
	for _, shape := range [][2]int{{0, 1}, {1, -1}, {1 << 20, 1 << 20}} {
		if _, err := graph.FreezeRows(shape[0], shape[1], graph.Packing{}, fill); err == nil || errors.Is(err, broken) {
			t.Errorf("%v: %v", shape, err)
		}
	}
	if _, err := graph.FreezeRows(2, 2, graph.Packing{}, fill); !errors.Is(err, broken) {
		t.Errorf("a failing fill: %v", err)
	}
	if _, err := graph.Freeze(tensor.Ones(G.Float32, 2, 2), graph.Packing{BFloat16: true, Int8: true}); err == nil {
		t.Error("froze in two precisions")
	}
	infinite := tensor.New(tensor.WithShape(1, 2), tensor.WithBacking([]float32{1, float32(math.Inf(1))}))
	if _, err := graph.Freeze(infinite, graph.Packing{Int8: true}); err == nil {
		t.Error("froze an infinity in int8")
	}
	s := newSketch[float32](6)
	w := s.input(3, 4)
	freeze(t, w, graph.Packing{})
	if _, err := s.objective(t, must(G.ByIndices(w, indices(s.g, 0, 3), 0))).Losses(nil); err == nil {
		t.Error("read row 3 of 3")
	}
}
