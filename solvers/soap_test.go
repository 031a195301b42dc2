package solvers_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers"
)

// soapRig has weights of these shapes over start, whose gradients lie in grad.
func soapRig[T graph.Float](t *testing.T, start []T, shapes ...[]int) (r *rig[T], model []gorgonia.ValueGrad, grad []T) {
	r, grad = newRig[T](t, 1), make([]T, len(start))
	at := 0
	for i, shape := range shapes {
		end := at + tensor.Shape(shape).TotalSize()
		w := r.weight(fmt.Sprint("w", i), start[at:end:end], shape...)
		model, at = append(model, given{value: w.Value(), grad: dense.Over(grad[at:end], shape, false)}), end
	}
	return r, model, grad
}

func matchSOAP[T graph.Float](t *testing.T, ref *baselines, tolerance float64) {
	for _, name := range []string{"defaults", "settings"} {
		r, model, grad := soapRig(t, narrowed[T](ref.Start), ref.Shapes...)
		s := &solvers.SOAP{}
		if name == "settings" {
			s = &solvers.SOAP{Rate: solvers.Constant(0.1), Betas: [2]float64{0.5, 0.8}, Epsilon: 0.01, WeightDecay: 0.5, RefreshEvery: 3, LongestAxis: 4,
				Exclude: r.weights[:1], Groups: []solvers.Group{{Weights: r.weights[3:], Rate: solvers.Constant(0.3), WeightDecay: solvers.Constant(0)}}}
		}
		for _, g := range ref.Gradients {
			copy(grad, narrowed[T](g))
			succeed(t, s.Step(model))
			succeed(t, s.UnmarshalBinary([]byte(saved(t, s))))
		}
		moved := func(w []float64) []float64 { return floats.SubTo(make([]float64, len(w)), w, ref.Start) }
		near(t, moved(r.values()), moved(ref.Runs[name].Last), tolerance)
	}
}

// scripts/soap_reference.py prints the file.
func TestSOAPMatchesItsReference(t *testing.T) {
	ref := readBaselines(t, "testdata/soap.json")
	matchSOAP[float64](t, ref, 1e-9)
	matchSOAP[float32](t, ref, 1e-3)
}

func TestSOAPTakesGradientsOfAnyRankAndScale(t *testing.T) {
	for _, scale := range []float32{0, 1e-30, 1e-20, 1e-12, 1, 1e12} {
		start, rng := make([]float32, 40*6+6), rand.New(rand.NewPCG(1, 2))
		_, model, grad := soapRig(t, start, []int{40, 6}, []int{1, 6})
		s := &solvers.SOAP{RefreshEvery: 2}
		step := func() {
			for i := range 12 { // two rows
				grad[i] = scale * float32(rng.NormFloat64())
			}
			succeed(t, s.Step(model))
		}
		for range 6 {
			step()
		}
		if allocations := testing.AllocsPerRun(4, func() { step(); step() }); allocations > 0 || !kernel.Finite(start) {
			t.Errorf("scale %v: %v allocations, weights %v", scale, allocations, start)
		}
	}
}

func TestSOAPRefusesToChangeWhatIsRotated(t *testing.T) {
	r, model, _ := soapRig(t, make([]float64, 6), []int{2, 3})
	s := &solvers.SOAP{}
	succeed(t, s.Step(model))
	before := saved(t, s)
	s.Exclude = r.weights
	failWith(t, s.Step(model), "must stay as they were")
	if s.Exclude = nil; saved(t, s) != before {
		t.Error("the failed step changed the state")
	}
	succeed(t, s.Step(model))
	failWith(t, (&solvers.SOAP{RefreshEvery: -1}).Step(model), "RefreshEvery")
	failWith(t, (&solvers.SOAP{LongestAxis: -1}).Step(model), "LongestAxis")
}
