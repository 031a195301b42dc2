package bench

import (
	"runtime"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// heldBy returns the bytes that stay alive with the result of build.
func heldBy(build func() any) float64 {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only unlinks the contents of pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := live()
	defer runtime.KeepAlive(build())
	return live() - before
}

// BenchmarkZoVHTransformerMemory sets what ZoVH holds, once its history is full, beside inference
// and one copy of the tuned weights.
func BenchmarkZoVHTransformerMemory(b *testing.B) {
	const batch, steps = 8, 5
	shape := models.Transformer{Vocabulary: 8192, Length: 32, Width: 256, Heads: 4, Blocks: 4}
	model := func() *models.Model {
		m, err := models.NewTransformer[float32](shape, batch, 1)
		check(b, err)
		ids := make([]int, batch*shape.Length)
		for i := range ids {
			ids[i] = 31 * i % shape.Vocabulary
		}
		for _, n := range []*G.Node{m.Input, m.Target} {
			check(b, G.Let(n, tensor.New(tensor.WithShape(batch, shape.Length), tensor.WithBacking(ids))))
		}
		return m
	}
	for name, tuned := range map[string]func(all G.Nodes) G.Nodes{
		"all":         func(all G.Nodes) G.Nodes { return all },
		"embedding":   func(all G.Nodes) G.Nodes { return all[:1] },
		"second-half": func(all G.Nodes) G.Nodes { return all[len(all)/2:] },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				inference := heldBy(func() any {
					m := model()
					o, err := graph.NewObjective[float32](m.Loss, nil)
					check(b, err)
					_, err = o.Losses(nil)
					check(b, err)
					return []any{m, o}
				})
				var weights float64
				tuning := heldBy(func() any {
					m := model()
					for _, w := range tuned(m.Weights) {
						weights += float64(4 * w.Shape().TotalSize())
					}
					solver := &solvers.ZoVH{Loss: m.Loss, Steps: steps}
					for range steps {
						check(b, solver.Step(G.NodesToValueGrads(tuned(m.Weights))))
					}
					return []any{m, solver}
				})
				b.ReportMetric(inference/1e6, "MB-inference")
				b.ReportMetric(weights/1e6, "MB-tuned")
				b.ReportMetric(tuning/1e6, "MB-held")
				b.ReportMetric(tuning/(inference+weights), "held/(inference+tuned)")
			}
		})
	}
}
