package main

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

func TestLabelsChangeWithinTheBound(t *testing.T) {
	sets, err := readImages("")
	if err != nil {
		t.Fatal(err)
	}
	scores, accuracy, err := trainClassifier(sets, 150)
	if err != nil || accuracy < 0.9 {
		t.Fatal(accuracy, err)
	}
	changed := 0
	for i, m := range methods() {
		image, target := image(sets.Test, i), (int(sets.Test.Y[i])+1)%10
		result, err := m.relabel(scores, image, target, 0.015)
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
