package models

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

func matrix[T Float](g *gorgonia.ExprGraph, name string, rows int, values ...T) *gorgonia.Node {
	return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(rows, len(values)/rows), tensor.WithBacking(values)), gorgonia.WithName(name))
}

func TestWeightsRoundTripWithStatistics(t *testing.T) {
	path, net := filepath.Join(t.TempDir(), "w.safetensors"), Network{Shape: []int{3}, Hidden: []int{4, 2}, BatchNorm: true}
	from, _ := NewNetwork[float64](net, 8, 1)
	to, _ := NewNetwork[float64](net, 2, 2)
	statistics := graph.Statistics(from.Loss.Graph())
	for name, values := range statistics {
		for i := range values {
			values[i] = float64(len(name)+i) / 3
		}
	}
	if err := graph.SetStatistics(from.Loss.Graph(), statistics); err != nil || len(statistics) != 4 {
		t.Fatal(err, statistics)
	}
	if err := SaveWeights(path, from.Weights); err != nil {
		t.Fatal(err)
	}
	storage := to.Weights[0].Value().Data().([]float64)
	if err := LoadWeights(path, to.Weights); err != nil {
		t.Fatal(err)
	}
	for i, w := range to.Weights {
		if !reflect.DeepEqual(w.Value().Data(), from.Weights[i].Value().Data()) {
			t.Errorf("%s differs", w.Name())
		}
	}
	if got := graph.Statistics(to.Loss.Graph()); !reflect.DeepEqual(got, statistics) {
		t.Errorf("statistics %v, want %v", got, statistics)
	}
	if !reflect.DeepEqual(storage, from.Weights[0].Value().Data()) {
		t.Error("the weights were not overwritten in place")
	}
}

func TestWeightsOfAnyKind(t *testing.T) {
	path, g := filepath.Join(t.TempDir(), "w.safetensors"), gorgonia.NewGraph()
	view := tensor.New(tensor.WithShape(2, 3), tensor.WithBacking([]float32{1, 2, 3, 4, 5, 6}))
	if err := view.T(); err != nil {
		t.Fatal(err)
	}
	scalar := gorgonia.NodeFromAny(g, 0.5, gorgonia.WithName("s"))
	saved := gorgonia.Nodes{gorgonia.NodeFromAny(g, view, gorgonia.WithName("t")), scalar, scalar, matrix(g, "b", 1, 7.0, 8), matrix(g, "one", 1, 9.0)}
	if err := SaveWeights(path, saved); err != nil {
		t.Fatal(err)
	}
	g = gorgonia.NewGraph()
	unbound := gorgonia.Nodes{
		gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithShape(3, 2), gorgonia.WithName("t")),
		gorgonia.NewScalar(g, tensor.Float32, gorgonia.WithName("s")),
		gorgonia.NewVector(g, tensor.Float32, gorgonia.WithShape(2), gorgonia.WithName("b")),
		gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("one")),
	}
	if err := LoadWeights(path, unbound); err != nil {
		t.Fatal(err)
	}
	for i, want := range []any{[]float64{1, 4, 2, 5, 3, 6}, float32(0.5), []float32{7, 8}, 9.0} {
		if got := unbound[i].Value().Data(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %v, want %v", unbound[i].Name(), got, want)
		}
	}
}

func TestWeightsRefused(t *testing.T) {
	path, g := filepath.Join(t.TempDir(), "w.safetensors"), gorgonia.NewGraph()
	a, b := matrix(g, "a", 1, 1.0, 2), matrix(g, "b", 2, 1.0, 2, 3, 4, 5, 6)
	if err := SaveWeights(path, gorgonia.Nodes{a, b}); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(path)
	for want, weights := range map[string]gorgonia.Nodes{
		"empty":            nil,
		"has no name":      {gorgonia.NewScalar(g, tensor.Float64)},
		"has no value":     {gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("c"))},
		"is taken":         {a, matrix(g, "a", 3, 1.0, 2, 3)},
		"not an input":     {gorgonia.Must(gorgonia.Neg(a))},
		"different graphs": {a, matrix(gorgonia.NewGraph(), "z", 1, 1.0)},
	} {
		if err := SaveWeights(path, weights); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	g = gorgonia.NewGraph()
	a = matrix(g, "a", 1, 0.0, 0)
	for _, c := range []struct {
		file  string
		other *gorgonia.Node
		want  string
	}{
		{string(whole), matrix(g, "b", 3, 1.0, 2, 3, 4, 5, 6), "shape [2 3] in the file and [3 2] is expected; check WeightFile.Transposed"},
		{string(whole), matrix(g, "c", 1, 1.0), `no tensor "c"`},
		{string(whole[:len(whole)-1]), a, "not a whole"},
		{strings.Replace(string(whole), `"1"`, `"2"`, 1), a, "version"},
	} {
		if err := os.WriteFile(path, []byte(c.file), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := LoadWeights(path, gorgonia.Nodes{a, c.other}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if !slices.Equal(a.Value().Data().([]float64), []float64{0, 0}) {
			t.Errorf("%s: a failed load changed a weight", c.want)
		}
	}
}
