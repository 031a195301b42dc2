package datasets_test

import (
	"slices"
	"testing"

	"github.com/basinopt/basin/datasets"
)

func TestSplitKeepsAnExamplesFieldsTogether(t *testing.T) {
	lengths, steps, pairs := datasets.Values[int]{}, datasets.Sequences[float32]{}, datasets.Vectors[float64]{}
	for n := 1; n <= 20; n++ {
		lengths, steps, pairs = append(lengths, n), append(steps, make([]float32, n)), append(pairs, []float64{0, float64(n)})
	}
	train, validation, test, err := datasets.Fields{"length": lengths, "steps": steps, "pair": pairs}.Split(0.25, 0, 1)
	if err != nil || train.Rows() != 15 || validation.Rows() != 5 || test != nil {
		t.Fatalf("got %d, %d and %d rows, and %v", train.Rows(), validation.Rows(), test.Rows(), err)
	}
	var seen []int
	for _, part := range []datasets.Fields{train, validation} {
		for row, n := range part["length"].(datasets.Values[int]) {
			if seen = append(seen, n); len(part["steps"].AppendRow(nil, row)) != n || part["pair"].AppendRow(nil, row)[1] != float64(n) {
				t.Errorf("the example of length %d has another's fields", n)
			}
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, lengths) {
		t.Errorf("the parts hold %v", seen)
	}
}

func TestFieldsMustHaveEquallyManyRows(t *testing.T) {
	for _, fields := range []datasets.Fields{
		nil, {"a": nil}, {"a": datasets.Values[int]{}}, {"a": datasets.Values[int]{1}, "b": datasets.Values[int]{1, 2}},
	} {
		if _, _, _, err := fields.Split(0, 0, 1); err == nil {
			t.Errorf("%v was accepted", fields)
		}
	}
}
