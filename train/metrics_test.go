package train

import (
	"math"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
)

// echo scores a model whose Output is its input.
func echo(width int) *Evaluator {
	g := gorgonia.NewGraph()
	x := gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithShape(4, width), gorgonia.WithName("x"))
	output := must(gorgonia.Neg(must(gorgonia.Neg(x))))
	return must(NewEvaluator(&models.Model{Input: x, Output: output, Loss: must(gorgonia.Sum(output, 1))}, 1))
}

// The wanted values are scikit-learn's, on the softmax of the scores.
func TestMetrics(t *testing.T) {
	three := &datasets.Set[float64]{Features: 3, Classes: 3, Y: []float64{0, 0, 0, 1, 1, 2, 2},
		X: []float64{2, 0, 1, 0, 1, 0.5, 1, 0, 0, 0, 1, 0.5, 3, 2, 0, 0, 0, 2, 1, 0, 0}}
	sure := &datasets.Set[float64]{Features: 2, Classes: 2, Y: []float64{0, 1, 1}, X: []float64{0, 50, 0, 60, 0, 70}}
	values := &datasets.Set[float64]{Features: 1, X: []float64{1, 2, 3, 4, 5}, Y: []float64{1, 0, 4, 4, 12}}
	for name, c := range map[string][2]float64{
		"balanced accuracy":   {must(echo(3).BalancedAccuracy(three)), 0.5555555555555555},
		"log-loss":            {must(echo(3).LogLoss(three)), 0.9227988166545746},
		"AUC":                 {must(echo(3).AUC(three)), 0.6944444444444443},
		"AUC of a sure model": {must(echo(2).AUC(sure)), 1},
		"mean absolute error": {must(echo(1).MAE(values)), 2},
	} {
		if !(math.Abs(c[0]-c[1]) < 1e-12) {
			t.Errorf("%s is %v, want %v", name, c[0], c[1])
		}
	}
	sure.Y[0] = 1
	if _, err := echo(2).AUC(sure); err == nil {
		t.Error("one class has an AUC")
	}
}
