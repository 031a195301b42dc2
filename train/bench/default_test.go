package bench

import (
	"testing"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// BenchmarkDefaultStep times whole steps of PowerHP's default and of AdamW, in turns, on one thread.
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
			cost, weights := model.build(b)
			_, err := gorgonia.Grad(cost, weights...)
			check(b, err)
			vm, err := graph.NewMachine(cost.Graph(), graph.Threads(1))
			check(b, err)
			adamW, list := &solvers.AdamW{Rate: solvers.Constant(rate), Threads: 1}, gorgonia.NodesToValueGrads(weights)

			// So far a horizon keeps the steps tiny.
			otherCost, otherWeights := model.build(b)
			powerHP, otherList := &solvers.PowerHP{Loss: otherCost, Steps: 1 << 30, Threads: 1}, gorgonia.NodesToValueGrads(otherWeights)

			var took [2]time.Duration
			turn := func() {
				const cycle = 20 // steps in which the default does all its occasional work
				start := time.Now()
				for range cycle {
					check(b, vm.RunAll())
					check(b, adamW.Step(list))
					vm.Reset()
				}
				middle := time.Now()
				for range cycle {
					check(b, powerHP.Step(otherList))
				}
				took[0], took[1] = took[0]+middle.Sub(start), took[1]+time.Since(middle)
			}
			turn()
			took = [2]time.Duration{}
			for b.Loop() {
				turn()
			}
			b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "powerhp/adamw")
		})
	}
}
