package train

import (
	"context"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// A twinned solver repeats each step on a copy of the model, with the gradient of a machine.
type twinned struct {
	solvers.SparseAdam
	model, twin *models.Model
	vm          gorgonia.VM
	second      solvers.SparseAdam
}

func (s *twinned) Step(weights []gorgonia.ValueGrad) error {
	for i, n := range fed(s.model) {
		if err := gorgonia.Let(fed(s.twin)[i], n.Value()); err != nil {
			return err
		}
	}
	if err := s.vm.RunAll(); err != nil {
		return err
	}
	if err := s.second.Step(gorgonia.NodesToValueGrads(s.twin.Weights)); err != nil {
		return err
	}
	return s.SparseAdam.Step(weights)
}

func TestRunTellsTheSolverWhichRowsWereLookedUp(t *testing.T) {
	build := func() *models.Model {
		return must(models.NewFactorization[float64](models.Recommender{Users: 30_000, Items: 20, Width: 4}, true, 4, 1))
	}
	s := &twinned{model: build(), twin: build()}
	must(gorgonia.Grad(gorgonia.Must(gorgonia.Mean(s.twin.Loss)), s.twin.Weights...))
	s.vm = must(graph.NewMachine(s.twin.Loss.Graph()))
	var users, items datasets.Values[int]
	var ratings datasets.Values[float64]
	for i := range 40 {
		users, items, ratings = append(users, i%13*997), append(items, i%17), append(ratings, float64(i%5))
	}
	task := &Task{Model: s.model, Train: datasets.Fields{"user": users, "item": items, "rating": ratings}}
	must(Run(context.Background(), task, s, Options{Steps: 30, ValidateEvery: 30}))
	for i, w := range s.model.Weights {
		if !slices.EqualFunc(memory[float64](w), memory[float64](s.twin.Weights[i]), func(a, b float64) bool { return (a-b)*(a-b) < 1e-24 }) {
			t.Errorf("%s differs from its twin", w.Name())
		}
	}
}
