package train_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

func TestGoroutinesShareEvaluatorsOfOneModel(t *testing.T) {
	model, err := models.NewNetwork[float64](models.Network{Shape: []int{64}, Hidden: []int{16}, Classes: 10}, 32, 1)
	if err != nil {
		t.Fatal(err)
	}
	_, a, b, _ := datasets.Digits[float64]().Split(0.2, 0.1, 1)
	first, _ := train.NewEvaluator(model, 1)
	second, _ := train.NewEvaluator(model, 1)
	var group sync.WaitGroup
	for i := range 16 {
		e, set := []*train.Evaluator{first, second}[i%2], []datasets.Source{a, b}[i/2%2]
		want, _ := e.Predict(set)
		wantLoss, _ := e.Loss(set)
		group.Go(func() {
			for range 5 {
				got, err := e.Predict(set)
				loss, lossErr := e.Loss(set)
				if err != nil || lossErr != nil || !slices.Equal(got, want) || loss != wantLoss {
					t.Errorf("goroutine %d got other answers than one does: loss %v, want %v; errors %v, %v", i, loss, wantLoss, err, lossErr)
				}
			}
		})
	}
	group.Wait()
}
