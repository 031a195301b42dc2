package bench

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/basinopt/basin/graph"
)

// BenchmarkThreads sets work on two threads beside that on one. The ceiling is what
// two unrelated runs gain from the second core, which on a virtual machine may be
// another thread of the first.
func BenchmarkThreads(b *testing.B) {
	b.Run("float32", benchmarkThreads[float32])
	b.Run("float64", benchmarkThreads[float64])
	b.Run("transformer-step", func(b *testing.B) {
		compareThreads(b, func(threads int) func() { return smallTransformer().training(b, threads) })
	})
	b.Run("transformer-forward", func(b *testing.B) {
		compareThreads(b, func(threads int) func() { return wideTransformer().forward(b, nil, graph.Threads(threads)) })
	})
}

func benchmarkThreads[T graph.Float](b *testing.B) {
	for _, w := range workloads[T]()[2:] {
		b.Run(w.name, func(b *testing.B) {
			compareThreads(b, func(threads int) func() { return stepper(b, prepare[T](b, w), "sgd", graph.Threads(threads)) })
		})
	}
}

func compareThreads(b *testing.B, newStep func(threads int) func()) {
	// Short turns let a change in the machine's speed touch all sides alike.
	const turn = 30 * time.Millisecond
	one, other, two := newStep(1), newStep(1), newStep(2)
	other()
	two()
	steps := 0
	for start := time.Now(); time.Since(start) < turn; steps++ {
		one()
	}
	repeat := func(step func()) {
		for range steps {
			step()
		}
	}
	both := func() {
		var group sync.WaitGroup
		group.Go(func() { repeat(other) })
		repeat(one)
		group.Wait()
	}
	var took [3][]float64
	for b.Loop() {
		for i, run := range []func(){func() { repeat(one) }, func() { repeat(two) }, both} {
			start := time.Now()
			run()
			took[i] = append(took[i], time.Since(start).Seconds())
		}
	}
	median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
	b.ReportMetric(median(took[0])/median(took[1]), "speed-up")
	b.ReportMetric(2*median(took[0])/median(took[2]), "ceiling")
}
