package models_test

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

func TestAdapter(t *testing.T) {
	g := gorgonia.NewGraph()
	matrix := func(name string, rows int, values ...float64) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(rows, len(values)/rows), tensor.WithBacking(values)), gorgonia.WithName(name))
	}
	evaluate := func(n *gorgonia.Node) []float64 {
		t.Helper()
		objective, err := graph.NewObjective[float64](n, nil)
		if err == nil {
			_, err = objective.Losses(nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		return slices.Clone(objective.Output())
	}
	x, w := matrix("x", 2, 1, 0, 2, 0, 1, -1), matrix("w", 3, 1, 2, 3, 4, 5, 6)
	if _, err := models.NewAdapter(w, 3, 1); err == nil {
		t.Error("a rank above the weight's was accepted")
	}
	adapter, err := models.NewAdapter(w, 1, 1)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := models.NewAdapter(w, 1, 2); err == nil {
		t.Error("a second adapter of the same name was accepted")
	}
	if _, err := adapter.Apply(w); err == nil {
		t.Error("an input of the wrong width was accepted")
	}
	adapted, plain := gorgonia.Must(adapter.Apply(x)), gorgonia.Must(gorgonia.Mul(x, w))
	if got := evaluate(adapted); !floats.Equal(got, evaluate(plain)) {
		t.Errorf("a new adapter changes the layer to %v", got)
	}
	copy(adapter.Down.Value().Data().([]float64), []float64{1, 2, 3})
	copy(adapter.Up.Value().Data().([]float64), []float64{10, -10})
	want := []float64{11 + 70, 14 - 70, -2 - 10, -2 + 10}
	if got := evaluate(adapted); !floats.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err := adapter.Merge(); err != nil {
		t.Fatal(err)
	}
	if a, p := evaluate(adapted), evaluate(plain); !floats.Equal(a, want) || !floats.Equal(p, want) {
		t.Errorf("after Merge: %v with the adapter and %v without, want %v", a, p, want)
	}
}
