package finetune

import (
	"math"
	"slices"
	"testing"
)

// A loss of slope s in every direction changes by about s times the move.
func TestReachFollowsTheSlope(t *testing.T) {
	for _, slope := range []float64{0.1, 3, 5000} {
		weights := [][]float32{slices.Repeat([]float32{1}, 40), slices.Repeat([]float32{-1}, 24)}
		start := slices.Concat(weights...)
		reach, err := findReach(weights, func() (losses []float64, _ error) {
			for i, w := range slices.Concat(weights...) {
				losses = append(losses, 2+slope*float64(w-start[i]))
			}
			return losses, nil
		}, 1)
		check(t, err)
		if want := reachShare * mostLoss / slope; math.Abs(math.Log(reach/want)) > 0.25 {
			t.Errorf("slope %v: the reach is %v, want %v", slope, reach, want)
		}
		if !slices.Equal(slices.Concat(weights...), start) {
			t.Errorf("slope %v: the weights have moved", slope)
		}
	}
}

func TestReachIsBoundedOnAPlateauAndByNaN(t *testing.T) {
	w := []float32{2, 2}
	reach, err := findReach([][]float32{w}, func() ([]float64, error) { return []float64{1}, nil }, 1)
	if check(t, err); reach != 2*mostReach {
		t.Errorf("on a plateau the reach is %v", reach)
	}
	reach, err = findReach([][]float32{w}, func() ([]float64, error) { return []float64{1 + math.Sqrt(float64(w[0]*w[1]-3.999))}, nil }, 1)
	if check(t, err); !(0 < reach && reach < 0.05) {
		t.Errorf("beside a NaN the reach is %v", reach)
	}
}

func TestAFlatRewardDoesNotWidenTheRadius(t *testing.T) {
	var scales []Scale
	for _, score := range []func(Answer) (float64, error){
		func(Answer) (float64, error) { return 0, nil },
		func(a Answer) (float64, error) { return float64(len(a.Text)), nil },
	} {
		task, _ := rewardTask(t, Job{Prompt: "{text}", Reward: &Reward{Score: score, Limit: 3}}, numbered(`{"text": "row %d of %d"}`, 12)...)
		scale, err := task.Scale()
		check(t, err)
		scales = append(scales, scale)
	}
	if scales[0] != scales[1] || !(0 < scales[0].Radius && scales[0].Radius < 1) {
		t.Errorf("a flat reward and a steep one have the scales %v", scales)
	}
}
