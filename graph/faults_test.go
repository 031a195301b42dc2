package graph_test

import (
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// These are cases in which Gorgonia's tape machine goes wrong.

func TestSoftMaxTakesEachRowsOwnMaximum(t *testing.T) {
	s := newSketch[float32](1)
	soft := must(G.SoftMax(s.given([]float32{110, 0, 0, 1}, 2, 2)))
	log := must(G.LogSoftMax(s.given([]float32{0, 0, 95, 1}, 2, 2)))
	s.machine(t, nil)
	near(t, "SoftMax", numbers[float32](soft.Value()), []float32{1, 0, 0.2689414, 0.7310586}, 1e-6)
	near(t, "LogSoftMax", numbers[float32](log.Value()), []float32{-0.6931472, -0.6931472, 0, -94}, 1e-6)
}

func TestSoftMaxOfAColumn(t *testing.T) {
	for _, axes := range [][]int{nil, {1}} {
		s := newSketch[float64](1)
		s.machine(t, must(G.Sum(must(G.SoftMax(s.weight(4, 1), axes...)))))
		near(t, "gradient of a constant sum", s.gradients(t), make([]float64, 4), 1e-15)

		for _, softmax := range []func(*G.Node, ...int) (*G.Node, error){G.SoftMax, G.LogSoftMax} {
			s = newSketch[float64](1)
			checkDerivatives(t, s, must(G.HadamardProd(must(softmax(s.weight(4, 1), axes...)), s.input(4, 1))))
		}
	}
}

func TestDropout(t *testing.T) {
	const n = 4000
	run := func(p float64, opts ...graph.Option) (first, second []float64) {
		s := newSketch[float64](1)
		// A kept zero has a gradient too, though its output looks dropped.
		s.machine(t, must(G.Sum(must(G.Dropout(s.train(s.given(make([]float64, n), n)), p)))), opts...)
		first = slices.Clone(s.gradients(t))
		m := s.machine(t, nil, opts...)
		check(t, m.RunAll())
		return first, s.gradients(t)
	}
	first, second := run(0.2)
	kept := 0
	for _, g := range first {
		if g == 1.25 {
			kept++
		} else if g != 0 {
			t.Fatalf("gradient %v, want 0 or 1.25", g)
		}
	}
	if kept < 0.77*n || kept > 0.83*n {
		t.Errorf("kept %d of %d at p = 0.2", kept, n)
	}
	again, _ := run(0.2)
	reseeded, _ := run(0.2, graph.Seed(9))
	if !slices.Equal(first, again) || slices.Equal(first, second) || slices.Equal(first, reseeded) {
		t.Error("masks should follow from the seed and the number of runs")
	}
	ones := slices.Repeat([]float64{1}, n)
	first, _ = run(0)
	near(t, "gradient at p = 0", first, ones, 0)
	first, _ = run(0.5, graph.Evaluation())
	near(t, "gradient in evaluation", first, ones, 0)
	first, _ = run(1)
	near(t, "gradient at p = 1", first, make([]float64, n), 0)
}

func reshapedInput() (s *sketch64, x, cost *G.Node) {
	s = newSketch[float64](1)
	x = s.given([]float64{1, -2, 3, -4}, 4)
	shifted := must(G.Add(must(G.Reshape(x, tensor.Shape{2, 2})), s.constant(1)))
	return s, x, must(G.Mean(must(G.Mul(shifted, s.weight(2)))))
}

func TestInputsAreNeverWritten(t *testing.T) {
	s, x, cost := reshapedInput()
	meanGradient(t, s.objective(t, cost))
	s.machine(t, cost)
	meanGradient(t, s.objective(t, cost))
	near(t, "input", numbers[float64](x.Value()), []float64{1, -2, 3, -4}, 0)
}

func TestAnInputThatTheTapeOverwroteIsAnError(t *testing.T) {
	s, x, cost := reshapedInput()
	o := s.objective(t, cost)
	want := losses(t, o, nil)
	check(t, G.NewTapeMachine(s.g).RunAll())
	for range 2 {
		if _, err := o.Losses(nil); err == nil || !strings.Contains(err.Error(), "drop RunAll") {
			t.Fatalf("got %v with input %v", err, x.Value())
		}
	}
	copy(numbers[float64](x.Value()), []float64{1, -2, 3, -4})
	near(t, "losses once the input is refilled", losses(t, o, nil), want, 0)
}

func TestWeightsThatShareAGradientBothMove(t *testing.T) {
	s := newSketch[float64](1)
	a, b := s.train(s.given([]float64{1, 2}, 2)), s.train(s.given([]float64{3, 4}, 2))
	m := s.machine(t, must(G.Sum(must(G.Square(must(G.Add(a, b)))))))
	solver := G.NewVanillaSolver(G.WithLearnRate(0.125))
	for range 2 {
		check(t, m.RunAll())
		check(t, solver.Step(G.NodesToValueGrads(s.weights)))
	}
	near(t, "weights", s.flat(), []float64{-0.5, -0.25, 1.5, 1.75}, 1e-15)
}

func TestAConstantGradientIsNeverHandedToASolver(t *testing.T) {
	for range 2 { // the second graph would see Gorgonia's shared constant 1 zeroed
		s := newSketch[float64](1)
		v, offset := s.train(s.given([]float64{3}, 1)), s.train(s.given([]float64{0}))
		s.machine(t, must(G.Add(must(G.Sum(must(G.Square(v)))), offset)))
		near(t, "gradients", s.gradients(t), []float64{6, 1}, 0)
		check(t, G.NewVanillaSolver(G.WithLearnRate(0.5)).Step(G.NodesToValueGrads(s.weights)))
		near(t, "weights", s.flat(), []float64{0, -0.5}, 0)
	}
}

func TestGorgoniasConventionsAtKinks(t *testing.T) {
	s := newSketch[float64](1)
	kink, tie := s.train(s.given([]float64{0, -1}, 2)), s.train(s.given([]float64{2, 2, 1}, 3))
	s.machine(t, must(G.Add(must(G.Sum(must(G.Rectify(kink)))), must(G.Max(tie)))))
	near(t, "gradients", s.gradients(t), []float64{1, 0, 1, 1, 0}, 0)
}

func TestAWrongDerivativeUnderTwoCostsIsRefused(t *testing.T) {
	s := newSketch[float64](1)
	for range 2 {
		w := s.weight(2)
		_, err := G.Grad(must(G.Sum(must(G.Log2(w)))), w)
		check(t, err)
	}
	if _, err := graph.NewMachine(s.g); err == nil || !strings.Contains(err.Error(), "log2") {
		t.Errorf("got %v", err)
	}
}
