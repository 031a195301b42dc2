package main

import (
	"testing"

	"github.com/basinopt/basin/datasets"
)

func TestWrongLabelsComeFirst(t *testing.T) {
	clean := datasets.Digits[float32]()
	noisy, err := clean.WithLabelNoise(0.05, 2)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := suspects(noisy)
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, row := range rows[:90] {
		if noisy.Y[row] != clean.Y[row] {
			found++
		}
	}
	if found < 72 {
		t.Errorf("%d of the first 90 rows are mislabelled; chance would give 5", found)
	}
}
