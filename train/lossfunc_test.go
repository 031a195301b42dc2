package train_test

import (
	"errors"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func TestAGoFunctionAsTheLoss(t *testing.T) {
	const steps = 1000
	var failure error
	run := func(solver func(loss *gorgonia.Node) gorgonia.Solver) (*train.Result, error) {
		weights := gorgonia.Nodes{gorgonia.NewVector(gorgonia.NewGraph(), gorgonia.Float32, gorgonia.WithShape(3), gorgonia.WithInit(gorgonia.Ones()))}
		loss := gorgonia.Must(graph.LossFunc(weights, 3, func(losses, w []float32, seed uint64) error {
			for j, x := range w {
				losses[j] = (x - 2) * (x - 2)
			}
			if seed == 0 { // validation's
				return nil
			}
			return failure
		}))
		return train.Run(t.Context(), &train.Task{Model: &models.Model{Loss: loss, Weights: weights}}, solver(loss), train.Options{Steps: steps})
	}
	zodiag := func(l *gorgonia.Node) gorgonia.Solver { return &solvers.ZoDiag{Loss: l} }
	for i, solver := range []func(*gorgonia.Node) gorgonia.Solver{
		zodiag,
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.ZoVH{Loss: l, Steps: steps} },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.ZoAR{Loss: l, Steps: steps} },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.ZOO{Loss: l, Steps: steps} },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.MeZO{Loss: l, Steps: steps} },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.FZOO{Loss: l, Steps: steps} },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.HiZOO{Loss: l, Steps: steps} },
	} {
		if result, err := run(solver); err != nil {
			t.Errorf("solver %d: %v", i, err)
		} else if result.Test > 0.01 {
			t.Errorf("solver %d ends at %v", i, result.Test)
		}
	}
	for _, solver := range []func(*gorgonia.Node) gorgonia.Solver{
		func(*gorgonia.Node) gorgonia.Solver { return gorgonia.NewAdamSolver() },
		func(l *gorgonia.Node) gorgonia.Solver { return &solvers.PowerHP{Loss: l, Steps: steps} },
	} {
		if _, err := run(solver); err == nil || !strings.Contains(err.Error(), "a Go function gives only values") {
			t.Errorf("a gradient solver got %v", err)
		}
	}
	failure = errors.New("the simulator is down")
	if _, err := run(zodiag); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
