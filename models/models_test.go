package models

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// elementsOf copes with Gorgonia's habit of giving a one-element result as a scalar.
func elementsOf(v gorgonia.Value) []float64 {
	if x, ok := v.Data().(float64); ok {
		return []float64{x}
	}
	return slices.Clone(v.Data().([]float64))
}

func bindTo(t *testing.T, n *gorgonia.Node, values []float64) {
	t.Helper()
	if err := gorgonia.Let(n, tensor.New(tensor.WithShape(n.Shape()...), tensor.WithBacking(slices.Clone(values)))); err != nil {
		t.Fatal(err)
	}
}

// onTape returns the per-sample losses from Gorgonia's own machine, which also runs the backward pass.
func onTape(t *testing.T, m *Model, x, y []float64) []float64 {
	t.Helper()
	var losses gorgonia.Value
	gorgonia.Read(m.Loss, &losses)
	if _, err := gorgonia.Grad(gorgonia.Must(gorgonia.Mean(m.Loss)), m.Weights...); err != nil {
		t.Fatal(err)
	}
	bindTo(t, m.Input, x)
	bindTo(t, m.Target, y)
	vm := gorgonia.NewTapeMachine(m.Loss.Graph(), gorgonia.BindDualValues(m.Weights...))
	defer vm.Close()
	if err := vm.RunAll(); err != nil {
		t.Fatal(err)
	}
	return elementsOf(losses)
}

func wave(n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = math.Sin(float64(i*i + 1))
	}
	return x
}

// affine returns x·w + bias for a row-major w.
func affine(x, w, bias []float64) []float64 {
	out := slices.Clone(bias)
	for i, v := range x {
		for j := range out {
			out[j] += v * w[i*len(out)+j]
		}
	}
	return out
}

func rectified(x []float64) []float64 {
	for i := range x {
		x[i] = max(x[i], 0)
	}
	return x
}

func crossEntropy(logits, target []float64) (loss float64) {
	var sum float64
	for _, z := range logits {
		sum += math.Exp(z)
	}
	for i, z := range logits {
		loss += target[i] * (math.Log(sum) - z)
	}
	return loss
}

// convolved is one stage of the CNN on a 4×4 image with one channel.
func convolved(image, filters []float64) []float64 {
	out := make([]float64, len(filters)/9*4)
	for at := range len(filters) / 9 * 16 {
		filter, row, col := at/16, at/4%4, at%4
		var sum float64
		for k := range 9 {
			if r, c := row+k/3-1, col+k%3-1; r >= 0 && r < 4 && c >= 0 && c < 4 {
				sum += image[r*4+c] * filters[filter*9+k]
			}
		}
		cell := &out[filter*4+row/2*2+col/2]
		*cell = max(*cell, sum)
	}
	return out
}

func TestLossesMatchTheirFormulas(t *testing.T) {
	square := func(x float64) float64 { return x * x }
	network := func(net Network) func(int) (*Model, error) {
		return func(batch int) (*Model, error) { return NewNetwork[float64](net, batch, 1) }
	}
	for name, c := range map[string]struct {
		build func(batch int) (*Model, error)
		loss  func(x, y []float64, w [][]float64) float64
	}{
		"phase retrieval": {func(batch int) (*Model, error) { return PhaseRetrieval[float64](5, batch, 1) },
			func(x, y []float64, w [][]float64) float64 {
				return square(square(affine(x, w[0], []float64{0})[0]) - y[0])
			}},
		"student": {func(batch int) (*Model, error) { return Student[float64](2, 4, batch, 1) },
			func(x, y []float64, w [][]float64) float64 {
				h := rectified(affine(x, w[0], []float64{0, 0}))
				return square(h[0]+h[1]-y[0]) / 2
			}},
		"factorization": {func(batch int) (*Model, error) { return Factorization[float64](3, 4, 2, batch, 1) },
			func(x, y []float64, w [][]float64) float64 {
				u, v := affine(x[:3], w[0], []float64{0, 0}), affine(x[3:], w[1], []float64{0, 0})
				return square(u[0]*v[0] + u[1]*v[1] - y[0])
			}},
		"linear": {network(Network{Shape: []int{4}}),
			func(x, y []float64, w [][]float64) float64 { return square(affine(x, w[0], w[1])[0] - y[0]) }},
		"one feature": {network(Network{Shape: []int{1}}),
			func(x, y []float64, w [][]float64) float64 { return square(affine(x, w[0], w[1])[0] - y[0]) }},
		"logistic": {network(Network{Shape: []int{4}, Classes: 2}),
			func(x, y []float64, w [][]float64) float64 { return crossEntropy(affine(x, w[0], w[1]), y) }},
		"mlp": {network(Network{Shape: []int{4}, Hidden: []int{5}, Classes: 3}),
			func(x, y []float64, w [][]float64) float64 {
				return crossEntropy(affine(rectified(affine(x, w[0], w[1])), w[2], w[3]), y)
			}},
		"cnn": {network(Network{Shape: []int{1, 4, 4}, Filters: []int{2}, Classes: 3}),
			func(x, y []float64, w [][]float64) float64 {
				return crossEntropy(affine(convolved(x, w[0]), w[1], w[2]), y)
			}},
	} {
		for _, batch := range []int{1, 3} {
			t.Run(name, func(t *testing.T) {
				m, err := c.build(batch)
				if err != nil {
					t.Fatal(err)
				}
				var w [][]float64
				for _, weight := range m.Weights {
					w = append(w, wave(weight.Shape().TotalSize()))
					bindTo(t, weight, w[len(w)-1])
				}
				x, y := wave(m.Input.Shape().TotalSize()), wave(m.Target.Shape().TotalSize())
				got := onTape(t, m, x, y)
				if len(got) != batch {
					t.Fatalf("%d losses for a batch of %d", len(got), batch)
				}
				for i := range batch {
					f, k := len(x)/batch, len(y)/batch
					if want := c.loss(x[i*f:][:f], y[i*k:][:k], w); !(math.Abs(got[i]-want) <= 1e-12) {
						t.Errorf("batch %d, sample %d: loss %v, want %v", batch, i, got[i], want)
					}
				}
			})
		}
	}
}

func TestDropoutAndBatchNormRunOnTheTape(t *testing.T) {
	net := Network{Shape: []int{2, 5, 4}, Filters: []int{3}, Hidden: []int{4}, Classes: 3, Dropout: 0.2, BatchNorm: true}
	m, err := NewNetwork[float64](net, 2, 1)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, w := range m.Weights {
		names = append(names, w.Name())
	}
	// Saved models depend on these names.
	if got, want := strings.Join(names, " "), "conv1.weight conv1.scale conv1.shift dense1.weight dense1.scale dense1.shift output.weight output.bias"; got != want {
		t.Errorf("weights %s, want %s", got, want)
	}
	for _, loss := range onTape(t, m, wave(80), []float64{1, 0, 0, 0, 0, 1}) {
		if !(loss > 0 && loss < 100) {
			t.Errorf("loss %v", loss)
		}
	}
}

func TestTheStartDependsOnTheSeedAlone(t *testing.T) {
	start := func(batch int, seed uint64) []float64 {
		m, err := PhaseRetrieval[float64](10_000, batch, seed)
		if err != nil {
			t.Fatal(err)
		}
		return elementsOf(m.Weights[0].Value())
	}
	first := start(2, 1)
	if !slices.Equal(first, start(7, 1)) || slices.Equal(first, start(2, 2)) {
		t.Error("the start must change with the seed and not with the batch")
	}
	var variance float64
	for _, w := range first {
		variance += w * w / 10_000
	}
	if math.Abs(variance/0.01-1) > 0.05 {
		t.Errorf("variance %v, want 1/√d = 0.01", variance)
	}
}

func TestBadNetworksAreErrors(t *testing.T) {
	for want, net := range map[string]Network{
		"no Shape":           {},
		"must be positive":   {Shape: []int{-2, -2}},
		"dense1":             {Shape: []int{4}, Hidden: []int{0}},
		"product at most":    {Shape: []int{1 << 20}, Hidden: []int{1 << 20}},
		"at least 2 classes": {Shape: []int{4}, Classes: 1},
		"dropout must":       {Shape: []int{4}, Hidden: []int{3}, Dropout: 1},
		"need a hidden":      {Shape: []int{4}, BatchNorm: true},
		"need images":        {Shape: []int{4}, Filters: []int{2}},
		"halved 3 times":     {Shape: []int{1, 4, 4}, Filters: []int{2, 2, 2}},
	} {
		if _, err := NewNetwork[float32](net, 2, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error %v, want %q", net, err, want)
		}
	}
}
