package solvers_test

import (
	"math"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// simulated returns a loss that a Go function computes from four weights, which start at 1.
func simulated(f func(x float64) float64) (loss *gorgonia.Node, model []gorgonia.ValueGrad, w []float64) {
	weights := gorgonia.Nodes{gorgonia.NewVector(gorgonia.NewGraph(), gorgonia.Float64, gorgonia.WithShape(4), gorgonia.WithInit(gorgonia.Ones()))}
	loss = gorgonia.Must(graph.LossFunc(weights, 1, func(losses, w []float64, _ uint64) error {
		for _, x := range w {
			losses[0] += f(x)
		}
		return nil
	}))
	return loss, gorgonia.NodesToValueGrads(weights), weights[0].Value().Data().([]float64)
}

func stepZoVH(t *testing.T, z *solvers.ZoVH, model []gorgonia.ValueGrad, steps int) {
	t.Helper()
	for range steps {
		if err := z.Step(model); err != nil {
			t.Fatal(err)
		}
	}
}

// pitted has a local minimum near 1, and its least value at 4. Smoothing would move that, since its sides differ.
func pitted(x float64) float64 {
	bowl := math.Hypot(x-4, 0.3) - 0.3
	return min(0.85, bowl*(1+0.7*math.Tanh(x-4))) - 0.05*math.Exp(-200*(x-1)*(x-1))
}

func TestAWideSearchEndsAtTheLeastValue(t *testing.T) {
	loss, model, w := simulated(pitted)
	stepZoVH(t, &solvers.ZoVH{Loss: loss, Steps: 2000, Seed: 1}, model, 2000)
	if slices.Min(w) < 3.95 || slices.Max(w) > 4.05 {
		t.Errorf("the run ends at %.3f, want 4", w)
	}
}

func TestOnlyAPoorStartIsSearchedWidely(t *testing.T) {
	for name, c := range map[string]struct {
		f    func(float64) float64
		rate solvers.Schedule
		wide bool
	}{
		"a poor start":      {pitted, nil, true},
		"a good start":      {func(x float64) float64 { return (x - 1.1) * (x - 1.1) }, nil, false},
		"a flat score":      {func(float64) float64 { return 0 }, nil, false},
		"a rate that's set": {pitted, solvers.Constant(0.01), false},
	} {
		furthest := 0.0
		loss, model, _ := simulated(func(x float64) float64 { furthest = max(furthest, math.Abs(x-1)); return c.f(x) })
		z := &solvers.ZoVH{Loss: loss, Steps: 100, Rate: c.rate, Seed: 1, Threads: 1}
		stepZoVH(t, z, model, 1)
		furthest = 0
		if stepZoVH(t, z, model, 5); (furthest > 0.2) != c.wide {
			t.Errorf("%s: a probe went %v from the start", name, furthest)
		}
	}
}

func TestAWideSearchCarriesOnFromACheckpoint(t *testing.T) {
	var ends [2][]float64
	for i := range ends {
		loss, model, w := simulated(pitted)
		z := &solvers.ZoVH{Loss: loss, Steps: 20, Seed: 1}
		if stepZoVH(t, z, model, 10); i == 1 {
			state, err := z.MarshalBinary()
			if z = (&solvers.ZoVH{Loss: loss, Steps: 20, Seed: 1}); err == nil {
				err = z.UnmarshalBinary(state)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		stepZoVH(t, z, model, 10)
		ends[i] = w
	}
	if !slices.Equal(ends[0], ends[1]) {
		t.Errorf("the whole run ends at %v, and the resumed one at %v", ends[0], ends[1])
	}
}
