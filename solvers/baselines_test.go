package solvers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/solvers"
)

type averager interface {
	WriteScored([]gorgonia.ValueGrad) error
}

// baselines is what scripts/solver_references.py prints.
type baselines struct {
	Shapes    [][]int
	Start     []float64
	Gradients [][]float64
	Runs      map[string]struct{ Last, Scored []float64 }
}

func narrowed[T graph.Float](x []float64) (out []T) {
	for _, v := range x {
		out = append(out, T(v))
	}
	return out
}

func matchBaselines[T graph.Float](t *testing.T, ref *baselines, tolerance float64) {
	rate, betas := solvers.Constant(0.1), [2]float64{0.5, 0.8}
	for name, want := range ref.Runs {
		t.Run(name, func(t *testing.T) {
			r, start, grad := newRig[T](t, 1), narrowed[T](ref.Start), make([]T, len(ref.Start))
			var model []gorgonia.ValueGrad
			at := 0
			for i, shape := range ref.Shapes {
				end := at + tensor.Shape(shape).TotalSize()
				w := r.weight(fmt.Sprint("w", i), start[at:end:end], shape...)
				model, at = append(model, given{value: w.Value(), grad: dense.Over(grad[at:end], shape, false)}), end
			}
			groups := []solvers.Group{{Weights: r.weights[3:], Rate: solvers.Constant(0.3), WeightDecay: solvers.Constant(0)}}
			warm := []solvers.Group{{Weights: r.weights[3:], Rate: solvers.Constant(0.3).WarmUp(3), WeightDecay: solvers.Constant(0)}}
			s := map[string]solver{
				"Muon": &solvers.Muon{}, "Muon in bfloat16": &solvers.Muon{}, "Lion": &solvers.Lion{}, "ScheduleFree": &solvers.ScheduleFree{},
				"Muon with settings":         &solvers.Muon{Rate: rate, Momentum: 0.8, WeightDecay: 0.5, Exclude: r.weights[:1], Groups: groups},
				"Lion with settings":         &solvers.Lion{Rate: rate, Betas: betas, WeightDecay: 0.5, Groups: groups},
				"ScheduleFree with settings": &solvers.ScheduleFree{Rate: rate.WarmUp(3), Betas: betas, WeightDecay: 0.5, Groups: warm},
				"SGD with settings":          &solvers.SGD{Rate: rate, Momentum: 0.8, WeightDecay: 0.5, Groups: groups},
				"AdamW with settings":        &solvers.AdamW{Rate: rate, WeightDecay: 0.5, Groups: groups},
			}[name]
			for _, g := range ref.Gradients {
				copy(grad, narrowed[T](g))
				succeed(t, s.Step(model))
				succeed(t, s.UnmarshalBinary([]byte(saved(t, s))))
			}
			limit := tolerance
			if name == "Muon in bfloat16" {
				limit = 0.03
			}
			moved := func(w []float64) []float64 { return floats.SubTo(make([]float64, len(w)), w, ref.Start) }
			near(t, moved(r.values()), moved(want.Last), limit)
			if a, ok := s.(averager); ok {
				succeed(t, a.WriteScored(model))
			}
			near(t, moved(r.values()), moved(want.Scored), limit)
		})
	}
}

func readBaselines(t *testing.T, path string) *baselines {
	data, err := os.ReadFile(path)
	succeed(t, err)
	ref := new(baselines)
	succeed(t, json.Unmarshal(data, ref))
	return ref
}

func TestBaselinesMatchTheirReferences(t *testing.T) {
	ref := readBaselines(t, "testdata/baselines.json")
	matchBaselines[float64](t, ref, 1e-10)
	matchBaselines[float32](t, ref, 2e-3)
}

// With no radius and no power, a wrapper leaves its base's steps as they are.
func TestWrappersKeepGroupsAndAverages(t *testing.T) {
	zero := solvers.Constant(0)
	run := func(wrap func(loss *gorgonia.Node, base gorgonia.Solver) gorgonia.Solver) []float64 {
		r := regression[float64](t, onMachine)
		s := wrap(r.cost, &solvers.ScheduleFree{Groups: []solvers.Group{{Weights: r.weights[1:], Rate: solvers.Constant(0.1)}}})
		last := r.train(s, 10).values()
		for range 2 {
			succeed(t, s.(averager).WriteScored(gorgonia.NodesToValueGrads(r.weights)))
		}
		failWith(t, s.(averager).WriteScored(gorgonia.NodesToValueGrads(r.weights[:1])), "sizes")
		return append(last, r.values()...)
	}
	want := run(func(_ *gorgonia.Node, base gorgonia.Solver) gorgonia.Solver { return base })
	near(t, run(func(loss *gorgonia.Node, base gorgonia.Solver) gorgonia.Solver {
		return &solvers.SAM{Loss: loss, Base: base, Radius: zero}
	}), want, 1e-12)
	near(t, run(func(loss *gorgonia.Node, base gorgonia.Solver) gorgonia.Solver {
		return &solvers.PowerHP{Loss: loss, Base: base, Radius: zero, Power: zero}
	}), want, 1e-12)
}

func TestPowerHPOverSGDIsTheRawStep(t *testing.T) {
	rate, power, radius := solvers.Constant(0.05), solvers.Linear(0.1, 1), solvers.Linear(0.1, 0)
	run := func(p *solvers.PowerHP) []float64 {
		p.Steps, p.Probes, p.Radius, p.Clip = 20, 2, radius, 1
		return trainOn(t, p, func(r *rig[float64]) *gorgonia.Node { return r.cost }).values()
	}
	for _, power := range []solvers.Schedule{power, nil} {
		near(t, run(&solvers.PowerHP{Power: power, Base: &solvers.SGD{Rate: rate}}), run(&solvers.PowerHP{Power: power, Rate: rate, RawStep: true}), 1e-12)
	}
}
