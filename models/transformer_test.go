package models_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/models"
)

func TestTransformerEqualsPyTorch(t *testing.T) {
	t.Run("float32", func(t *testing.T) { equalsPyTorch[float32](t, 2e-5) })
	t.Run("float64", func(t *testing.T) { equalsPyTorch[float64](t, 1e-10) })
}

// equalsPyTorch compares with the file that scripts/transformer_reference.py writes.
func equalsPyTorch[T models.Float](t *testing.T, tolerance float64) {
	var want struct {
		Model              models.Transformer
		Tokens, Next       []int
		Losses             []T
		Weights, Gradients map[string][]T
	}
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	compare := func(what string, got, want []T) {
		t.Helper()
		if !slices.EqualFunc(got, want, func(a, b T) bool { return math.Abs(float64(a-b)) <= tolerance }) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	file, err := os.ReadFile("testdata/transformer.json")
	check(err, json.Unmarshal(file, &want))
	m, err := models.NewTransformer[T](want.Model, len(want.Losses), 1)
	check(err)
	if len(m.Weights) != len(want.Weights) {
		t.Fatalf("%d weights, want %d", len(m.Weights), len(want.Weights))
	}
	var gradients []T
	for _, w := range m.Weights {
		copy(dense.Memory[T](w.Value()), want.Weights[w.Name()])
		gradients = append(gradients, want.Gradients[w.Name()]...)
	}
	for node, ids := range map[*gorgonia.Node][]int{m.Input: want.Tokens, m.Target: want.Next} {
		check(gorgonia.Let(node, tensor.New(tensor.WithShape(node.Shape()...), tensor.WithBacking(ids))))
	}

	o, err := graph.NewObjective[T](m.Loss, m.Weights)
	check(err)
	losses, err := o.Losses(nil)
	check(err)
	compare("losses", losses, want.Losses)
	got := make([]T, o.Dim())
	check(o.Gradient(got, slices.Repeat([]T{1 / T(len(losses))}, len(losses))))
	compare("gradient", got, gradients)
	if fallbacks := o.Fallbacks(); len(fallbacks) > 0 {
		t.Errorf("%q fell back", fallbacks)
	}

	_, err = gorgonia.Grad(gorgonia.Must(gorgonia.Mean(m.Loss)), m.Weights...)
	check(err)
	tape := gorgonia.NewTapeMachine(m.Loss.Graph(), gorgonia.BindDualValues(m.Weights...))
	check(tape.RunAll(), tape.Close())
	for _, w := range m.Weights {
		gradient, err := w.Grad()
		check(err)
		compare("on the tape, the gradient of "+w.Name(), dense.Memory[T](gradient), want.Gradients[w.Name()])
	}
}

func TestTransformerRefusesImpossibleSizes(t *testing.T) {
	for _, sizes := range [][5]int{{}, {9, 4, 6, 4, 1}, {9, 4, 6, 2, 0}, {0, 4, 6, 2, 1}, {9, -1, 6, 2, 1}, {9, 4, 0, 2, 1}, {9, 1 << 20, 6, 2, 1}, {9, 4, 6, 2, 1 << 30}} {
		spec := models.Transformer{Vocabulary: sizes[0], Length: sizes[1], Width: sizes[2], Heads: sizes[3], Blocks: sizes[4]}
		if _, err := models.NewTransformer[float32](spec, 2, 1); err == nil {
			t.Errorf("%+v was built", spec)
		}
	}
}

func TestATransformersSampleGradientsTakeOnePass(t *testing.T) {
	const batch = 3
	m, err := models.NewTransformer[float64](models.Transformer{Vocabulary: 5, Length: 4, Width: 6, Heads: 2, Blocks: 2}, batch, 1)
	if err != nil {
		t.Fatal(err)
	}
	for node, ids := range map[*gorgonia.Node][]int{m.Input: {0, 1, 1, 4, 2, 2, 3, 0, 4, 3, 1, 0}, m.Target: {1, 1, 4, 2, 2, 3, 0, 4, 3, 1, 0, 2}} {
		err = errors.Join(err, gorgonia.Let(node, tensor.New(tensor.WithShape(node.Shape()...), tensor.WithBacking(ids))))
	}
	o, compileErr := graph.NewObjective[float64](m.Loss, m.Weights)
	if err := errors.Join(err, compileErr); err != nil {
		t.Fatal(err)
	}
	_, err = o.Losses(nil)
	rows, want := make([]float64, batch*o.Dim()), make([]float64, batch*o.Dim())
	err = errors.Join(err, o.SampleGradients(rows))
	if passes := tally.Of(m.Loss.Graph()).Backward.Load(); passes != 1 {
		t.Errorf("%d backward passes", passes)
	}
	for j := range batch {
		c := make([]float64, batch)
		c[j] = 1
		err = errors.Join(err, o.Gradient(want[j*o.Dim():][:o.Dim()], c))
	}
	if err != nil || !floats.EqualApprox(rows, want, 1e-12) {
		t.Errorf("the rows differ from the gradients taken one by one (%v)", err)
	}
}
