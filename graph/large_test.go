package graph_test

import (
	"testing"

	"gonum.org/v1/gonum/floats"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models"
)

// Reductions as large as this attention's are scheduled by a rule of their own, and their readers may be hoisted.
func TestTheGradientOfALargeAttention(t *testing.T) {
	const batch, length = 16, 64
	m, err := models.NewTransformer[float64](models.Transformer{Vocabulary: 9, Length: length, Width: 16, Heads: 4, Blocks: 1}, batch, 1)
	check(t, err)
	s, ids := newSketch[float64](1), make([]int, batch*length)
	for i := range ids {
		ids[i] = s.rng.IntN(9)
	}
	for _, n := range []*G.Node{m.Input, m.Target} {
		check(t, G.Let(n, tensor.New(tensor.WithShape(batch, length), tensor.WithBacking(ids))))
	}
	s.weights = m.Weights
	o := s.objective(t, m.Loss)
	g, direction := meanGradient(t, o), s.normals(o.Dim())
	at := func(h float64) float64 {
		w := s.flat()
		floats.AddScaled(w, h, direction)
		return floats.Sum(losses(t, o, w)) / batch
	}
	near(t, "slope", []float64{floats.Dot(g, direction)}, []float64{(at(1e-6) - at(-1e-6)) / 2e-6}, 1e-6)
}
