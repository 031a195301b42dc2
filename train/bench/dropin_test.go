package bench

import (
	"fmt"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

type machineMaker func(*gorgonia.ExprGraph, ...gorgonia.VMOpt) gorgonia.VM

// sideBySide times Gorgonia's tape and then ours, on the step that prepare makes of each.
func sideBySide(b *testing.B, prepare func(*testing.B, machineMaker) (step func())) (tape float64) {
	b.Run("tape", func(b *testing.B) {
		tape = measure(b, prepare(b, func(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) gorgonia.VM {
			return gorgonia.NewTapeMachine(g, opts...)
		}))
	})
	b.Run("basin", func(b *testing.B) {
		took := measure(b, prepare(b, func(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) gorgonia.VM {
			return graph.NewTapeMachine(g, opts...)
		}))
		if tape > 0 {
			b.ReportMetric(tape/took, "tape/basin")
		}
	})
	return tape
}

// BenchmarkDropIn changes only the package's name: both sides use Gorgonia's solver.
func BenchmarkDropIn(b *testing.B) {
	b.Run("float32", benchmarkDropIn[float32])
	b.Run("float64", benchmarkDropIn[float64])
}

func benchmarkDropIn[T graph.Float](b *testing.B) {
	for _, w := range workloads[T]() {
		b.Run(w.name, func(b *testing.B) {
			sideBySide(b, func(b *testing.B, newVM machineMaker) func() {
				m := prepare[T](b, w)
				_, err := gorgonia.Grad(gorgonia.Must(gorgonia.Mean(m.Loss)), m.Weights...)
				check(b, err)
				vm := newVM(m.Loss.Graph(), gorgonia.BindDualValues(m.Weights...))
				solver, weights := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(rate)), gorgonia.NodesToValueGrads(m.Weights)
				return func() {
					check(b, vm.RunAll())
					check(b, solver.Step(weights))
					vm.Reset()
				}
			})
		})
	}
}

// BenchmarkLookup reads 512 rows of an embedding table of width 64. The stand-in's time is that of its new memory.
func BenchmarkLookup(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			prepare := func(b *testing.B, newVM machineMaker) func() {
				g, ids := gorgonia.NewGraph(), make([]int, 512)
				for i := range ids {
					ids[i] = i * 7919 % rows
				}
				table := gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithShape(rows, 64), gorgonia.WithName("table"), gorgonia.WithInit(gorgonia.Ones()))
				gorgonia.Must(gorgonia.ByIndices(table, gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking(ids)), gorgonia.WithName("ids")), 0))
				vm := newVM(g)
				return func() {
					check(b, vm.RunAll())
					vm.Reset()
				}
			}
			tape := sideBySide(b, prepare)
			b.Run("machine", func(b *testing.B) {
				took := measure(b, prepare(b, func(g *gorgonia.ExprGraph, _ ...gorgonia.VMOpt) gorgonia.VM {
					vm, err := graph.NewMachine(g)
					check(b, err)
					return vm
				}))
				b.ReportMetric(tape/took, "tape/machine")
			})
		})
	}
}
