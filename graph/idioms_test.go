package graph_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chewxy/hm"
	"gonum.org/v1/gonum/floats"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// counting returns an input that holds 1, 2, 3 and so on.
func (s *sketch[T]) counting(shape ...int) *G.Node {
	data := make([]T, tensor.Shape(shape).TotalSize())
	for i := range data {
		data[i] = T(i + 1)
	}
	return s.given(data, shape...)
}

func TestResultFedBackAsInput(t *testing.T) {
	s := newSketch[float64](1)
	h := s.counting(3)
	y := must(G.Mul(s.counting(3, 3), h))
	vm := s.machine(t, nil)
	for _, want := range [][]float64{{14, 32, 50}, {228, 516, 804}, {3672, 8316, 12960}} {
		check(t, vm.RunAll())
		near(t, "y", numbers[float64](y.Value()), want, 0)
		check(t, G.Let(h, y.Value()))
	}
}

func TestPartOfAResultFedBackAsInput(t *testing.T) {
	s := newSketch[float64](1)
	h := s.counting(2)
	y := must(G.Mul(s.counting(3, 2), h))
	vm := s.machine(t, nil)
	check(t, vm.RunAll()) // 5 11 17
	tail, err := y.Value().(*tensor.Dense).Slice(G.S(1, 3))
	check(t, err)
	check(t, G.Let(h, tail))
	check(t, vm.RunAll())
	near(t, "y", numbers[float64](y.Value()), []float64{45, 101, 157}, 0)
}

func TestSubgraphRunsOnlyItself(t *testing.T) {
	s := newSketch[float64](1)
	w := s.counting(2, 2)
	hidden := must(G.Mul(w, s.counting(2)))
	prediction := must(G.Square(hidden))
	labels := G.NewVector(s.g, tensor.Float64, G.WithShape(2), G.WithName("labels"))
	cost := must(G.Sum(must(G.HadamardProd(prediction, labels))))
	gradients, err := G.Grad(cost, w)
	check(t, err)

	vm, err := graph.NewMachine(s.g.SubgraphRoots(hidden, prediction))
	check(t, err)
	check(t, vm.RunAll())
	near(t, "hidden", numbers[float64](hidden.Value()), []float64{5, 11}, 0)
	near(t, "prediction", numbers[float64](prediction.Value()), []float64{25, 121}, 0)

	check(t, G.Let(labels, tensor.New(tensor.WithBacking([]float64{1, -1}))))
	vm, err = graph.NewMachine(s.g.SubgraphRoots(cost, gradients[0]))
	check(t, err)
	check(t, vm.RunAll())
	gradient, err := w.Grad()
	check(t, err)
	near(t, "gradient", numbers[float64](gradient), []float64{10, 20, -22, -44}, 0)
}

func TestASteppedSliceKeepsEveryEntry(t *testing.T) {
	s := newSketch[float64](1)
	sum := must(G.Sum(must(G.Slice(s.train(s.counting(2, 5)), nil, G.S(0, 5, 2)))))
	want := []float64{1, 0, 1, 0, 1, 1, 0, 1, 0, 1}
	near(t, "objective's gradient", meanGradient(t, s.objective(t, sum)), want, 0)
	s.machine(t, sum)
	near(t, "sum", numbers[float64](sum.Value()), []float64{33}, 0)
	near(t, "gradient", s.gradients(t), want, 0)

	s = newSketch[float64](1)
	rows := must(G.Slice(s.counting(5, 2), G.S(0, 5, 2)))
	mean, squares := must(G.Mean(rows, 0)), must(G.Square(rows))
	s.machine(t, nil)
	near(t, "mean", numbers[float64](mean.Value()), []float64{5, 6}, 0)
	near(t, "squares", numbers[float64](squares.Value()), []float64{1, 4, 25, 36, 81, 100}, 0)
}

func TestNodesBuiltOnAWrongShapeAreRefused(t *testing.T) {
	for name, use := range map[string]func(s *sketch64, part *G.Node) (*G.Node, error){
		"add":     func(s *sketch64, part *G.Node) (*G.Node, error) { return G.Add(part, s.input(2, 2)) },
		"product": func(s *sketch64, part *G.Node) (*G.Node, error) { return G.Mul(part, s.input(2, 4)) },
		"reshape": func(_ *sketch64, part *G.Node) (*G.Node, error) { return G.Reshape(part, []int{4}) },
		"concat":  func(s *sketch64, part *G.Node) (*G.Node, error) { return G.Concat(0, part, s.input(2, 2)) },
	} {
		s := newSketch[float64](1)
		must(use(s, must(G.Slice(s.counting(2, 5), nil, G.S(0, 5, 2)))))
		if _, err := graph.NewMachine(s.g); err == nil || !strings.Contains(err.Error(), "step does not divide") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASliceMayChangeItsWidth(t *testing.T) {
	s := newSketch[float64](1)
	part := must(G.Slice(s.train(s.counting(4)), G.S(0, 2)))
	mean := must(G.Mean(part))
	vm := s.machine(t, mean)
	check(t, G.UnsafeLet(part, G.S(0, 4)))
	check(t, vm.RunAll())
	near(t, "mean", numbers[float64](mean.Value()), []float64{2.5}, 0)
	near(t, "gradient", s.gradients(t), []float64{0.25, 0.25, 0.25, 0.25}, 0)

	// A single row has lost its axis, so Mean would count wrongly once there are two.
	s = newSketch[float64](1)
	row := must(G.Slice(s.counting(3, 2), G.S(1)))
	sum := must(G.Sum(must(G.Square(row))))
	vm = s.machine(t, nil)
	check(t, G.UnsafeLet(row, G.S(0, 2)))
	check(t, vm.RunAll())
	near(t, "sum", numbers[float64](sum.Value()), []float64{30}, 0)
	must(G.Mean(row))
	if _, err := graph.NewMachine(s.g); err == nil || !strings.Contains(err.Error(), "UnsafeLet changed its width") {
		t.Errorf("got %v", err)
	}
}

func TestANodeThatAnotherMachineFilledStaysCurrent(t *testing.T) {
	s := newSketch[float64](1)
	x := s.counting(2)
	y := must(G.Square(x))
	first := s.machine(t, nil)
	must(G.Sum(must(G.Neg(y))))
	second := s.machine(t, nil)
	for i, vm := range []*graph.Machine{second, first, second} {
		numbers[float64](x.Value())[0] = float64(i + 3)
		check(t, vm.RunAll())
		near(t, "y", numbers[float64](y.Value()), []float64{float64((i + 3) * (i + 3)), 4}, 0)
	}
}

func TestARootThatGradAlsoBuilds(t *testing.T) {
	for _, before := range []bool{true, false} {
		s := newSketch[float64](1)
		z := s.train(s.given([]float64{0, math.Log(3)}, 2))
		if before {
			must(G.Sigmoid(z))
		}
		_, err := G.Grad(must(G.Mean(must(G.Softplus(z)))), z)
		check(t, err)
		prediction := must(G.Sigmoid(z))
		s.machine(t, nil)
		near(t, "prediction", numbers[float64](prediction.Value()), []float64{0.5, 0.75}, 1e-15)
	}
}

func TestACostUnderAnotherCost(t *testing.T) {
	s := newSketch[float64](1)
	a, b := s.train(s.counting(2)), s.train(s.counting(3))
	inner := must(G.Sum(must(G.Square(a))))
	outer := must(G.Mul(inner, must(G.Sum(b))))
	_, err := G.Grad(inner, a)
	check(t, err)
	_, err = G.Grad(outer, b)
	check(t, err)
	s.machine(t, nil)
	near(t, "costs", slices.Concat(numbers[float64](inner.Value()), numbers[float64](outer.Value())), []float64{5, 30}, 0)
	near(t, "gradients", s.gradients(t), []float64{2, 4, 5, 5, 5}, 0)
}

func TestAResultSurvivesItsUser(t *testing.T) {
	s := newSketch[float64](1)
	y := must(G.Neg(s.counting(2, 2)))
	vm := s.machine(t, nil)
	for _, meddle := range []func(){func() { check(t, y.Value().(*tensor.Dense).Reshape(4)) }, s.g.UnbindAllNonInputs} {
		meddle()
		check(t, vm.RunAll())
		if near(t, "y", numbers[float64](y.Value()), []float64{-1, -2, -3, -4}, 0); y.Value().Shape().Dims() != 2 {
			t.Errorf("shape %v", y.Value().Shape())
		}
	}
}

// modalDoubler notes the mode of its last run.
type modalDoubler struct {
	doubler
	state *struct{ training, ranTraining bool }
	calls int
}

func (m *modalDoubler) SetTraining(training bool) error {
	m.state.training = training
	m.calls++
	return nil
}

func (m *modalDoubler) Do(in ...G.Value) (G.Value, error) {
	m.state.ranTraining = m.state.training
	return m.doubler.Do(in...)
}

func TestEvaluationLeavesAUsersOpInItsMode(t *testing.T) {
	for _, training := range []bool{false, true} {
		op := &modalDoubler{state: &struct{ training, ranTraining bool }{training, true}}
		s := newSketch[float64](1)
		must(G.ApplyOp(op, s.input(2)))
		s.machine(t, nil, graph.Evaluation())
		if op.state.ranTraining || op.state.training != training {
			t.Errorf("an op with training %v ended as %+v", training, *op.state)
		}
	}
}

// product multiplies two vectors. Its derivative op yields one gradient, and writes the
// other into an Iop node, as Gorgonia recommends.
type product struct {
	doubler
	backward bool
}

func (p product) Arity() int {
	if p.backward {
		return 4
	}
	return 2
}

func (p product) Type() hm.Type {
	return hm.NewFnType(slices.Repeat([]hm.Type{hm.TypeVariable('a')}, p.Arity()+1)...)
}

func (product) DiffWRT(int) []bool { return []bool{true, true} }

func (p product) Do(in ...G.Value) (G.Value, error) {
	x, y := numbers[float64](in[0]), numbers[float64](in[1])
	if p.backward {
		g := numbers[float64](in[2])
		floats.MulTo(numbers[float64](in[3]), g, x)
		copy(x, g)
	}
	floats.Mul(x, y)
	return in[0], nil
}

func (product) SymDiff(in G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	second := must(G.ApplyOp(G.Iop{}, in[1]))
	first, err := G.ApplyOp(product{backward: true}, in[0], in[1], grad, second)
	return G.Nodes{first, second}, err
}

func TestAnOpMayWriteASecondGradientIntoAnIop(t *testing.T) {
	s := newSketch[float64](1)
	checkDerivatives(t, s, must(G.Sin(must(G.ApplyOp(product{}, must(G.Tanh(s.weight(3))), must(G.Exp(s.weight(3))))))))
}
