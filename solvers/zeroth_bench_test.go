package solvers_test

import (
	"fmt"
	"math"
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

// BenchmarkSpeedUp repeats the ZoVH paper's measure, over as many seeds as iterations: at d = 10,000 and
// μ = 0.1, ZOO's 20,000 steps over the steps that ZoVH takes to reach ZOO's final value.
func BenchmarkSpeedUp(b *testing.B) {
	const dim, steps = 10_000, 20_000
	for _, c := range []struct {
		name      string
		f         *models.Function
		zoo, zovh float64 // the best rates on a grid of 1, 2 and 5; ZoVH's is η/λ
	}{
		{"quadratic", models.Ellipsoid(dim, 1), 1e-5, 2e-4}, {"levy", models.Levy(dim), 1e-5, 2e-4},
		{"rosenbrock", models.Rosenbrock(dim), 1e-8, 2e-7}, {"ackley", models.Ackley(dim), 5e-3, 0.2},
	} {
		b.Run(c.name, func(b *testing.B) {
			var speedUp, zooEnd float64
			for seed := uint64(1); b.Loop(); seed++ {
				radius := solvers.Constant(0.1)
				_, goal := descendTo(b, c.f, seed, math.Inf(-1), steps, func(loss *gorgonia.Node) gorgonia.Solver {
					return &solvers.ZOO{Loss: loss, Rate: solvers.Constant(c.zoo), Radius: radius, RawStep: true, Seed: seed}
				})
				taken, _ := descendTo(b, c.f, seed, goal, steps, func(loss *gorgonia.Node) gorgonia.Solver {
					return &solvers.ZoVH{Loss: loss, Rate: solvers.Constant(0.1 * c.zovh), Radius: radius, Literal: true, Seed: seed}
				})
				speedUp, zooEnd = speedUp+steps/float64(taken), zooEnd+goal
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(zooEnd/float64(b.N), "ZOO-value")
			b.ReportMetric(speedUp/float64(b.N), "speed-up")
		})
	}
}

// descendTo steps until f is at most goal, looking every ten steps, and returns the steps taken and the value.
func descendTo(t testing.TB, f *models.Function, seed uint64, goal float64, most int, solver func(*gorgonia.Node) gorgonia.Solver) (steps int, value float64) {
	m, err := models.NewFunction[float64](f, seed)
	if err != nil {
		t.Fatal(err)
	}
	s, model, x := solver(m.Loss), gorgonia.NodesToValueGrads(m.Weights), m.Weights[0].Value().Data().([]float64)
	for ; steps < most && (steps == 0 || value > goal); steps += 10 {
		takeSteps(t, s, model, 10)
		value = f.Value(x)
	}
	return steps, value
}
