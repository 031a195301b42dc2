package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
)

// BenchmarkTableStep times a whole step that looks up 256 random rows of a table of width 32, on one thread.
// scripts/table_speed.py runs it beside the same step in PyTorch.
func BenchmarkTableStep(b *testing.B) {
	const batch, width = 256, 32
	for _, entries := range []int{200_000, 2_000_000} {
		for _, solver := range []struct {
			name string
			make func() gorgonia.Solver
		}{
			{"SGD", func() gorgonia.Solver { return &solvers.SGD{Threads: 1} }},
			{"Auto", func() gorgonia.Solver { return &solvers.Auto{} }},
			{"SparseAdam", func() gorgonia.Solver { return &solvers.SparseAdam{Threads: 1} }},
		} {
			b.Run(fmt.Sprint(solver.name, "/", entries), func(b *testing.B) {
				g, rng, ids := gorgonia.NewGraph(), rand.New(rand.NewPCG(1, 1)), make([]int, batch)
				random := func(name string, rows int) *gorgonia.Node {
					data := make([]float32, rows*width)
					for i := range data {
						data[i] = rng.Float32() - 0.5
					}
					return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(rows, width), tensor.WithBacking(data)), gorgonia.WithName(name))
				}
				table := random("table", entries)
				rows := gorgonia.Must(layers.Embedding(table, gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking(ids)), gorgonia.WithName("ids"))))
				cost := gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Sub(rows, random("targets", batch)))))))
				_, err := gorgonia.Grad(cost, table)
				check(b, err)
				vm, err := graph.NewMachine(g, graph.Threads(1))
				check(b, err)
				s, list := solver.make(), gorgonia.NodesToValueGrads(gorgonia.Nodes{table})
				step := func() {
					for j := range ids {
						ids[j] = rng.IntN(entries)
					}
					check(b, vm.RunAll())
					check(b, s.Step(list))
				}
				for range entries / 1000 { // until the system has backed nearly every page of the solver's state
					step()
				}
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
	}
}
