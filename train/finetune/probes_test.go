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
	}{
		{"brief answers", Job{Tuning: top, Reward: &Reward{Score: flat, Limit: 3}}, 64, 32},
		{"long answers", Job{Tuning: top, Reward: &Reward{Score: flat, Limit: 17}}, 16, 1},
		{"all blocks", Job{Reward: &Reward{Score: flat, Limit: 3}}, 16, 1},
	} {
		c.job.Prompt = "{text}"
		task, _ := rewardTask(t, c.job, numbered(`{"text": "row %d of %d"}`, 12)...)
		probes := task.judge.Probes()
		if perPass := task.judge.ProbesPerPass(probes); probes != c.probes || perPass != c.perPass {
			t.Errorf("%s: %d probes, and %d to a pass", c.name, probes, perPass)
		}
	}
}
