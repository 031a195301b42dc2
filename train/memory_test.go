package train

import (
	"runtime"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

func TestGraphsOverFrozenWeightsShareTheirActivations(t *testing.T) {
	const width, shortest, lengths = 1024, 250, 16
	table := must(graph.Freeze(tensor.Ones(tensor.Float32, 2, width), graph.Packing{}))
	var build func(batch, length int) (*models.Model, error)
	build = func(batch, length int) (*models.Model, error) {
		g := gorgonia.NewGraph()
		tokens := gorgonia.NewMatrix(g, tensor.Int, gorgonia.WithShape(batch, length), gorgonia.WithName("tokens"))
		frozen := gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithShape(2, width), gorgonia.WithName("table"))
		w := gorgonia.NewVector(g, tensor.Float32, gorgonia.WithShape(width), gorgonia.WithName("w"), gorgonia.WithInit(gorgonia.Ones()))
		rows := must(gorgonia.ByIndices(frozen, must(gorgonia.Reshape(tokens, tensor.Shape{batch * length})), 0))
		losses := must(gorgonia.Reshape(must(gorgonia.Mul(rows, w)), tensor.Shape{batch, length}))
		return &models.Model{Inputs: gorgonia.Nodes{tokens}, Loss: losses, Weights: gorgonia.Nodes{w}, Resize: build}, gorgonia.Let(frozen, table)
	}
	var rows datasets.Sequences[int]
	for i := range 2 * lengths {
		rows = append(rows, make([]int, shortest+i/2))
	}
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, most := live(), 0.0
	task := &Task{Model: must(build(2, shortest)), Train: datasets.Fields{"tokens": rows}}
	must(Run(t.Context(), task, &solvers.SGD{}, Options{Steps: lengths, OnStep: func(int, float64) error {
		most = max(most, live()-before)
		return nil
	}}))
	if blocks := most / (4 * 2 * shortest * width); blocks > 4 {
		t.Errorf("the run held the activations of %.1f graphs", blocks)
	}
}
