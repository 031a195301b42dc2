package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers/hessian"
)

func TestReuseReachesThePapersRatios(t *testing.T) {
	var out strings.Builder
	if err := functionTable(&out, 5000, 1); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{"quadratic": 7, "rosenbrock": 6, "styblinski-tang": 3} {
		_, row, _ := strings.Cut(out.String(), name)
		var zero, central, alone, reused float64
		if _, err := fmt.Sscan(row, &zero, &central, &alone, &reused); err != nil || central/reused < want || central/alone > want || zero > reused {
			t.Errorf("%s, %v:\n%s", name, err, &out)
		}
	}
}

func TestLayerErrorFallsWithTheBudget(t *testing.T) {
	var out strings.Builder
	if err := layerTable(&out, 900, 1); err != nil {
		t.Fatal(err)
	}
	errorAt := func(budget string) (e float64) {
		_, row, _ := strings.Cut(out.String(), "\n"+budget+" ")
		if _, err := fmt.Sscan(row, &e); err != nil {
			t.Fatal(err)
		}
		return e
	}
	if errorAt("900") > errorAt("18")/4 {
		t.Error(out.String())
	}
}

func TestDistanceMatchesDense(t *testing.T) {
	f, x := models.Rosenbrock(6), normals(rand.New(rand.NewPCG(1, 1)), 6)
	truth, _ := f.Hessian(x)
	estimate, _ := (&hessian.Estimator{Queries: 200}).Estimate(f.Value, x)
	var gap mat.Dense
	gap.Sub(estimate, truth)
	if got, want := distance(estimate, truth), gap.Norm(2); math.Abs(got/want-1) > 1e-9 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInverseGapMatchesDense(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	estimate, _ := (&hessian.Estimator{Queries: directions}).Estimate(models.Rosenbrock(20).Value, normals(rng, 20))
	exact, _ := estimate.Inverse(lambda)
	approximate, _ := estimate.ApproxInverse(lambda)
	var gap mat.Dense
	gap.Sub(exact, approximate)
	if got, err := inverseGap(estimate, rng); err != nil || math.Abs(got/gap.Norm(2)-1) > 1e-6 {
		t.Errorf("got %v, %v; want %v", got, err, gap.Norm(2))
	}
}

func TestSketchMatchesDense(t *testing.T) {
	loss, layer, err := trainedLayer(1)
	if err != nil {
		t.Fatal(err)
	}
	truth, _ := hessian.Exact(loss, gorgonia.Nodes{layer})
	objective, _ := graph.NewObjective[float64](loss, gorgonia.Nodes{layer})
	s, err := sketchHessian(objective, layer.Value().Data().([]float64), rand.New(rand.NewPCG(1, 1)))
	if ratio := math.Sqrt(s.squares) / truth.Norm(2); err != nil || math.Abs(ratio-1) > 0.25 {
		t.Errorf("the norm is %v of the true one, %v", ratio, err)
	}
}

func TestEachLayerOfTheCNNHasCurvature(t *testing.T) {
	digits := datasets.Digits[float64]()
	digits.Shape = []int{1, 8, 8}
	var out strings.Builder
	if err := cnnTable(&out, digits, 20, 1); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"conv1.weight", "conv2.weight", "output.weight"} {
		_, row, _ := strings.Cut(out.String(), name)
		var weights, zero, stein float64
		if _, err := fmt.Sscan(row, &weights, &zero, &stein); err != nil || !(zero > 0 && stein > zero) {
			t.Errorf("%s, %v:\n%s", name, err, &out)
		}
	}
}
