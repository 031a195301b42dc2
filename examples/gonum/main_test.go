package main

import (
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestRecoversTheParameters(t *testing.T) {
	result, err := fit(3000)
	if err != nil || !floats.EqualApprox(result.X, truth, 1e-3) {
		t.Errorf("result %+v, error %v", result, err)
	}
}
