package graph_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

// telling gives losses that show the function's arguments, for a matrix of four weights and then a scalar.
func telling(losses, w []float64, seed uint64) error {
	losses[0] += w[0] + 10*w[3]
	losses[1] += w[4] + float64(seed)
	return nil
}

func tellingLosses(t *testing.T, vectors []float64, seed uint64) []float64 {
	want := make([]float64, len(vectors)/5*2)
	for k := range len(vectors) / 5 {
		check(t, telling(want[2*k:], vectors[5*k:], seed))
	}
	return want
}

func fiveWeights() *sketch64 {
	s := newSketch[float64](1)
	s.weight(2, 2)
	s.weight()
	return s
}

func TestLossFuncGetsTheWeightsAndTheSeed(t *testing.T) {
	for _, threads := range []int{1, 3} {
		s := fiveWeights()
		loss := must(graph.LossFunc(append(s.weights, s.weights[0]), 2, telling))
		o, vectors := s.objective(t, loss, graph.Threads(threads)), s.around(7)
		for seed := range uint64(2) {
			o.Draw(seed)
			sameBits(t, "probes", probeLosses(t, o, vectors), tellingLosses(t, vectors, seed))
			sameBits(t, "at the weights", losses(t, o, nil), tellingLosses(t, s.flat(), seed))
		}

		// An objective may list the weights in another order, or only some.
		w := s.flat()
		s.weights = s.weights[1:]
		got := probeLosses(t, s.objective(t, loss, graph.Threads(threads)), []float64{7, 8})
		sameBits(t, "one weight", got, tellingLosses(t, slices.Concat(w[:4], []float64{7}, w[:4], []float64{8}), 0))
	}
}

func TestLossFuncRunsInParallel(t *testing.T) {
	s := fiveWeights()
	var met sync.WaitGroup
	met.Add(3)
	loss := must(graph.LossFunc(s.weights, 1, func(_, _ []float64, _ uint64) error {
		met.Done()
		met.Wait()
		return nil
	}))
	probeLosses(t, s.objective(t, loss, graph.Threads(3)), s.around(3))
}

func TestGroupLossFuncGetsEachProbeOnce(t *testing.T) {
	s := fiveWeights()
	var groups []int
	loss := must(graph.GroupLossFunc(s.weights, 2, 4, func(losses, w []float64, seed uint64) error {
		groups = append(groups, len(w)/5)
		copy(losses, tellingLosses(t, w, seed))
		return nil
	}))
	vectors := s.around(11)
	sameBits(t, "losses", probeLosses(t, s.objective(t, loss), vectors), tellingLosses(t, vectors, 0))
	if !slices.Equal(groups, []int{4, 4, 3}) {
		t.Errorf("groups of %v", groups)
	}
}

func TestLossFuncInALargerCost(t *testing.T) {
	s := fiveWeights()
	other := must(graph.LossFunc(s.weights, 2, func(losses, _ []float64, _ uint64) error { losses[1] = 100; return nil }))
	reward := must(G.Add(must(graph.LossFunc(s.weights, 2, telling)), other))
	o := s.objective(t, must(G.Sub(must(G.Square(s.weights[1])), must(G.Mean(reward)))))
	near(t, "losses", probeLosses(t, o, []float64{1, 0, 0, 0, 2, 0, 0, 0, 1, 3}), []float64{3, -98, -1, -94}, 1e-15)
}

func TestLossFuncErrors(t *testing.T) {
	s := fiveWeights()
	failure := errors.New("no fuel")
	loss := must(graph.LossFunc(s.weights, 1, func(_, w []float64, _ uint64) error {
		switch {
		case w[0] < 0:
			panic("crash")
		case w[0] > 0:
			return fmt.Errorf("%w at %v", failure, w[0])
		}
		return nil
	}))
	o := s.objective(t, loss, graph.Threads(4))
	at := func(firsts ...float64) error {
		_, err := o.ProbeLosses(&graph.Probes[float64]{Count: len(firsts), Write: func(w []float64, k int) { w[0] = firsts[k] }})
		return err
	}
	if err := at(0, 2, 1, -1); !errors.Is(err, failure) || !strings.HasSuffix(err.Error(), "at 2") {
		t.Errorf("got %v, want the first probe's that failed", err)
	}
	panicked := at(0, 0, -1, 0)
	check(t, at(0, 0, 0, 0))
	losses(t, o, make([]float64, 5))
	second := func(_ *G.Node, err error) error { return err }
	_, byGrad := G.Grad(must(G.Mean(loss)), s.weights...)
	for want, err := range map[string]error{
		"panicked: crash":           panicked,
		"a zeroth-order solver":     o.Gradient(make([]float64, 5), []float64{1}),
		"gives only values":         byGrad,
		"at least one sample":       second(graph.LossFunc(s.weights, 0, telling)),
		"at least one weight, and":  second(graph.LossFunc(G.Nodes{nil}, 1, telling)),
		"function is nil":           second(graph.LossFunc[float64](s.weights, 1, nil)),
		"takes float32":             second(graph.LossFunc(s.weights, 1, func(_, _ []float32, _ uint64) error { return nil })),
		"different graphs":          second(graph.LossFunc(append(fiveWeights().weights, s.weights...), 1, telling)),
		"one weight vector, not -1": second(graph.GroupLossFunc(s.weights, 1, -1, telling)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
