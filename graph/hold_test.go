package graph_test

import (
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
)

func TestHeldInputsAreWorkedOnOnce(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(300, 6)
	features := must(G.Dropout(must(G.Tanh(must(G.Mul(x, s.input(6, 9))))), 0.5))
	loss := must(G.Sum(must(G.Square(s.dense(features, 3))), 1))
	o, plain := s.objective(t, loss), s.objective(t, loss)
	same := func(when string) {
		t.Helper()
		for range 2 {
			w := s.normals(o.Dim())
			near(t, "losses "+when, losses(t, o, w), losses(t, plain, w), 0)
			near(t, "gradient "+when, meanGradient(t, o), meanGradient(t, plain), 0)
		}
	}
	refill := func() { copy(numbers[float64](x.Value()), s.normals(300*6)) }

	o.Hold()
	same("while held")
	o.Draw(7)
	plain.Draw(7)
	same("after a Draw")
	before := losses(t, o, nil)
	refill() // breaks the promise, to show that the input is not read again
	if !slices.Equal(losses(t, o, nil), before) {
		t.Error("the first layer ran again")
	}
	o.Hold()
	same("in the next Hold")
	o.Release()
	if o.Gradient(make([]float64, o.Dim()), before) == nil {
		t.Error("took a gradient after Release")
	}
	for range 2 {
		refill()
		same("after Release")
	}
}

func TestAUsersOpRunsForEveryProbe(t *testing.T) {
	s, calls := newSketch[float64](2), 0
	x := must(G.ApplyOp(doubler{func() error { calls++; return nil }}, s.input(4, 3)))
	o := s.objective(t, s.dense(x, 1))
	o.Hold()
	for range 3 {
		losses(t, o, nil)
	}
	if calls != 3 {
		t.Errorf("%d calls in 3 probes", calls)
	}
}
