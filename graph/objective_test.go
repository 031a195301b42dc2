package graph_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/tally"
)

func TestSampleGradientsMatchPyTorch(t *testing.T) {
	var reference struct {
		A     [][]float64
		Y, W0 []float64
		Want  [][]float64 `json:"per_sample_gradients"`
	}
	data, err := os.ReadFile("testdata/first_order.json")
	check(t, err)
	check(t, json.Unmarshal(data, &reference))
	s := newSketch[float64](1)
	seen := must(G.Mul(s.given(slices.Concat(reference.A...), 8, 5), s.train(s.given(reference.W0, 5))))
	o := s.objective(t, must(G.Square(must(G.Sub(must(G.Square(seen)), must(G.Square(s.given(reference.Y, 8))))))))
	losses(t, o, nil)
	got := make([]float64, 8*5)
	check(t, o.SampleGradients(got))
	near(t, "gradients", got, slices.Concat(reference.Want...), 1e-13)
}

func TestLooksThroughTheCost(t *testing.T) {
	type parts struct {
		*sketch64
		rows, w *G.Node // losses {1, 9, 25} and the weights {1, 2}
	}
	mean := func(n *G.Node) *G.Node { return must(G.Mean(n)) }
	ridge := func(p parts) *G.Node { return must(G.Mul(p.constant(0.5), must(G.Sum(must(G.Square(p.w)))))) }
	for name, c := range map[string]struct {
		cost    func(p parts) *G.Node
		want    []float64
		penalty float64
	}{
		"losses":   {func(p parts) *G.Node { return p.rows }, []float64{1, 9, 25}, 0},
		"column":   {func(p parts) *G.Node { return mean(must(G.Reshape(p.rows, []int{3, 1}))) }, []float64{1, 9, 25}, 0},
		"mean":     {func(p parts) *G.Node { return mean(p.rows) }, []float64{1, 9, 25}, 0},
		"sum":      {func(p parts) *G.Node { return must(G.Sum(p.rows)) }, []float64{3, 27, 75}, 0},
		"negative": {func(p parts) *G.Node { return must(G.Neg(mean(p.rows))) }, []float64{-1, -9, -25}, 0},
		"input factor": {func(p parts) *G.Node {
			return must(G.Div(must(G.Sum(p.rows)), p.given([]float64{6})))
		}, []float64{0.5, 4.5, 12.5}, 0},
		"rows": {func(p parts) *G.Node {
			return mean(must(G.BroadcastAdd(p.given([]float64{0, 2, 0, 4, 0, 6}, 3, 2), p.rows, nil, []byte{1})))
		}, []float64{2, 11, 28}, 0},
		"penalty":       {func(p parts) *G.Node { return must(G.Add(mean(p.rows), ridge(p))) }, []float64{3.5, 11.5, 27.5}, 2.5},
		"penalty first": {func(p parts) *G.Node { return must(G.Sub(ridge(p), mean(p.rows))) }, []float64{1.5, -6.5, -22.5}, 2.5},
		"anchor": {func(p parts) *G.Node {
			return must(G.Add(must(G.Sum(must(G.Square(must(G.Sub(p.w, p.given([]float64{1, 0}, 2))))))), mean(p.rows)))
		}, []float64{5, 13, 29}, 4},
		"two losses": {func(p parts) *G.Node { return must(G.Add(mean(p.rows), mean(must(G.Sqrt(p.rows))))) }, []float64{2, 12, 30}, 0},
		"other":      {func(p parts) *G.Node { return must(G.Square(must(G.Sum(p.rows)))) }, []float64{35 * 35}, 0},
		"no data":    {ridge, []float64{2.5}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			w := s.train(s.given([]float64{1, 2}, 2))
			cost := c.cost(parts{s, must(G.Square(must(G.Mul(s.given([]float64{1, 0, 1, 1, 1, 2}, 3, 2), w)))), w})
			o := checkDerivatives(t, s, cost)
			near(t, "losses", losses(t, o, nil), c.want, 1e-15)
			near(t, "penalty", []float64{o.Penalty()}, []float64{c.penalty}, 1e-15)
		})
	}
}

func TestProbesShareTheirDraws(t *testing.T) {
	s := newSketch[float64](1)
	noisy := must(G.Add(s.dense(s.input(6, 3), 8), G.GaussianRandomNode(s.g, G.Float64, 0, 1, 6, 8)))
	o := s.objective(t, must(G.Square(must(G.Dropout(noisy, 0.5)))))
	o.Draw(1)
	first, got := losses(t, o, nil), make([]float64, 6*o.Dim())
	check(t, o.SampleGradients(got))
	near(t, "gradients", got, jacobian(t, o, s.flat()), 1e-6)
	if o.Draw(2); slices.Equal(losses(t, o, nil), first) {
		t.Error("another seed gave the same losses")
	}
	o.Draw(1)
	near(t, "losses", losses(t, o, nil), first, 0)
}

func TestAWeightListedTwiceCountsOnce(t *testing.T) {
	s, _, _, cost := network[float64](1, 4, 3, 5)
	want := meanGradient(t, s.objective(t, cost))
	s.train(s.weights[0])
	near(t, "gradient", meanGradient(t, s.objective(t, cost)), want, 0)
}

func TestLossesNeedNoDerivative(t *testing.T) {
	for _, op := range []func(*G.Node) (*G.Node, error){G.Sign, func(n *G.Node) (*G.Node, error) { return G.ApplyOp(doubler{}, n) }} {
		s := newSketch[float64](1)
		o := s.objective(t, must(op(s.train(s.given([]float64{0.5, -0.5}, 2)))))
		near(t, "losses", losses(t, o, nil), []float64{1, -1}, 0)
		if err := o.Gradient(make([]float64, 2), []float64{1, 1}); err == nil || !strings.Contains(err.Error(), "no derivative") {
			t.Errorf("got %v", err)
		}
		near(t, "losses afterwards", losses(t, o, []float64{-0.5, 0.5}), []float64{-1, 1}, 0)
	}
}

func TestObjectiveErrors(t *testing.T) {
	s, x, output, cost := network[float64](1, 4, 3, 5)
	build := func(loss *G.Node, weights ...*G.Node) error {
		_, err := graph.NewObjective[float64](loss, weights)
		return err
	}
	o := s.objective(t, cost)
	w, c := s.flat(), make([]float64, 4)
	early := o.Gradient(make([]float64, len(w)), c)
	_, short := o.Losses(w[1:])
	_, narrow := graph.NewObjective[float32](cost, s.weights)
	losses(t, o, w)
	for want, err := range map[string]error{
		"the loss is nil":            build(nil, x),
		"weight 0 is nil":            build(cost, nil),
		"does not use weight":        build(cost, s.input(2)),
		"not an input":               build(cost, output),
		"is float64, want float32":   narrow,
		"call of Losses first":       early,
		"w has length 31, want 32":   short,
		"c has length 1, want 4":     o.Gradient(make([]float64, len(w)), c[:1]),
		"dst has length 4, want 128": o.SampleGradients(c),
		"dst must not be":            o.Gradient(w, c),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPassesAreCountedByGraph(t *testing.T) {
	s := newSketch[float64](1)
	loss := must(G.Sum(s.dense(s.input(4, 3), 2), 1))
	o := s.objective(t, loss)
	losses(t, o, nil)
	meanGradient(t, s.objective(t, loss))
	s.machine(t, must(G.Mean(loss)))
	counted := tally.Of(s.g)
	if forward, backward := counted.Forward.Load(), counted.Backward.Load(); forward != 3 || backward != 2 {
		t.Errorf("%d forward and %d backward passes, want 3 and 2", forward, backward)
	}
	if n := tally.Of(G.NewGraph()).Forward.Load(); n != 0 {
		t.Errorf("a new graph has had %d passes", n)
	}
}

func TestCommitFillsReads(t *testing.T) {
	s := newSketch[float64](1)
	w := s.train(s.given([]float64{1, 2}, 2))
	state := must(G.Square(w))
	cost := must(G.Sum(state))
	var carried, beside, unbound, gradient G.Value
	G.Read(state, &carried)
	G.Read(must(G.Neg(state)), &beside)
	G.Read(must(G.Add(state, G.NewVector(s.g, G.Float64, G.WithShape(2), G.WithName("other")))), &unbound)
	gradients, err := G.Grad(cost, w)
	check(t, err)
	G.Read(gradients[0], &gradient)

	o := s.objective(t, cost, graph.Reads())
	losses(t, o, nil)
	losses(t, o, []float64{3, 4})
	if carried != nil {
		t.Error("a probe filled a Read")
	}
	check(t, o.Commit())
	near(t, "state", numbers[float64](carried), []float64{9, 16}, 0)
	near(t, "beside", numbers[float64](beside), []float64{-9, -16}, 0)
	if unbound != nil || gradient != nil {
		t.Errorf("filled %v and %v", unbound, gradient)
	}
}

func TestAUsersOpCompilesNoBackwardPassUnasked(t *testing.T) {
	calls := 0
	s := newSketch[float64](1)
	y := must(G.ApplyOp(smoothDoubler{doubler{func() error { calls++; return nil }}}, s.weight(3)))
	if dump := s.objective(t, y).Dump(); strings.Contains(dump, "backward") {
		t.Errorf("a backward pass was compiled:\n%s", dump)
	}
	meanGradient(t, s.objective(t, y, graph.Gradients()))
	if calls != 1 {
		t.Errorf("with Gradients the op ran %d times for one gradient", calls)
	}
}
