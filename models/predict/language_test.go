package predict_test

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/train"
)

// It has frozen matrices, several inputs and a Resize.
func TestAPretrainedModel(t *testing.T) {
	for _, name := range []string{"gpt2", "llama"} {
		pretrained := must(language.Open(t.Context(), "../language/testdata/"+name, language.Tuning{}, nil))
		var examples []language.Example
		for _, prompt := range [][]int{{5, 9, 2}, {7}, {3, 3, 8, 1, 4, 6, 2, 9, 11, 12, 13, 14, 15, 16, 17, 18, 19}} {
			examples = append(examples, language.Example{Prompt: prompt, Answers: [][]int{{4}, {6}}})
		}
		model, sets, err := must(pretrained.NewModel(0)).Answers(2, examples)
		if err != nil {
			t.Fatal(err)
		}
		got := dense.Convert[float64](slices.Concat(must(must(predict.New[float32](model)).PredictFields(sets[0]))...))
		if want := must(must(train.NewEvaluator(model, 1)).Predict(sets[0])); len(got) != len(want) || !floats.EqualApprox(got, want, 1e-5) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
