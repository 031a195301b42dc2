package solvers_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"gorgonia.org/gorgonia"
)

// BenchmarkZoVHStep sets a step on the quadratic beside drawing its 30,000 normals with math/rand/v2.
func BenchmarkZoVHStep(b *testing.B) {
	const dim, burst = 10_000, 50
	for name, build := range map[string]func(*models.Function, uint64) (*models.Model, error){
		"float32": models.NewFunction[float32], "float64": models.NewFunction[float64],
	} {
		b.Run(name, func(b *testing.B) {
			m, err := build(models.Ellipsoid(dim, 1), 1)
			if err != nil {
				b.Fatal(err)
			}
			solver, model := &solvers.ZoVH{Loss: m.Loss, Steps: 1 << 30, Threads: 1}, gorgonia.NodesToValueGrads(m.Weights)
			rng, normals := rand.New(rand.NewPCG(1, 2)), make([]float64, 3*dim)
			var stepping, drawing time.Duration
			for b.Loop() {
				start := time.Now()
				takeSteps(b, solver, model, burst)
				middle := time.Now()
				for range burst {
					for i := range normals {
						normals[i] = rng.NormFloat64()
					}
				}
				stepping, drawing = stepping+middle.Sub(start), drawing+time.Since(middle)
			}
			b.ReportMetric(float64(stepping)/float64(b.N*burst), "ns/op")
			b.ReportMetric(float64(stepping)/float64(drawing), "×rand")
		})
	}
}

// BenchmarkZoVHMemory reports the memory beyond inference with ten million weights, once the history is full.
func BenchmarkZoVHMemory(b *testing.B) {
	for _, size := range [][2]int{{3, 4}, {8, 8}} {
		b.Run(fmt.Sprintf("K=%d,N=%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(extraCopies(b, 10_000_000, solvers.ZoVH{Queries: size[0], History: size[1]}, size[1]+1), "copies")
			}
		})
	}
}
