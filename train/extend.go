package train

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// A budget is the Steps and Evaluations of a run's options or, without either, its Time.
type budget struct {
	steps, evaluations int
	time               time.Duration
}

// budgetKeys are the settings that hold a budget.
var budgetKeys = []string{"steps", "evaluations", "time"}

func (r *runner[T]) budget() budget {
	if r.Steps == 0 && r.Evaluations == 0 {
		return budget{time: r.Time}
	}
	return budget{steps: r.Steps, evaluations: r.Evaluations}
}

// horizon is the length over which to compare the schedules of a solver that has no Steps.
func (b budget) horizon() int { return cmp.Or(b.steps, b.evaluations, firstEstimate) }

func (s settings) budget() budget {
	steps, _ := strconv.Atoi(s.found["steps"])
	evaluations, _ := strconv.Atoi(s.found["evaluations"])
	limit, _ := time.ParseDuration(s.found["time"])
	return budget{steps, evaluations, limit}
}

func (b budget) spentBy(p *progress) bool {
	return b.steps > 0 && p.Now.Step >= b.steps || b.evaluations > 0 && p.Now.Forward+p.LastCost > b.evaluations ||
		b.time > 0 && p.Now.Elapsed >= b.time
}

// exceeds reports whether b is larger than old, in the same units.
func (b budget) exceeds(old budget) bool {
	covers := func(now, was int) bool { return now >= was && (now == 0) == (was == 0) }
	return b != old && covers(b.steps, old.steps) && covers(b.evaluations, old.evaluations) && b.time >= old.time
}

// admit refuses the settings of another run, unless this run only has a larger budget.
func (r *runner[T]) admit(old settings) error {
	if r.budget().exceeds(old.budget()) && r.Checkpoint.changesSince(old, r.withBudgetOf(old)) == nil {
		return nil
	}
	return r.Checkpoint.changesSince(old, r.definition)
}

// withBudgetOf returns the settings that this run would have with the budget of old.
func (r *runner[T]) withBudgetOf(old settings) settings {
	s := settings{given: maps.Clone(r.definition.given), found: maps.Clone(r.definition.found)}
	for _, key := range append(budgetKeys, "validation interval") {
		if s.found[key] = old.found[key]; s.given[key] != "" {
			s.given[key] = old.given[key]
		}
	}
	describeSolver(s.found, "solver", r.solver, old.budget().horizon(), old.found)
	return s
}

// extend carries a finished run on under the larger budget. load reads its solver and its weights.
func (r *runner[T]) extend(old settings, load func() error) error {
	if !old.budget().spentBy(&r.progress) {
		return otherRunError(r.Checkpoint.Dir + " holds a run with other settings, which must finish before it is given a larger budget:" +
			difference(old.found, r.definition.found, func(key string) bool { return !slices.Contains(budgetKeys, key) }))
	}
	sameSchedules := difference(old.found, r.withBudgetOf(old).found, func(key string) bool { return !isSolverSetting(key) }) == ""
	sameHorizon := difference(old.found, r.definition.found, func(key string) bool { return !isHorizon(key) }) == ""
	timed := r.budget().time > 0
	if sameSchedules && (sameHorizon && !timed || !plansByHorizon(r.solver, timed)) {
		return load()
	}
	solver := r.solver.(savable)
	fresh, err := solver.MarshalBinary()
	if err == nil {
		err = load()
	}
	if err == nil {
		err = r.validateUnder(old.budget())
	}
	if err == nil && r.BestAt >= 0 {
		err = r.install(r.best)
	}
	r.Restarted = r.Now.Step
	return cmp.Or(err, solver.UnmarshalBinary(fresh))
}

// validateUnder validates the last steps as the run of the old budget did, in whose schedules an Explorer places them.
func (r *runner[T]) validateUnder(old budget) error {
	if old.time > 0 {
		defer func(limit time.Duration) { r.Time = limit }(r.Time)
		r.Time = old.time
		defer r.fitSchedules()()
	}
	return r.validateLastSteps()
}

// plansByHorizon reports whether the steps of one of our solvers, or of its base, depend on its horizon.
// stretched says that its schedules are stretched over the run, even those that need no horizon.
func plansByHorizon(solver gorgonia.Solver, stretched bool) (plans bool) {
	// A schedule that needs a horizon is NaN without one.
	needs := func(s solvers.Schedule) bool { return s != nil && math.IsNaN(s(0, 0)) }
	for id := solvers.Identify(solver); id != nil; id = solvers.Identify(id.Base) {
		plans = plans || id.DefaultsUseSteps
		for _, schedule := range id.Schedules {
			s := *schedule
			plans = plans || needs(s) || stretched && s != nil && *id.Steps > 0 && s(0, *id.Steps) != s(*id.Steps-1, *id.Steps)
		}
		for _, group := range id.Groups {
			plans = plans || needs(group.Rate) || needs(group.WeightDecay)
		}
	}
	return plans
}
