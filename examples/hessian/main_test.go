package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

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
