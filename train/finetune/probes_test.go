package finetune

import (
	"testing"

	"github.com/basinopt/basin/models/language"
)

func TestAStepTakesMoreProbesWhereTheyAreCheap(t *testing.T) {
	top, flat := language.Tuning{Blocks: language.TopBlock}, func(Answer) (float64, error) { return 0, nil }
	for _, c := range []struct {
		name            string
		job             Job
		probes, perPass int
		radiiInReach    float64
	}{
		{"brief answers", Job{Tuning: top, Reward: &Reward{Score: flat, Limit: 3}}, 64, 32, 6.25},
		{"long answers", Job{Tuning: top, Reward: &Reward{Score: flat, Limit: 17}}, 16, 1, 6.25},
		{"all blocks", Job{Reward: &Reward{Score: flat, Limit: 3}}, 16, 1, 2.5},
	} {
		c.job.Prompt = "{text}"
		task, _ := rewardTask(t, c.job, numbered(`{"text": "row %d of %d"}`, 12)...)
		scale, err := task.Scale()
		check(t, err)
		probes := task.judge.Probes()
		if perPass, radii := task.judge.ProbesPerPass(probes), scale.Reach/scale.Radius; probes != c.probes || perPass != c.perPass || float32(radii) != float32(c.radiiInReach) {
			t.Errorf("%s: %d probes, %d to a pass, and a reach of %v radii", c.name, probes, perPass, radii)
		}
	}
}
