package bench

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/basinopt/basin/graph"
)

// BenchmarkThreads sets the MLP's step on two threads beside that on one. The
// ceiling is what two unrelated runs gain from the second core, which on a virtual
// machine may be another thread of the first.
func BenchmarkThreads(b *testing.B) {
	b.Run("float32", benchmarkThreads[float32])
	b.Run("float64", benchmarkThreads[float64])
}

func benchmarkThreads[T graph.Float](b *testing.B) {
	// Short turns let a change in the machine's speed touch all sides alike.
	const steps = 50
	turn := func(threads int) func() {
		step := stepper(b, prepare[T](b, mlp[T]("", 128, 784, 128)), "sgd", graph.Threads(threads))
		return func() {
			for range steps {
				step()
			}
		}
	}
	one, other, two := turn(1), turn(1), turn(2)
	both := func() {
		var group sync.WaitGroup
		group.Go(other)
		one()
		group.Wait()
	}
	var took [3][]float64
	for b.Loop() {
		for i, run := range []func(){one, two, both} {
			start := time.Now()
			run()
			took[i] = append(took[i], time.Since(start).Seconds())
		}
	}
	median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
	b.ReportMetric(median(took[0])/median(took[1]), "speed-up")
	b.ReportMetric(2*median(took[0])/median(took[2]), "ceiling")
}
