package zeroth

import (
	"math"
	"slices"
	"testing"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// A witness probes one weight at 1, 2 and 3, and keeps what Propose is given.
type witness struct {
	centre bool
	means  []float64
	seen   Samples
}

func (*witness) Options(o Options) Options               { return o }
func (*witness) Probe(dst vector.Vector[float64], k int) { dst.Host()[0] = float64(k + 1) }
func (*witness) Accept()                                 {}
func (*witness) Rescale(float64)                         {}
func (*witness) Fields(*checkpoint.Codec)                {}

func (w *witness) Plan(Options, *flat.Weights[float64], uint64) (int, bool, error) {
	return 3, w.centre, nil
}

func (w *witness) Propose(dst vector.Vector[float64], _ float64, y []float64, samples Samples) error {
	w.means, w.seen = slices.Clone(y), Samples{samples.Count, slices.Clone(samples.Probes), slices.Clone(samples.Centre)}
	dst.Zero()
	return nil
}

func TestARuleSeesEachSample(t *testing.T) {
	for name, c := range map[string]struct {
		centre, reads           bool
		undefined               float64
		means, probes, atCentre []float64
	}{
		"probes":     {false, false, -1, []float64{7, 9, 11}, []float64{1, 13, 2, 16, 3, 19}, nil},
		"centre":     {true, false, -1, []float64{7, 9, 11}, []float64{1, 13, 2, 16, 3, 19}, []float64{0, 10}},
		"with Reads": {true, true, -1, []float64{7, 9, 11}, []float64{1, 13, 2, 16, 3, 19}, []float64{0, 10}},
		"a wall":     {false, false, 2, []float64{7, 17, 11}, []float64{1, 13, 12, 22, 3, 19}, []float64{0, 10}},
	} {
		weights := gorgonia.Nodes{gorgonia.NewVector(gorgonia.NewGraph(), gorgonia.Float64, gorgonia.WithShape(1), gorgonia.WithInit(gorgonia.Zeroes()))}
		loss := gorgonia.Must(graph.LossFunc(weights, 2, func(losses, w []float64, _ uint64) error {
			if losses[0], losses[1] = w[0], 10+3*w[0]; w[0] == c.undefined {
				losses[1] = math.NaN()
			}
			return nil
		}))
		rule := &witness{centre: c.centre}
		state := OnGraph(rule)
		state.Use(new(flat.Place))
		if err := state.Bind(gorgonia.NodesToValueGrads(weights)); err != nil {
			t.Fatal(err)
		}
		if err := state.Step(Options{Loss: loss, FillReads: c.reads}); err != nil {
			t.Fatal(err)
		}
		if got := rule.seen; got.Count != 2 || !slices.Equal(rule.means, c.means) || !slices.Equal(got.Probes, c.probes) || !slices.Equal(got.Centre, c.atCentre) {
			t.Errorf("%s: the means are %v, and the samples %v", name, rule.means, got)
		}
	}
}
