package graph_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// around returns vectors near the weights' values, one after another.
func (s *sketch[T]) around(count int) (vectors []T) {
	for range count {
		for _, x := range s.flat() {
			vectors = append(vectors, x+T(0.1*s.rng.NormFloat64()))
		}
	}
	return vectors
}

func probesOf[T graph.Float](vectors []T, dim int) *graph.Probes[T] {
	return &graph.Probes[T]{Count: len(vectors) / dim, Write: func(w []T, k int) { copy(w, vectors[k*dim:]) }}
}

func probeLosses[T graph.Float](t testing.TB, o *graph.Objective[T], vectors []T) []T {
	t.Helper()
	l, err := o.ProbeLosses(probesOf(vectors, o.Dim()))
	check(t, err)
	return slices.Clone(l)
}

func oneByOne[T graph.Float](t testing.TB, o *graph.Objective[T], vectors []T) (all []T) {
	t.Helper()
	for w := range slices.Chunk(vectors, o.Dim()) {
		all = append(all, losses(t, o, w)...)
	}
	return all
}

func sameBits[T graph.Float](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(x, y T) bool { return math.Float64bits(float64(x)) == math.Float64bits(float64(y)) }) {
		t.Fatalf("%s: %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// checkGroups compares groups of several sizes with one-by-one evaluation, first for all the weights and then for a
// few, with some of the other matrices frozen.
func checkGroups[T graph.Float](t *testing.T, s *sketch[T], loss *G.Node) {
	t.Helper()
	for range 2 {
		o, vectors := s.objective(t, loss, graph.Seed(3)), s.around(9)
		want := oneByOne(t, o, vectors)
		for _, size := range []int{2, 9} {
			got, err := o.GroupLosses(vectors[:size*o.Dim()])
			check(t, err)
			sameBits(t, fmt.Sprint("a group of ", size), got, want[:size*o.Samples()])
		}
		sameBits(t, "ProbeLosses", probeLosses(t, o, vectors), want)

		s.rng.Shuffle(len(s.weights), func(i, j int) { s.weights[i], s.weights[j] = s.weights[j], s.weights[i] })
		kept := 1 + len(s.weights)/4
		for _, w := range s.weights[kept:] {
			if w.Dtype() == G.Float32 && w.Dims() == 2 && s.rng.IntN(2) == 0 {
				frozen, err := graph.Freeze(w.Value().(*tensor.Dense), packings[s.rng.IntN(len(packings))])
				check(t, err)
				check(t, G.Let(w, frozen))
			}
		}
		s.weights = s.weights[:kept]
	}
}

func TestGroupsOfProbesOnRandomGraphs(t *testing.T) {
	for seed := range uint64(69) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows := []int{2, 3, 37, 301}[seed%4]
			single, loss := randomLoss[float32](seed, rows)
			checkGroups(t, single, loss)
			double, loss := randomLoss[float64](seed, rows)
			checkGroups(t, double, loss)
			double, loss, _ = anyOpsLoss(seed)
			checkGroups(t, double, loss)
		})
	}
}

// A product's kernel follows its shape and layout, and a long sum is split.
func TestGroupsOfProbesInProducts(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSketch[float32](seed)
			m, n, k := pick(s, 1, 2, 7, 40), pick(s, 1, 3, 8, 70), pick(s, 1, 5, 64, 600)
			matrix := func(rows, cols int) *G.Node {
				if rows > 1 && cols > 1 && s.rng.IntN(2) == 0 {
					return must(G.Transpose(s.weight(cols, rows)))
				}
				return s.weight(rows, cols)
			}
			y := must(G.Mul(matrix(m, k), matrix(k, n)))
			checkGroups(t, s, must(G.Mean(must(G.Tanh(must(G.Mul(y, s.constant(0.05))))))))
		})
	}
}

// adapted returns the loss of a low-rank change to the last of three frozen layers, which Dropout precedes.
func adapted(t testing.TB, s *sketch[float32], x *G.Node) *G.Node {
	width := x.Shape()[1]
	layer := func(x *G.Node) *G.Node {
		w := s.input(width, width)
		frozen, err := graph.Freeze(w.Value().(*tensor.Dense), graph.Packing{})
		check(t, err)
		check(t, G.Let(w, frozen))
		return must(G.Tanh(must(G.Mul(x, w))))
	}
	h := must(G.Dropout(layer(x), 0.5))
	h = must(G.Add(h, must(G.Mul(must(G.Mul(h, s.weight(width, 2))), s.weight(2, width)))))
	return must(G.Mean(layer(h), 1))
}

func TestGroupsShareWorkWithinABoundOnMemory(t *testing.T) {
	const width, count = 512, 48
	s := newSketch[float32](1)
	x := s.input(4, width)
	o := s.objective(t, adapted(t, s, x))
	vectors := s.around(count)
	want, probes := oneByOne(t, o, vectors), probesOf(vectors, o.Dim())
	write, saved := probes.Write, slices.Clone(numbers[float32](x.Value()))
	probes.Write = func(w []float32, k int) {
		if write(w, k); k == count-1 {
			clear(numbers[float32](x.Value())) // shows whether the first layer runs again
		}
	}
	got, err := o.ProbeLosses(probes)
	check(t, err)
	sameBits(t, "losses", got, want)
	if group := len(probes.Buffer) / o.Dim(); group < 4 || len(probes.Buffer) > 2*width*width/8 {
		t.Errorf("groups of %d", group)
	}
	if slices.Equal(probeLosses(t, o, vectors), want) {
		t.Error("the next call did not read the input")
	}
	copy(numbers[float32](x.Value()), saved)
	probes.Write = write
	if n := testing.AllocsPerRun(3, func() { _, _ = o.ProbeLosses(probes) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
	for _, count := range []int{0, 1, 2, 7, 17, 33, 47} {
		sameBits(t, fmt.Sprint(count, " probes"), probeLosses(t, o, vectors[:count*o.Dim()]), want[:count*o.Samples()])
	}
}

func TestProbesOfALargeModelTakeOneCopy(t *testing.T) {
	s := newSketch[float32](1)
	o := s.objective(t, s.dense(s.input(4, 300), 300))
	probes := probesOf(s.around(3), o.Dim())
	_, err := o.ProbeLosses(probes)
	if check(t, err); len(probes.Buffer) != o.Dim() {
		t.Errorf("a buffer of %d for %d weights", len(probes.Buffer), o.Dim())
	}
}

func TestProbesKeepTheMeaningOfOpsAndReads(t *testing.T) {
	s := newSketch[float64](2)
	var order strings.Builder
	first := must(G.ApplyOp(doubler{func() error { return order.WriteByte('a') }}, s.dense(s.input(4, 3), 2)))
	o := s.objective(t, must(G.ApplyOp(doubler{func() error { return order.WriteByte('b') }}, first)))
	if probeLosses(t, o, s.around(3)); order.String() != "ababab" {
		t.Errorf("the ops ran as %s", &order)
	}

	s = newSketch[float64](3)
	loss := must(G.Sum(s.dense(s.input(4, 3), 2), 1))
	var read G.Value
	G.Read(loss, &read)
	o = s.objective(t, loss, graph.Reads())
	all := probeLosses(t, o, s.around(3))
	check(t, o.Commit())
	sameBits(t, "the Read", numbers[float64](read), all[8:])
}

func TestProbesLeaveBatchNormToCommit(t *testing.T) {
	var statistics [2]string
	for i, evaluate := range []func(testing.TB, *graph.Objective[float64], []float64) []float64{oneByOne[float64], probeLosses[float64]} {
		s := newSketch[float64](4)
		y, _ := batchNorm(s, s.dense(s.input(5, 3), 2))
		o := s.objective(t, y)
		evaluate(t, o, s.around(4))
		check(t, o.Commit())
		statistics[i] = fmt.Sprint(graph.Statistics(s.g))
	}
	if statistics[0] != statistics[1] {
		t.Errorf("got %s, want %s", statistics[1], statistics[0])
	}
}
