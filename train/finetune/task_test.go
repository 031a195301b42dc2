package finetune

import (
	"math"
	"testing"

	"github.com/basinopt/basin/models/language"
)

func TestEveryTrainedTokenCountsAlike(t *testing.T) {
	p := &Problem{rows: []language.Example{
		{Prompt: []int{1}, Answers: [][]int{{2}}},
		{Prompt: []int{1, 2}, Answers: [][]int{{3, 4, 5, 6}}, Given: []bool{false, true, false, false}},
	}}
	// If the first row's token has a loss of 8, and the second's three have 4 each, the mean is 5.
	set := p.examples([][]int{{0, 1}})[0]
	if got := (set[0].Weight*8 + set[1].Weight*4) / 2; math.Abs(got-5) > 1e-12 {
		t.Errorf("the mean is %v", got)
	}
	p.meanOverRows = true
	if set := p.examples([][]int{{0, 1}})[0]; set[0].Weight != set[1].Weight {
		t.Errorf("an earlier run's rows have the weights %v and %v", set[0].Weight, set[1].Weight)
	}
}
