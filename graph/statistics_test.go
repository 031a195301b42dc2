package graph_test

import (
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

type normalised struct {
	*sketch64
	x, cost *G.Node
	op      *G.BatchNormOp
}

func newNormalised() normalised {
	s := newSketch[float64](1)
	x := s.input(6, 2)
	y, op := batchNorm(s, s.dense(x, 3))
	return normalised{s, x, must(G.Mean(must(G.Sin(y)))), op}
}

func (n normalised) statistics() []float64 {
	all := graph.Statistics(n.g)
	return slices.Concat(all["batchnorm.0.running_mean"], all["batchnorm.0.running_var"])
}

// tapeStatistics returns them after so many runs of the tape.
func tapeStatistics(t *testing.T, runs int) []float64 {
	n := newNormalised()
	tape := G.NewTapeMachine(n.g)
	for range runs {
		check(t, tape.RunAll())
		tape.Reset()
	}
	mean, variance := n.op.Stats()
	return slices.Concat(numbers[float64](mean), numbers[float64](variance))
}

func TestStatisticsMoveOnceAStep(t *testing.T) {
	for name, newVM := range map[string]func(n normalised) G.VM{
		"no machine": func(normalised) G.VM { return nil },
		"tape":       func(n normalised) G.VM { return G.NewTapeMachine(n.g) },
		"machine": func(n normalised) G.VM {
			m, err := graph.NewMachine(n.g)
			check(t, err)
			return m
		},
	} {
		n := newNormalised()
		vm := newVM(n)
		var o *graph.Objective[float64]
		for step := range 3 {
			if vm != nil {
				check(t, vm.RunAll())
				vm.Reset()
			}
			if o == nil { // as a solver does, in its first Step
				o = n.objective(t, n.cost)
			}
			losses(t, o, n.normals(o.Dim()))
			if step == 1 {
				losses(t, o, nil)
			}
			check(t, o.Commit())
			near(t, name, n.statistics(), tapeStatistics(t, step+1), 1e-14)
		}
	}
}

func TestABadBatchLeavesTheStatistics(t *testing.T) {
	n := newNormalised()
	tape, o := G.NewTapeMachine(n.g), n.objective(t, n.cost)
	check(t, o.Commit())
	want := n.statistics()
	numbers[float64](n.x.Value())[0] = math.NaN()
	check(t, tape.RunAll())
	o.Rollback()
	near(t, "after the tape", n.statistics(), want, 0)
	n.machine(t, nil)
	near(t, "after a machine", n.statistics(), want, 0)
}

func TestEvaluationUsesTheStatisticsAndLeavesThem(t *testing.T) {
	n := newNormalised()
	training := n.machine(t, nil)
	inTraining, statistics := numbers[float64](n.cost.Value()), n.statistics()

	o := n.objective(t, n.cost, graph.Evaluation())
	got := make([]float64, 6*o.Dim())
	losses(t, o, nil)
	check(t, o.SampleGradients(got))
	near(t, "gradients", got, jacobian(t, o, n.flat()), 1e-6)
	check(t, o.Commit())
	n.machine(t, nil, graph.Evaluation())
	inEvaluation := numbers[float64](n.cost.Value())
	near(t, "statistics", n.statistics(), statistics, 0)

	check(t, training.RunAll())
	near(t, "the training machine's cost", numbers[float64](n.cost.Value()), inTraining, 0)

	check(t, graph.SetStatistics(n.g, map[string][]float64{
		"batchnorm.0.running_mean": statistics[:3], "batchnorm.0.running_var": statistics[3:],
	}))
	check(t, G.NewTapeMachine(n.g, G.EvalMode()).RunAll())
	near(t, "the tape's cost", numbers[float64](n.cost.Value()), inEvaluation, 1e-14)
	check(t, training.RunAll())
	near(t, "the cost once the op is switched", numbers[float64](n.cost.Value()), inEvaluation, 0)
}

func TestSetStatisticsIsAllOrNothing(t *testing.T) {
	n := newNormalised()
	want := n.statistics()
	for _, variance := range [][]float64{nil, {1, 2}, {1, 2, math.NaN()}} {
		err := graph.SetStatistics(n.g, map[string][]float64{"batchnorm.0.running_mean": {7, 7, 7}, "batchnorm.0.running_var": variance})
		if err == nil {
			t.Errorf("variance %v was accepted", variance)
		}
		near(t, "statistics", n.statistics(), want, 0)
	}
}
