package graph_test

import (
	"testing"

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
