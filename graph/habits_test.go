package graph_test

import (
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// counting returns an input that holds 1, 2, 3 and so on.
func counting(g *G.ExprGraph, name string, shape ...int) *G.Node {
	data := tensor.Range(tensor.Float64, 1, tensor.Shape(shape).TotalSize()+1)
	value := tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
	return G.NewTensor(g, tensor.Float64, len(shape), G.WithShape(shape...), G.WithName(name), G.WithValue(value))
}

func TestResultFedBackAsInput(t *testing.T) {
	g := G.NewGraph()
	h := counting(g, "h", 3)
	y := must(G.Mul(counting(g, "W", 3, 3), h))
	vm, err := graph.NewMachine(g)
	check(t, err)
	for _, want := range [][]float64{{14, 32, 50}, {228, 516, 804}, {3672, 8316, 12960}} {
		check(t, vm.RunAll())
		near(t, "y", numbers[float64](y.Value()), want, 0)
		check(t, G.Let(h, y.Value()))
	}
}

func TestPartOfAResultFedBackAsInput(t *testing.T) {
	g := G.NewGraph()
	h := counting(g, "h", 2)
	y := must(G.Mul(counting(g, "W", 3, 2), h))
	vm, err := graph.NewMachine(g)
	check(t, err)
	check(t, vm.RunAll()) // 5 11 17
	tail, err := y.Value().(*tensor.Dense).Slice(G.S(1, 3))
	check(t, err)
	check(t, G.Let(h, tail))
	check(t, vm.RunAll())
	near(t, "y", numbers[float64](y.Value()), []float64{45, 101, 157}, 0)
}

func TestSubgraphRunsOnlyItself(t *testing.T) {
	g := G.NewGraph()
	w := counting(g, "W", 2, 2)
	hidden := must(G.Mul(w, counting(g, "x", 2)))
	prediction := must(G.Square(hidden))
	labels := G.NewVector(g, tensor.Float64, G.WithShape(2), G.WithName("labels"))
	cost := must(G.Sum(must(G.HadamardProd(prediction, labels))))
	gradients, err := G.Grad(cost, w)
	check(t, err)

	vm, err := graph.NewMachine(g.SubgraphRoots(hidden, prediction))
	check(t, err)
	check(t, vm.RunAll())
	near(t, "hidden", numbers[float64](hidden.Value()), []float64{5, 11}, 0)
	near(t, "prediction", numbers[float64](prediction.Value()), []float64{25, 121}, 0)

	check(t, G.Let(labels, tensor.New(tensor.WithBacking([]float64{1, -1}))))
	vm, err = graph.NewMachine(g.SubgraphRoots(cost, gradients[0]))
	check(t, err)
	check(t, vm.RunAll())
	gradient, err := w.Grad()
	check(t, err)
	near(t, "gradient", numbers[float64](gradient), []float64{10, 20, -22, -44}, 0)
}

func TestSliceNeverDropsEntries(t *testing.T) {
	refused := func(err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "selects 3 entries") {
			t.Errorf("got %v, want an error that counts the entries", err)
		}
	}
	for _, slices := range [][]tensor.Slice{{G.S(0, 5, 2)}, {nil, G.S(0, 5, 2)}} {
		g := G.NewGraph()
		must(G.Sum(must(G.Slice(counting(g, "x", 5, 5), slices...))))
		_, err := graph.NewMachine(g)
		refused(err)
	}

	g := G.NewGraph()
	part := must(G.Slice(counting(g, "x", 5), G.S(0, 2)))
	sum := must(G.Sum(part))
	vm, err := graph.NewMachine(g)
	check(t, err)
	check(t, G.UnsafeLet(part, G.S(1, 4)))
	refused(vm.RunAll())
	check(t, G.UnsafeLet(part, G.S(3, 5)))
	check(t, vm.RunAll())
	near(t, "sum", numbers[float64](sum.Value()), []float64{9}, 0)
}
