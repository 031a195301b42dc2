package graph_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

// evaluated returns a node's elements, as an Objective computes them for the graph's whole batch.
func evaluated(t *testing.T, n *G.Node) []float64 {
	t.Helper()
	o, err := graph.NewObjective[float64](n, nil, graph.Evaluation())
	check(t, err)
	losses(t, o, nil)
	return slices.Clone(o.Output())
}

// rowsMix changes each row of x in turn, and looks for a change in another row of y. It leaves x as it was.
func rowsMix(t *testing.T, x, y *G.Node) (mix bool) {
	batch, data, want := x.Shape()[0], numbers[float64](x.Value()), evaluated(t, y)
	width, outputs := len(data)/batch, len(want)/batch
	for row := range batch {
		was := data[row*width]
		data[row*width] = -was
		got := evaluated(t, y)
		copy(got[row*outputs:][:outputs], want[row*outputs:])
		data[row*width], mix = was, mix || !slices.Equal(got, want)
	}
	return mix
}

// matchFirstRows requires of each number of rows what the whole batch gives for them.
func matchFirstRows(t *testing.T, f *graph.Function[float64], x, y *G.Node) {
	t.Helper()
	batch, data, want := x.Shape()[0], numbers[float64](x.Value()), evaluated(t, y)
	for rows := range batch + 1 {
		got, err := f.Append(nil, data[:rows*len(data)/batch])
		check(t, err)
		near(t, fmt.Sprint(rows, " rows"), got, want[:rows*len(want)/batch], 1e-12)
	}
}

func TestFunctionsOfRandomGraphs(t *testing.T) {
	var shortened, refused int
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			// The batch is often as long as another axis.
			s, rows, rare := newSketch[float64](seed), []int{2, 3, 4, 6, 9}[seed%5], rareSteps()
			x := s.input(rows, 2)
			layers := G.Nodes{s.dense(x, 3)}
			for range 1 + s.rng.IntN(2) {
				y := rare[s.rng.IntN(len(rare))].apply(s, must(G.Tanh(layers[len(layers)-1])))
				y = s.dense(must(G.Reshape(y, []int{rows, y.Shape().TotalSize() / rows})), 3)
				layers = append(layers, y, grow(s, y, layers))
			}
			y := must(G.Concat(1, layers...))
			f, err := graph.NewFunction[float64](y, G.Nodes{x}, graph.Verified())
			// These two mix rows that they have multiplied by zero.
			if mixes := rowsMix(t, x, y) || seed == 29 || seed == 156; mixes || err != nil {
				if refused++; !mixes || err == nil || !strings.Contains(err.Error(), "other rows") {
					t.Fatalf("the rows mix: %t; error: %v", mixes, err)
				}
				return
			}
			if matchFirstRows(t, f, x, y); f.FewestRows() == 1 {
				shortened++
			}
		})
	}
	if refused < 10 || refused+shortened < 200 {
		t.Errorf("%d graphs were compiled for one row, and %d refused", shortened, refused)
	}
}

func TestAFunctionFollowsRowsThatAreNotTheFirstAxis(t *testing.T) {
	const batch, steps = 6, 3
	s := newSketch[float64](1)
	x := s.input(batch, steps, 2)
	byStep := must(G.Reshape(must(G.Transpose(x, 1, 0, 2)), []int{steps * batch, 2}))
	hidden := must(G.Tanh(must(G.Add(s.dense(byStep, 4), s.input(steps*batch, 4)))))
	last := must(G.Slice(hidden, G.S(2*batch, 3*batch)))
	stacked := must(G.Reshape(must(G.Concat(0, last, s.input(batch, 4), last)), []int{3, batch, 4}))
	y := must(G.Transpose(stacked, 1, 0, 2))
	f, err := graph.NewFunction[float64](y, G.Nodes{x}, graph.Verified())
	check(t, err)
	if matchFirstRows(t, f, x, y); f.FewestRows() != 1 || !slices.Equal(f.Shape(), []int{3, 4}) {
		t.Errorf("it computes %d rows for one, of shape %v", f.FewestRows(), f.Shape())
	}
}

func TestAFunctionKeepsItsOwnWeightsAndStatistics(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(4, 3)
	y, _ := batchNorm(s, s.dense(x, 2))
	vm := s.machine(t, nil)
	f, err := graph.NewFunction[float64](y, G.Nodes{x})
	check(t, err)
	want := evaluated(t, y)
	clear(numbers[float64](s.weights[0].Value()))
	check(t, vm.RunAll())
	got, err := f.Append(nil, numbers[float64](x.Value()))
	check(t, err)
	near(t, "after more training", got, want, 1e-12)
}

func TestAFunctionRefusesInputsThatDoNotFit(t *testing.T) {
	s := newSketch[float32](1)
	ids, x := s.integers([]int{0, 1}, 2), s.input(2, 3)
	y := must(G.Add(must(G.ByIndices(s.weight(4, 3), ids, 0)), x))
	f, err := graph.NewFunction[float32](y, G.Nodes{ids, x})
	check(t, err)
	row := []float32{1, 2, 3}
	for want, inputs := range map[string][][]float32{
		"for 1 inputs, want 2": {{0}}, "not a whole number of rows of 3": {{0}, {1, 2}}, "has 1 rows, but": {{0, 1}, row},
		"row 0 has 0.5": {{0.5}, row}, "integers below 16777216": {{1 << 24}, row}, "outside a table of 4": {{4}, row},
	} {
		if got, err := f.Append(row[:1:1], inputs...); err == nil || !strings.Contains(err.Error(), want) || len(got) != 1 {
			t.Errorf("got %v and %v, want %q", got, err, want)
		}
	}
	if _, err := f.Append(nil, []float32{3}, row); err != nil {
		t.Errorf("after the errors: %v", err)
	}
	for want, nodes := range map[string]G.Nodes{
		"at least one input": {y}, "none of them nil": {nil, x}, "must be an input node": {y, y}, "listed twice": {y, x, x},
		"must be the batch of 2": {must(G.Sum(y)), x}, "every input must be the batch": {y, x, s.input(3)},
		"has no value": {must(G.Add(y, G.NewMatrix(s.g, G.Float32, G.WithShape(2, 3), G.WithName("unbound")))), x},
	} {
		if _, err := graph.NewFunction[float32](nodes[0], nodes[1:]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGoroutinesShareAFunctionWithAUsersOp(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(5, 3)
	y := s.dense(must(G.ApplyOp(&scratchOp{}, x)), 2)
	f, err := graph.NewFunction[float64](y, G.Nodes{x})
	check(t, err)
	matchFirstRows(t, f, x, y)
	data, want := numbers[float64](x.Value()), evaluated(t, y)
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			for range 20 {
				if got, err := f.Append(nil, data[i%5*3:][:3]); err != nil || !floats.EqualApprox(got, want[i%5*2:][:2], 1e-12) {
					t.Errorf("row %d: %v, %v", i%5, got, err)
				}
			}
		})
	}
	group.Wait()
}

// A scratchOp doubles its operand into memory of its own, which it returns every time.
type scratchOp struct {
	doubler
	scratch G.Value
}

func (op *scratchOp) Do(in ...G.Value) (G.Value, error) {
	if op.scratch == nil {
		op.scratch = in[0]
	}
	floats.ScaleTo(numbers[float64](op.scratch), 2, numbers[float64](in[0]))
	runtime.Gosched()
	return op.scratch, nil
}

func TestAFunctionReadsFrozenMatrices(t *testing.T) {
	s := newSketch[float32](1)
	x, w := s.input(5, 3), s.input(3, 4)
	y := must(G.Mul(x, w))
	o, err := graph.NewObjective[float32](y, nil)
	check(t, err)
	losses(t, o, nil)
	frozen, err := graph.Freeze(w.Value(), graph.Packing{})
	check(t, err)
	check(t, G.Let(w, frozen))
	f, err := graph.NewFunction[float32](y, G.Nodes{x}, graph.Verified())
	check(t, err)
	for _, rows := range []int{1, 5, 2} {
		got, err := f.Append(nil, numbers[float32](x.Value())[:3*rows])
		check(t, err)
		near(t, "product", got, o.Output()[:4*rows], 1e-6)
	}
}

func TestAFunctionOfADerivative(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(4, 1)
	y := must(G.Cube(x))
	for range 2 {
		gradients, err := graph.Grad(must(G.Sum(y)), x)
		check(t, err)
		y = gradients[0]
	}
	f, err := graph.NewFunction[float64](y, G.Nodes{x}, graph.Verified())
	check(t, err)
	got, err := f.Append(nil, []float64{1, -2, 5})
	check(t, err)
	near(t, "the second derivative of x³", got, []float64{6, -12, 30}, 1e-12)

	z := s.input(4, 1)
	wrong := must(G.Cube(z))
	for range 2 {
		gradients, err := G.Grad(must(G.Sum(wrong)), z)
		check(t, err)
		wrong = gradients[0]
	}
	if _, err := graph.NewFunction[float64](wrong, G.Nodes{z}); err == nil || !strings.Contains(err.Error(), "graph.Grad") {
		t.Errorf("Gorgonia's second Grad gave the error %v", err)
	}
}

func TestAFunctionAtOtherWeights(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(4, 3)
	s.weight(2)                     // which the output does not use
	gain := must(G.Exp(s.weight())) // which no row reaches
	y := must(G.HadamardProd(s.dense(must(G.Tanh(s.dense(x, 5))), 2), gain))
	f, err := graph.NewFunctionOf[float64](append(s.weights, s.weights[1]), y, G.Nodes{x})
	check(t, err)
	vectors, rows, dim := s.around(2), numbers[float64](x.Value()), len(s.flat())
	s.weights = s.weights[1:]
	o := s.objective(t, y)
	for _, w := range [][]float64{vectors[:dim], nil, vectors[dim:]} {
		losses(t, o, w[min(2, len(w)):])
		got, err := f.AppendAt(nil, w, rows[:9])
		check(t, err)
		near(t, "outputs", got, o.Output()[:6], 1e-14)
	}
	if _, err := f.AppendAt(nil, vectors, rows); err == nil {
		t.Error("took too many weights")
	}
	for _, wrong := range []*G.Node{nil, x, y} {
		if _, err := graph.NewFunctionOf[float64](G.Nodes{wrong}, y, G.Nodes{x}); err == nil {
			t.Errorf("took %v as a weight", wrong)
		}
	}
}
