package train

import (
	"cmp"
	"maps"
	"math"
	"strconv"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// A budget is the Steps and Evaluations of a run's options.
type budget struct{ steps, evaluations int }

func (r *runner[T]) budget() budget { return budget{r.Steps, r.Evaluations} }

func (s settings) budget() budget {
	steps, _ := strconv.Atoi(s.found["steps"])
	evaluations, _ := strconv.Atoi(s.found["evaluations"])
	return budget{steps, evaluations}
}

func (b budget) spentBy(p *progress) bool {
	return b.steps > 0 && p.Now.Step >= b.steps || b.evaluations > 0 && p.Now.Forward+p.LastCost > b.evaluations
}

// exceeds reports whether b is larger than old, in the same units.
func (b budget) exceeds(old budget) bool {
	covers := func(now, was int) bool { return now >= was && (now == 0) == (was == 0) }
	return b != old && covers(b.steps, old.steps) && covers(b.evaluations, old.evaluations)
}

// admit refuses the settings of another run, unless this run only has a larger budget.
func (r *runner[T]) admit(old settings) error {
	if r.budget().exceeds(old.budget()) && r.Checkpoint.changesSince(old, r.withBudgetOf(old)) == nil {
		return nil
	}
	return r.Checkpoint.changesSince(old, r.folder.settings)
}

// withBudgetOf returns the settings that this run would have with the budget of old.
func (r *runner[T]) withBudgetOf(old settings) settings {
	s := settings{given: maps.Clone(r.folder.settings.given), found: maps.Clone(r.folder.settings.found)}
	for _, key := range []string{"steps", "evaluations", "validation interval"} {
		if s.found[key] = old.found[key]; s.given[key] != "" {
			s.given[key] = old.given[key]
		}
	}
	was := old.budget()
	describeSolver(s.found, "solver", r.solver, cmp.Or(was.steps, was.evaluations), old.found)
	return s
}

// extend carries a finished run on under the larger budget. load reads its solver and its weights.
func (r *runner[T]) extend(old settings, load func() error) error {
	if !old.budget().spentBy(&r.progress) {
		return otherRunError(r.folder.Dir + " holds a run with other settings, which must finish before it is given a larger budget:" +
			difference(old.found, r.folder.settings.found, func(key string) bool { return key != "steps" && key != "evaluations" }))
	}
	sameSchedules := difference(old.found, r.withBudgetOf(old).found, func(key string) bool { return !isSolverSetting(key) }) == ""
	sameHorizon := difference(old.found, r.folder.settings.found, func(key string) bool { return !isHorizon(key) }) == ""
	if sameSchedules && (sameHorizon || !plansByHorizon(r.solver)) {
		return load()
	}
	solver := r.solver.(savable)
	fresh, err := solver.MarshalBinary()
	if err == nil {
		err = load()
	}
	if err == nil {
		err = r.validateLastSteps()
	}
	if err == nil && r.BestAt >= 0 {
		err = r.install(r.best)
	}
	r.Restarted = r.Now.Step
	return cmp.Or(err, solver.UnmarshalBinary(fresh))
}

// plansByHorizon reports whether the steps of one of our solvers, or of its base, depend on its horizon.
func plansByHorizon(solver gorgonia.Solver) (plans bool) {
	// A schedule that needs a horizon is NaN without one.
	needs := func(s solvers.Schedule) bool { return s != nil && math.IsNaN(s(0, 0)) }
	for id := solvers.Identify(solver); id != nil; id = solvers.Identify(id.Base) {
		plans = plans || id.DefaultsUseSteps
		for _, schedule := range id.Schedules {
			plans = plans || needs(*schedule)
		}
		for _, group := range id.Groups {
			plans = plans || needs(group.Rate) || needs(group.WeightDecay)
		}
	}
	return plans
}

// shorten fits the schedules of a solver that begins after some steps into what is left of its horizon, until undo.
func shorten(solver gorgonia.Solver, done int) (undo func()) {
	horizons, schedules := map[*int]int{}, map[*solvers.Schedule]solvers.Schedule{}
	for id := solvers.Identify(solver); id != nil && done > 0; id = solvers.Identify(id.Base) {
		if id.Steps == nil || *id.Steps <= done {
			continue
		}
		horizon := *id.Steps
		horizons[id.Steps], *id.Steps = horizon, horizon-done
		for _, field := range id.Schedules {
			if whole := *field; whole != nil {
				// Speeding it up also serves a schedule that has the horizon built in.
				speed := float64(horizon) / float64(horizon-done)
				schedules[field], *field = whole, func(step, _ int) float64 { return whole(int(float64(step)*speed), horizon) }
			}
		}
	}
	return func() {
		for field, horizon := range horizons {
			*field = horizon
		}
		for field, schedule := range schedules {
			*field = schedule
		}
	}
}
