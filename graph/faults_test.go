package graph_test

import (
	"log"
	"math"
	"os"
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

func TestAWrongDerivativeUnderTwoCosts(t *testing.T) {
	for _, shared := range []bool{false, true} {
		s := newSketch[float64](1)
		a, b := s.train(s.given([]float64{1, 2}, 2)), s.train(s.given([]float64{4, 8}, 2))
		_, err := G.Grad(must(G.Sum(must(G.Log2(a)))), a)
		check(t, err)
		second, wrt := must(G.Log2(b)), G.Nodes{b}
		if shared {
			second, wrt = must(G.Add(second, must(G.Square(a)))), G.Nodes{a, b}
		}
		_, err = G.Grad(must(G.Sum(second)), wrt...)
		check(t, err)
		if !shared {
			s.machine(t, nil)
			near(t, "gradients", s.gradients(t), []float64{math.Log2E, math.Log2E / 2, math.Log2E / 4, math.Log2E / 8}, 1e-12)
		} else if _, err = graph.NewMachine(s.g); err == nil || !strings.Contains(err.Error(), "two costs") {
			t.Errorf("got %v", err)
		}
	}
}

func TestByIndicesScattersItsGradient(t *testing.T) {
	for _, c := range []struct {
		shape []int
		axis  int
		want  []float64
	}{
		{[]int{5}, 0, []float64{0, 1, 0, 2, 0}},
		{[]int{2, 4}, 1, []float64{0, 1, 0, 2, 0, 1, 0, 2}},
		{[]int{2, 4, 2}, 1, []float64{0, 0, 1, 1, 0, 0, 2, 2, 0, 0, 1, 1, 0, 0, 2, 2}},
	} {
		s := newSketch[float64](1)
		cost := must(G.Sum(must(G.ByIndices(s.weight(c.shape...), s.integers([]int{3, 1, 3}, 3), c.axis))))
		near(t, "objective's gradient", meanGradient(t, s.objective(t, cost)), c.want, 1e-15)
		s.machine(t, cost)
		near(t, "machine's gradient", s.gradients(t), c.want, 0)
	}
}

func TestAnIndexOutsideTheTableIsAnError(t *testing.T) {
	for _, index := range []int{-1, 3, 1<<40 + 1} {
		s := newSketch[float32](1)
		o := s.objective(t, must(G.ByIndices(s.weight(3, 2), s.integers([]int{0, index}, 2), 0)))
		if _, err := o.Losses(nil); err == nil || !strings.Contains(err.Error(), "outside a table of 3") {
			t.Errorf("index %d: got %v", index, err)
		}
	}
}

// Gorgonia's forward pass is wrong for these, or its Grad fails. The values are worked by hand.
func TestOpsThatGorgoniaGetsWrong(t *testing.T) {
	for name, c := range map[string]struct {
		build  func(s *sketch64) *G.Node
		want   []float64
		noGrad bool
	}{
		"average pool": {build: func(s *sketch64) *G.Node {
			return must(G.AveragePool2D(s.train(s.counting(1, 2, 2, 6)), []int{2, 3}, []int{0, 0}, []int{1, 2}))
		}, want: []float64{5, 7, 17, 19}},
		"padded average pool": {build: func(s *sketch64) *G.Node {
			return must(G.AveragePool2D(s.train(s.counting(2, 1, 2, 2)), []int{2, 2}, []int{0, 1}, []int{1, 1}))
		}, want: []float64{1, 2.5, 1.5, 3, 6.5, 3.5}},
		"global pool": {build: func(s *sketch64) *G.Node {
			return must(G.GlobalAveragePool2D(s.train(s.counting(2, 2, 2, 3))))
		}, want: []float64{3.5, 9.5, 15.5, 21.5}, noGrad: true},
		"max of rank five": {build: func(s *sketch64) *G.Node {
			return must(G.Max(s.train(s.counting(2, 1, 2, 1, 3)), 4))
		}, want: []float64{3, 6, 9, 12}, noGrad: true},
		"sparsemax of columns": {build: func(s *sketch64) *G.Node {
			return must(G.Sparsemax(s.train(s.given([]float64{0.5, 3, 0.3, 1, -2, 2.5}, 3, 2)), 0))
		}, want: []float64{0.6, 0.75, 0.4, 0, 0, 0.25}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			y := c.build(s)
			o := s.objective(t, y)
			losses(t, o, nil)
			near(t, "output", o.Output(), c.want, 1e-12)
			loss := must(G.Sin(must(G.HadamardProd(y, s.input(y.Shape()...)))))
			if !c.noGrad {
				checkDerivatives(t, s, loss)
				return
			}
			_, want := checkObjective(t, s, loss)
			must(G.Mean(loss))
			check(t, graph.NewLispMachine(s.g).RunAll())
			near(t, "the Lisp machine's gradient", s.gradients(t), want, 1e-5)
		})
	}
}

func TestDiagFlat(t *testing.T) {
	s := newSketch[float64](1)
	o, _ := checkObjective(t, s, must(G.DiagFlat(s.train(s.counting(2)))))
	losses(t, o, nil)
	near(t, "output", o.Output(), []float64{1, 0, 0, 2}, 0)
}

// pathsTo sums the probability of every path of classes that collapses to the labels.
func pathsTo(labels []int, frames, classes int, logProb func(t, class int) float64) (total float64) {
	for path := range int(math.Pow(float64(classes), float64(frames))) {
		var spelt []int
		sum := 0.0
		for t := range frames {
			spelt, sum, path = append(spelt, path%classes), sum+logProb(t, path%classes), path/classes
		}
		if slices.Equal(slices.DeleteFunc(slices.Compact(spelt), func(class int) bool { return class == 0 }), labels) {
			total += math.Exp(sum)
		}
	}
	return total
}

func TestCTCLossSumsOverAllPaths(t *testing.T) {
	labels, frames := [][]int{{1, 1}, {}, {2, 1, 2}}, []int{4, 2, 5}
	for _, reduction := range []G.Reduction{G.ReductionMean, G.ReductionSum} {
		for _, padded := range []bool{false, true} {
			s := newSketch[float64](1)
			logProbs, targets := s.weight(5, 3, 3), s.integers(slices.Concat(labels...), 5)
			if padded {
				targets = s.integers([]int{1, 1, 9, 9, 9, 9, 2, 1, 2}, 3, 3)
			}
			want := 0.0
			for i := range labels {
				loss := -math.Log(pathsTo(labels[i], frames[i], 3, func(t, class int) float64 { return s.flat()[t*9+i*3+class] }))
				if reduction == G.ReductionMean {
					loss /= float64(3 * max(1, len(labels[i])))
				}
				want += loss
			}
			cost := must(G.CTCLoss(logProbs, targets, s.integers(frames, 3), s.integers([]int{2, 0, 3}, 3), reduction))
			o := checkDerivatives(t, s, cost)
			near(t, "loss", losses(t, o, nil), []float64{want}, 1e-12)
		}
	}
}

func TestAnInnerDerivativeIsCorrectedToo(t *testing.T) {
	s := newSketch[float64](1)
	w := s.train(s.given([]float64{1, 2}, 2))
	inner := must(G.Square(w))
	gradients, err := G.Grad(must(G.Sum(must(G.Add(must(G.Log2(inner)), w)))), w)
	check(t, err)
	var read G.Value
	G.Read(inner.Deriv(), &read)
	s.machine(t, nil)
	near(t, "inner derivative", numbers[float64](read), []float64{math.Log2E, math.Log2E / 4}, 1e-12)

	vm, err := graph.NewMachine(s.g.SubgraphRoots(gradients[0]))
	check(t, err)
	check(t, vm.RunAll())
	near(t, "from a subgraph without the cost", s.gradients(t), []float64{1 + 2*math.Log2E, 1 + math.Log2E}, 1e-12)
}

func TestGraphsBuiltWronglyGetAWarning(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	gates := func(s *sketch64, units, taken int) (y *G.Node) {
		all := s.dense(s.input(2, 3), 4*units)
		y = s.input(2, units)
		for i := range taken {
			y = must(G.Add(y, must(G.Slice(all, nil, G.S(i*units, (i+1)*units)))))
		}
		return y
	}
	for i, c := range []struct {
		build func(s *sketch64) *G.Node
		want  string
	}{
		{func(s *sketch64) *G.Node { return must(G.BinaryXent(must(G.SoftMax(s.weight(2, 3))), s.input(2, 3))) }, "log-softmax"},
		{func(s *sketch64) *G.Node { return must(G.Log(must(G.SoftMax(s.weight(2, 3))))) }, ""},
		{func(s *sketch64) *G.Node {
			p := must(G.SoftMax(s.weight(2, 3)))
			return must(G.Add(must(G.Log2(p)), must(G.Log(p))))
		}, "log-softmax"},
		{func(s *sketch64) *G.Node { return must(G.Log2(must(G.SoftMax(s.weight(2, 3))))) }, ""},
		{func(s *sketch64) *G.Node { return must(G.LogSumExp(s.weight(3), 0)) }, "LogSumExp"},
		{func(s *sketch64) *G.Node { return gates(s, 128, 4) }, "multiple of 256"},
		{func(s *sketch64) *G.Node { return gates(s, 100, 4) }, ""},
		{func(s *sketch64) *G.Node { return gates(s, 128, 1) }, ""},
		{func(s *sketch64) *G.Node { return must(G.Slice(s.weight(1024, 2), G.S(0, 256))) }, ""},
	} {
		logged.Reset()
		s := newSketch[float64](1)
		s.machine(t, must(G.Sum(c.build(s))))
		if got := logged.String(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("case %d logged %q, want %q", i, got, c.want)
		}
	}
}
