package language

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// The logits of these rows come in parts, of which two start 256 apart.
func TestManyPositionsScoreAndRecomputeAsFewDo(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		m := load(t, e.folder, e.tuning)
		check(t, m.LoadAdapters(filepath.Join(e.folder, "adapter")))
		examples, want := make([]Example, 24), make([]float64, 24)
		for i := range examples {
			answer := make([]int, 16)
			for j := range answer {
				answer[j] = (7*i + 3*j*j) % 41
			}
			examples[i] = Example{Prompt: []int{i}, Answers: [][]int{answer}, Weight: float64(1 + i%3)}
			want[i] = examples[i].Weight * plainLoss(t, m, examples[i])
		}
		model, sets, err := m.Answers(len(examples), examples)
		check(t, err)
		evaluator, err := train.NewEvaluator(model, 1)
		check(t, err)
		if got, err := evaluator.Loss(sets[0]); err != nil || !(math.Abs(got-floats.Sum(want)/24) < 1e-4) {
			t.Errorf("got %v, %v; want %v", got, err, floats.Sum(want)/24)
		}
		gradient := func(limit int64) (g []float32, memory int) {
			graph.LimitActivations(model.Loss.Graph(), limit)
			objective, err := graph.NewObjective[float32](model.Loss, model.Weights, graph.Gradients())
			check(t, err)
			if promised, found := slopes(t, objective, model.Weights); !(math.Abs(found/promised-1) < 0.02) {
				t.Errorf("the gradient has length %v, and the loss rises along it by %v", promised, found)
			}
			g, c := make([]float32, objective.Dim()), make([]float32, len(examples))
			c[len(c)-1] = 1
			_, err = objective.Backpropagate(g, c)
			check(t, err)
			_, size, _ := strings.Cut(objective.Dump(), "\nmemory: ")
			_, err = fmt.Sscan(size, &memory)
			check(t, err)
			return g, memory
		}
		whole, much := gradient(0)
		if lean, little := gradient(1); fmt.Sprint(lean) != fmt.Sprint(whole) || little >= much {
			t.Errorf("recomputing takes %d elements in place of %d, or changes the gradient", little, much)
		}
	})
}

func TestASplitBatchTrainsAsAWholeOneDoes(t *testing.T) {
	for name, examples := range exampleSets() {
		for _, tuning := range []Tuning{{}, {AllWeights: true}} {
			run := func(most int) (losses []float64) {
				model, sets, err := load(t, filepath.Join("testdata", "llama3"), tuning).Answers(3, examples)
				check(t, err)
				model.MostRows = func(int, bool) int { return most }
				solver := &solvers.SGD{Rate: solvers.Constant(0.05)}
				_, err = train.Run(t.Context(), &train.Task{Model: model, Train: sets[0]}, solver, train.Options{Steps: 3, OnValidation: func(p train.Point) error {
					losses = append(losses, p.ValidationLoss)
					return nil
				}})
				check(t, err)
				return losses
			}
			if got, want := run(2), run(3); !floats.EqualApprox(got, want, 1e-5) || want[0] == want[3] {
				t.Errorf("%s, %+v: the losses are %v in pieces, and %v whole", name, tuning, got, want)
			}
		}
	}
}
