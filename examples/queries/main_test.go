package main

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/basinopt/basin/solvers"
)

func TestLabelsChangeWithinTheBound(t *testing.T) {
	scores, test, err := trainClassifier()
	if err != nil {
		t.Fatal(err)
	}
	changed := 0
	for i := range 6 {
		image, target := test.X[64*i:][:64], (int(test.Y[i])+1)%10
		result, err := relabel(scores, image, target, func(lower, upper []float64) solvers.ZerothOrder {
			return &solvers.ZoVH{Rate: solvers.Constant(0.02), Radius: solvers.Constant(0.05), Lower: lower, Upper: upper}
		})
		if err != nil {
			t.Fatal(err)
		}
		s, _ := scores(result.X)
		success := result.Status == optimize.Success
		if change := floats.Distance(result.X, image, math.Inf(1)); change > bound+1e-12 || success != (floats.MaxIdx(s) == target) {
			t.Errorf("image %d: a change of %v gives the scores %v and the status %v", i, change, s, result.Status)
		}
		if success {
			changed++
		}
	}
	if changed == 0 {
		t.Error("no label changed")
	}
}
