package layers_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

var compositions = flag.Int("compositions", 30, "random compositions of layers to try")

// A part is a layer from (2, 3, 4) to (2, 3, 4). w has a vector, a matrix and an LSTM's weights.
type part struct {
	build func(x, y *gorgonia.Node, w gorgonia.Nodes) (*gorgonia.Node, error)
	twin  func(x, y []float64, w [][]float64) []float64
}

var parts = []part{
	{func(x, y *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) { return gorgonia.Add(x, y) },
		func(x, y []float64, _ [][]float64) []float64 { return plus(x, y) }},
	{func(x, _ *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) { return gorgonia.Sin(x) },
		func(x, _ []float64, _ [][]float64) []float64 {
			return each(x, func(_ int, v float64) float64 { return math.Sin(v) })
		}},
	{func(x, _ *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) { return layers.GELU(x) },
		func(x, _ []float64, _ [][]float64) []float64 { return gelu(x) }},
	{func(x, _ *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) { return layers.SoftMax(x) },
		func(x, _ []float64, _ [][]float64) []float64 { return byRow(x, 4, softMax) }},
	{func(x, _ *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) { return layers.LogSoftMax(x) },
		func(x, _ []float64, _ [][]float64) []float64 { return byRow(x, 4, logSoftMax) }},
	{func(x, _ *gorgonia.Node, w gorgonia.Nodes) (*gorgonia.Node, error) {
		return layers.Linear(x, w[1], w[0])
	},
		func(x, _ []float64, w [][]float64) []float64 { return linear(x, w[1], w[0]) }},
	{func(x, _ *gorgonia.Node, w gorgonia.Nodes) (*gorgonia.Node, error) {
		return layers.RMSNorm(x, w[0], epsilon)
	},
		func(x, _ []float64, w [][]float64) []float64 { return rmsNorm(x, w[0]) }},
	{func(x, _ *gorgonia.Node, w gorgonia.Nodes) (*gorgonia.Node, error) {
		return layers.LayerNorm(x, w[0], w[0], epsilon)
	},
		func(x, _ []float64, w [][]float64) []float64 { return layerNorm(x, w[0], w[0]) }},
	{func(x, y *gorgonia.Node, _ gorgonia.Nodes) (*gorgonia.Node, error) {
		return layers.CausalAttention(x, y, x, 2)
	},
		func(x, y []float64, _ [][]float64) []float64 { return attention(x, y, x, 3, 2, 2) }},
	{func(x, _ *gorgonia.Node, w gorgonia.Nodes) (*gorgonia.Node, error) {
		all, _, err := layers.LSTM{Input: w[2], Recurrent: w[2]}.Run(x, layers.State{})
		return all, err
	}, func(x, _ []float64, w [][]float64) []float64 { return lstm(x, w[2], w[2], make([]float64, 16), 3) }},
}

// The tape reuses a value's memory after what it takes for the last read. Layers that share their operands, and
// whose results are summed, show whether one of them lets it do so too early.
func TestRandomCompositionsOnTheTape(t *testing.T) {
	for seed := range uint64(*compositions) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var steps [][3]int // a part, and the two earlier values that it reads
		for i := range 5 {
			steps = append(steps, [3]int{rng.IntN(len(parts)), rng.IntN(i + 1), rng.IntN(i + 1)})
		}
		compose(t, steps, 1+rng.IntN(len(steps)))
	}
}

// Layer norm and attention each reshape x, to another shape.
func TestOneValueReshapedTwiceOnTheTape(t *testing.T) {
	compose(t, [][3]int{{7, 0, 0}, {7, 1, 1}, {8, 2, 2}, {4, 2, 2}, {8, 0, 1}}, 5)
}

// compose checks the sum of the input and of all results from a given one on.
func compose(t *testing.T, steps [][3]int, from int) {
	t.Run(fmt.Sprint(steps, from), func(t *testing.T) {
		trial{
			build: func(s *sketch) (*gorgonia.Node, error) {
				values, w := gorgonia.Nodes{s.weight(2, 3, 4)}, gorgonia.Nodes{s.weight(4), s.weight(4, 4), s.scaled(0.5, 4, 16)}
				for _, step := range steps {
					values = append(values, gorgonia.Must(parts[step[0]].build(values[step[1]], values[step[2]], w)))
				}
				values = slices.Delete(values, 1, from)
				for _, weight := range w { // each must have a gradient
					values = append(values, gorgonia.Must(gorgonia.Sum(weight)))
				}
				return gorgonia.ReduceAdd(values)
			},
			twin: func(in [][]float64) []float64 {
				values, sum := in[:1:1], in[0]
				for _, step := range steps {
					values = append(values, parts[step[0]].twin(values[step[1]], values[step[2]], in[1:]))
				}
				for _, value := range values[from:] {
					sum = plus(sum, value)
				}
				return each(sum, func(_ int, v float64) float64 { return v + floats.Sum(in[1]) + floats.Sum(in[2]) + floats.Sum(in[3]) })
			},
		}.run(t, newSketch(tensor.Float64), tape, 1e-5)
	})
}
