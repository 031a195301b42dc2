package main

import "testing"

func TestTheNetworkSolvesTheEquation(t *testing.T) {
	if worst, err := run(3000); err != nil || !(worst < 0.02) {
		t.Errorf("the largest error is %v; error %v", worst, err)
	}
}
