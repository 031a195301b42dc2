package language

import (
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device/devicetest"
)

func TestLogitsEqualThoseOfPEFTOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	eachModel(t, func(t *testing.T, e expected) {
		m := load(t, e.folder, e.tuning)
		check(t, m.LoadAdapters(filepath.Join(e.folder, "adapter")))
		model, err := m.NextTokens(len(e.Tokens), len(e.Tokens[0]))
		check(t, err)
		check(t, gorgonia.Let(model.Input, newTensor(slices.Concat(e.Tokens...), len(e.Tokens), len(e.Tokens[0]))))
		o, err := graph.NewObjective[float32](model.Output, model.Weights, graph.On(d))
		check(t, err)
		_, err = o.Losses(nil)
		check(t, err)
		var got []float64
		for row := range slices.Chunk(o.Output(), m.vocabulary) {
			for part := range slices.Chunk(row, 11) {
				got = append(got, float64(part[0]))
			}
		}
		if !floats.EqualApprox(got, e.Adapted, 1e-4) || o.Fallbacks() != nil {
			t.Errorf("the logits are %.5f…, and should be %.5f…; the fallbacks are %v", got[:4], e.Adapted[:4], o.Fallbacks())
		}
	})
}
