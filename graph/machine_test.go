package graph_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

func network[T graph.Float](seed uint64, batch, inputs, hidden int) (s *sketch[T], x, output, cost *G.Node) {
	s = newSketch[T](seed)
	x = s.input(batch, inputs)
	output = s.dense(must(G.Tanh(s.dense(x, hidden))), 2)
	return s, x, output, must(G.Mean(must(G.Square(must(G.Sub(output, s.input(batch, 2)))))))
}

func TestMachineTrainsLikeTheTape(t *testing.T) {
	train := func(newVM func(*sketch64) G.VM) (results []float64) {
		s, x, output, cost := network[float64](1, 4, 3, 5)
		var predicted, seen G.Value
		G.Read(output, &predicted)
		G.Read(cost, &seen)
		_, err := G.Grad(cost, s.weights...)
		check(t, err)
		vm, solver := newVM(s), G.NewAdamSolver(G.WithLearnRate(0.1))
		for step := range 6 {
			if step%2 == 0 {
				check(t, G.Let(x, tensor.New(tensor.WithShape(4, 3), tensor.WithBacking(s.normals(12)))))
			} else {
				copy(numbers[float64](x.Value()), s.normals(12))
			}
			check(t, vm.RunAll())
			results = slices.Concat(results, numbers[float64](predicted), numbers[float64](seen), numbers[float64](cost.Value()))
			check(t, solver.Step(G.NodesToValueGrads(s.weights)))
			vm.Reset()
		}
		check(t, vm.Close())
		return append(results, s.flat()...)
	}
	tape := func(s *sketch64) G.VM { return G.NewTapeMachine(s.g, G.BindDualValues(s.weights...)) }
	want := train(tape)
	near(t, "results", train(func(s *sketch64) G.VM { return s.machine(t, nil) }), want, 1e-12)
	near(t, "results after a tape has run", train(func(s *sketch64) G.VM {
		check(t, tape(s).RunAll())
		return s.machine(t, nil)
	}), want, 1e-12)
}

func TestRunAllReplacesGradientsAndAllocatesNothing(t *testing.T) {
	s, _, output, cost := network[float32](1, 40, 30, 50)
	var read G.Value
	G.Read(output, &read)
	m := s.machine(t, must(G.Add(cost, s.weight())))
	want := slices.Clone(s.gradients(t))
	if n := testing.AllocsPerRun(5, func() { _ = m.RunAll() }); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
	near(t, "gradients", s.gradients(t), want, 0)
}

func TestTheGraphGainsNoNode(t *testing.T) {
	s, _, _, cost := network[float64](1, 4, 3, 5)
	before := len(s.g.AllNodes())
	meanGradient(t, s.objective(t, cost))
	s.machine(t, nil)
	if after := len(s.g.AllNodes()); after != before || s.weights[0].Deriv() != nil {
		t.Errorf("%d nodes became %d", before, after)
	}
}

func TestThreadsChangeNoBit(t *testing.T) {
	s, _, _, cost := network[float32](1, 200, 300, 130)
	want := meanGradient(t, s.objective(t, cost, graph.Threads(1)))
	near(t, "gradient", meanGradient(t, s.objective(t, cost, graph.Threads(3))), want, 0)
}

func TestInputsMayBeViews(t *testing.T) {
	big := func() *tensor.Dense {
		return tensor.New(tensor.WithShape(3, 3), tensor.WithBacking([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8}))
	}
	slice := func(slices ...tensor.Slice) G.Value {
		v, err := big().Slice(slices...)
		check(t, err)
		return v
	}
	transposed := big()
	check(t, transposed.T())
	for name, c := range map[string]struct {
		value G.Value
		want  []float64
	}{
		"rows":       {slice(G.S(1, 3)), []float64{3, 4, 5, 6, 7, 8}},
		"columns":    {slice(nil, G.S(1, 3)), []float64{1, 2, 4, 5, 7, 8}},
		"one column": {slice(nil, G.S(1)), []float64{1, 4, 7}},
		"transposed": {transposed, []float64{0, 3, 6, 1, 4, 7, 2, 5, 8}},
		"column-major": {
			tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float64{0, 1, 2, 3, 4, 5})), []float64{0, 1, 2, 3, 4, 5},
		},
	} {
		s := newSketch[float64](1)
		x := s.input(c.value.Shape()...)
		y := must(G.Abs(x))
		var read G.Value
		G.Read(x, &read)
		check(t, G.Let(x, c.value))
		s.machine(t, nil)
		near(t, name, numbers[float64](y.Value()), c.want, 0)
		near(t, name+", read", numbers[float64](read), c.want, 0)
	}
}

func TestASliceMayBeRebound(t *testing.T) {
	s := newSketch[float64](1)
	row := must(G.Slice(s.train(s.given([]float64{1, 2, 3, 4}, 2, 2)), G.S(0)))
	cost := must(G.Sum(must(G.Square(row))))
	o, m := s.objective(t, cost), s.machine(t, cost)
	check(t, G.UnsafeLet(row, G.S(1)))
	check(t, m.RunAll())
	near(t, "machine's gradient", s.gradients(t), []float64{0, 0, 6, 8}, 0)
	near(t, "objective's gradient", meanGradient(t, o), []float64{0, 0, 6, 8}, 0)
}

func TestSetAssignsAfterTheRun(t *testing.T) {
	s := newSketch[float64](1)
	counter := s.given([]float64{1, 2}, 2)
	G.Set(counter, must(G.Add(counter, s.constant(1))))
	check(t, s.machine(t, nil).RunAll())
	near(t, "counter", numbers[float64](counter.Value()), []float64{3, 4}, 0)
}

func TestOtherElementTypes(t *testing.T) {
	s := newSketch[float64](1)
	x := s.given([]float64{1, -2}, 2)
	positive := must(G.Gt(x, s.constant(0), false))
	small := G.NodeFromAny(s.g, tensor.New(tensor.WithBacking([]float32{3, 4})), G.WithName("small"))
	squares := must(G.Square(small))
	m := s.machine(t, nil)
	if got := positive.Value().Data().([]bool); !slices.Equal(got, []bool{true, false}) {
		t.Errorf("comparison: %v", got)
	}
	near(t, "float32 among float64", numbers[float32](squares.Value()), []float32{9, 16}, 0)
	if got := m.Fallbacks(); !slices.Equal(got, []string{"square"}) {
		t.Errorf("fallbacks: %v", got)
	}
}

func TestRandomNodes(t *testing.T) {
	const n = 20000
	for node, want := range map[*G.Node][]float64{
		G.UniformRandomNode(G.NewGraph(), G.Float64, 1, 3, n):     {2, 2 / math.Sqrt(12)},
		G.GaussianRandomNode(G.NewGraph(), G.Float64, -1, 2, n):   {-1, 2},
		G.BinomialRandomNode(G.NewGraph(), G.Float64, 4, 0.25, n): {1, math.Sqrt(0.75)},
	} {
		m := (&sketch64{g: node.Graph()}).machine(t, nil)
		first := slices.Clone(numbers[float64](node.Value()))
		mean, deviation := stat.MeanStdDev(first, nil)
		near(t, "mean and deviation", []float64{mean, deviation}, want, 0.03)
		if check(t, m.RunAll()); slices.Equal(first, numbers[float64](node.Value())) {
			t.Errorf("%v drew the same twice", node.Op())
		}
	}
}

func TestMachineErrors(t *testing.T) {
	broken := errors.New("broken")
	for want, build := range map[string]func(s *sketch64){
		`input "x" has no value`: func(s *sketch64) {
			must(G.Square(G.NewVector(s.g, G.Float64, G.WithShape(2), G.WithName("x"))))
		},
		"want a dense tensor or a scalar of float64": func(s *sketch64) {
			x := s.input()
			must(G.Square(x))
			check(t, G.Let(x, float32(1)))
		},
		"op double: broken": func(s *sketch64) { must(G.ApplyOp(doubler{func() error { return broken }}, s.input(2))) },
		"op double: panic":  func(s *sketch64) { must(G.ApplyOp(doubler{func() error { panic("no") }}, s.input(2))) },
	} {
		s := newSketch[float64](1)
		build(s)
		m, err := graph.NewMachine(s.g)
		check(t, err)
		if err := m.RunAll(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := graph.NewMachine(nil); err == nil {
		t.Error("a nil graph was accepted")
	}
	if _, err := graph.NewMachine(G.NewGraph(), graph.Threads(-1)); err == nil {
		t.Error("negative threads were accepted")
	}
}
