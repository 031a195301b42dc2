package graph_test

import (
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

// meet has a second goroutine make its call while the first is inside a run, held up by an op.
func meet(t *testing.T, prepare func(s *sketch64, cost *G.Node) (first, second func() error)) {
	inside, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
	s := newSketch[float64](1)
	data := must(G.ApplyOp(smoothDoubler{doubler{func() error {
		close(inside)
		<-resume
		return nil
	}}}, s.input(2)))
	first, second := prepare(s, must(G.Sum(must(G.HadamardProd(data, s.weight(2))))))
	go func() { done <- first() }()
	<-inside
	err := second()
	close(resume)
	check(t, <-done)
	if err != nil {
		failsWith(t, err, "two goroutines")
	}
	failsWith(t, first(), "two goroutines") // the second may have changed the inputs, or gone on to ask for a gradient
}

func TestTwoGoroutinesInAMachine(t *testing.T) {
	for _, newVM := range []machineMaker{ourTape, func(g *G.ExprGraph, _ ...G.VMOpt) G.VM { return ourLisp(g, G.ExecuteFwdOnly()) },
		func(g *G.ExprGraph, _ ...G.VMOpt) G.VM {
			vm, err := graph.NewMachine(g)
			check(t, err)
			return vm
		},
	} {
		meet(t, func(s *sketch64, _ *G.Node) (first, second func() error) {
			vm := newVM(s.g)
			return vm.RunAll, vm.RunAll
		})
	}
}

func TestTwoGoroutinesInAnObjective(t *testing.T) {
	type objective = graph.Objective[float64]
	pair := func() []float64 { return make([]float64, 2) }
	for _, call := range []func(o *objective) error{
		func(o *objective) error { _, err := o.Losses(nil); return err },
		func(o *objective) error { return o.Gradient(pair(), pair()) },
		func(o *objective) error { return o.SparseGradient(pair(), pair()) },
		func(o *objective) error { return o.HessianProduct(pair(), pair(), pair()) },
		func(o *objective) error { return o.SampleGradients(make([]float64, 4)) },
		func(o *objective) error { return o.SampleGradientNorms(pair()) },
		(*objective).Commit,
		(*objective).Close,
		func(o *objective) error { o.Draw(1); return nil },
		func(o *objective) error { o.Hold(); return nil },
		func(o *objective) error { o.Release(); return nil },
		func(o *objective) error { o.Rollback(); return nil },
	} {
		meet(t, func(s *sketch64, cost *G.Node) (first, second func() error) {
			o := s.objective(t, cost)
			return func() error { _, err := o.Losses(nil); return err }, func() error { return call(o) }
		})
	}
}
