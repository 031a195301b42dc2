package main

import (
	"bytes"
	"image/png"
	"math"
	"testing"

	"github.com/basinopt/basin/train"
)

func TestAnyHistoryCanBeDrawn(t *testing.T) {
	nan := math.NaN()
	for _, losses := range [][]float64{{nan}, {1}, {0, 0}, {100, 1, 0}, {5, -3}, {nan, 2, math.Inf(1)}, {1e308, 1e99, 5e-324}} {
		result := new(train.Result)
		for step, loss := range losses {
			result.Best = train.Point{Step: step, TrainLoss: loss, ValidationLoss: loss}
			result.History = append(result.History, result.Best)
		}
		picture, err := learningCurve(result)
		if err == nil {
			_, err = png.DecodeConfig(bytes.NewReader(picture))
		}
		if err != nil {
			t.Errorf("losses %v: %v", losses, err)
		}
	}
}
