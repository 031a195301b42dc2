package language

import (
	"math"
	"testing"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func TestInt8GradientsMatchDifferences(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		for name, examples := range exampleSets() {
			model, sets, err := load(t, e.folder, Tuning{Int8: true}).Answers(1, examples[:1])
			check(t, err)
			// A few steps bind the inputs, and take the adapters away from zero.
			_, err = train.Run(t.Context(), &train.Task{Model: model, Train: sets[0], KeepLast: true}, &solvers.Adam{}, train.Options{Steps: 2})
			check(t, err)
			objective, err := graph.NewObjective[float32](model.Loss, model.Weights)
			check(t, err)
			if promised, found := slopes(t, objective, model.Weights); !(math.Abs(found/promised-1) < 0.03) {
				t.Errorf("%s: the gradient has length %v, and the loss rises along it by %v", name, promised, found)
			}
		}
	})
}
