package bench

import (
	"testing"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// BenchmarkDefaultStep times whole steps of Auto, of PowerHP while it explores, and of AdamW, in turns, on one thread.
func BenchmarkDefaultStep(b *testing.B) {
	type build func(*testing.B) (cost *gorgonia.Node, weights gorgonia.Nodes)
	of := func(m *models.Model) (*gorgonia.Node, gorgonia.Nodes) {
		return gorgonia.Must(gorgonia.Mean(m.Loss)), m.Weights
	}
	for _, model := range []struct {
		name  string
		build build
	}{
		{"mlp", func(b *testing.B) (*gorgonia.Node, gorgonia.Nodes) {
			return of(prepare[float32](b, workloads[float32]()[2]))
		}},
		{"cnn", func(b *testing.B) (*gorgonia.Node, gorgonia.Nodes) {
			return of(prepare[float32](b, workloads[float32]()[3]))
		}},
		{"transformer", func(*testing.B) (*gorgonia.Node, gorgonia.Nodes) {
			t := smallTransformer()
			cost := t.cost()
			return cost, t.weights
		}},
	} {
		b.Run(model.name, func(b *testing.B) {
			onMachine := func(s gorgonia.Solver) func() {
				cost, weights := model.build(b)
				_, err := gorgonia.Grad(cost, weights...)
				check(b, err)
				vm, err := graph.NewMachine(cost.Graph(), graph.Threads(1))
				check(b, err)
				list := gorgonia.NodesToValueGrads(weights)
				return func() {
					check(b, vm.RunAll())
					check(b, s.Step(list))
				}
			}
			// So far a horizon, and so small a scale, keep the steps tiny.
			cost, weights := model.build(b)
			powerHP, list := &solvers.PowerHP{Loss: cost, Steps: 1 << 30, RateScale: 1e-4, Threads: 1}, gorgonia.NodesToValueGrads(weights)
			steps := [3]func(){
				onMachine(&solvers.AdamW{Rate: solvers.Constant(rate), Threads: 1}),
				onMachine(&solvers.Auto{Steps: 1 << 30}),
				func() { check(b, powerHP.Step(list)) },
			}

			var took [len(steps)]time.Duration
			turn := func() {
				const cycle = 20 // steps in which the defaults do all their occasional work
				for i, step := range steps {
					start := time.Now()
					for range cycle {
						step()
					}
					took[i] += time.Since(start)
				}
			}
			turn()
			clear(took[:])
			for b.Loop() {
				turn()
			}
			b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "auto/adamw")
			b.ReportMetric(took[2].Seconds()/took[0].Seconds(), "powerhp/adamw")
		})
	}
}
