package solvers_test

import (
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

// Without clipping each weight moves by itself, so a solver for each small tensor is the twin.
func TestThreadsShareALargeUpdate(t *testing.T) {
	edges := []int{0, 1, 300_002, 300_075, 799_999}
	vector := func(x []float32) gorgonia.Value { return tensor.New(tensor.WithBacking(x)) }
	for name, newSolver := range map[string]func(threads int) gorgonia.Solver{
		"SGD":      func(n int) gorgonia.Solver { return &solvers.SGD{Threads: n} },
		"momentum": func(n int) gorgonia.Solver { return &solvers.SGD{Momentum: 0.9, Threads: n} },
		"Adam":     func(n int) gorgonia.Solver { return &solvers.Adam{WeightDecay: 0.1, Threads: n} },
		"AdamW":    func(n int) gorgonia.Solver { return &solvers.AdamW{Threads: n} },
	} {
		run := func(threads, together int) []float32 {
			w, grad := make([]float32, slices.Max(edges)), make([]float32, slices.Max(edges))
			random.Normal(w, 1, 0)
			var model []gorgonia.ValueGrad
			for i, end := range edges[1:] {
				model = append(model, given{value: vector(w[edges[i]:end]), grad: vector(grad[edges[i]:end])})
			}
			for some := range slices.Chunk(model, together) {
				solver := newSolver(threads)
				for step := range uint64(2) {
					random.Normal(grad, 2+step, 0)
					takeSteps(t, solver, some, 1)
				}
			}
			return w
		}
		want := run(1, 1)
		for _, threads := range []int{1, 3} {
			if !slices.Equal(run(threads, len(edges)), want) {
				t.Errorf("%s on %d threads gives other weights", name, threads)
			}
		}
		if _, model := freeVector([]float32{1}); newSolver(-1).Step([]gorgonia.ValueGrad{given{value: model[0].Value(), grad: vector([]float32{1})}}) == nil {
			t.Errorf("%s accepts negative Threads", name)
		}
	}
}
