package main

import "testing"

func TestTheErrorComesNearTheNoise(t *testing.T) {
	before, after, err := run(5000, 4000)
	if err != nil || before < 3*noise || after > 1.2*noise {
		t.Errorf("the RMSE went from %v to %v; error %v", before, after, err)
	}
}
