package train

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

// By its loss alone, a small validation set often prefers an iterate that PowerHP's power has drawn towards zero.
func TestReturnedIterateOfPowerHPPredictsTheMean(t *testing.T) {
	const steps = 3000
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 1))
		draw := func(rows int) *datasets.Set[float32] {
			set := &datasets.Set[float32]{Features: 1}
			for range rows {
				var y float64
				if rng.Float64() < 0.25 {
					y = 5 * rng.ExpFloat64()
				}
				set.X, set.Y = append(set.X, float32(rng.NormFloat64())), append(set.Y, float32(y))
			}
			return set
		}
		training := draw(400)
		model := must(models.NewNetwork[float32](models.Network{Shape: []int{1}}, 32, seed))
		must(Run(t.Context(), &Task{Model: model, Train: training, Validation: draw(150), Seed: seed},
			&solvers.PowerHP{Loss: model.Loss, Steps: steps}, Options{Steps: steps}))
		var want float64
		for _, y := range training.Y {
			want += float64(y) / float64(len(training.Y))
		}
		if got := stat.Mean(must(must(NewEvaluator(model, 1)).Predict(training)), nil); math.Abs(got-want) > 0.1*want {
			t.Errorf("seed %d: predictions average %.2f, and targets %.2f", seed, got, want)
		}
	}
}
