package main

import "testing"

func TestAdaptersLearnWithoutBackwardPasses(t *testing.T) {
	result, frozen, err := run(5000)
	if err != nil {
		t.Fatal(err)
	}
	if result.Test < frozen+0.2 || result.Last.Backward != 0 {
		t.Errorf("accuracy from %v to %v, with %d backward passes", frozen, result.Test, result.Last.Backward)
	}
}
