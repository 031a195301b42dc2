package finetune

import (
	"github.com/basinopt/basin/internal/pretrained"
	"github.com/basinopt/basin/solvers"
)

// Schedules returns the Rate and the Radius that suit solvers.ZoVH and ZoAR on this task. The solvers' own defaults
// are for training from a random start.
func (t *Task) Schedules() (rate, radius solvers.Schedule) {
	relative := pretrained.StepFor(t.summary.Tuning.AllWeights)
	return solvers.Linear(relative.Rate*t.scale, 0), solvers.Constant(relative.Radius * t.scale)
}
