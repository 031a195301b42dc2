package main

import (
	"math"
	"testing"
)

func TestTheCriticFindsTheDistance(t *testing.T) {
	distance, slope, err := run(600)
	if err != nil || math.Abs(distance/shift-1) > 0.06 || math.Abs(slope-1) > 0.05 {
		t.Errorf("a distance of %v at a slope of %v; error %v", distance, slope, err)
	}
}
