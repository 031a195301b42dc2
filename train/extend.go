package train

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"strconv"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// A budget is the Steps and Evaluations of a run's options.
type budget struct{ steps, evaluations int }

func (r *runner[T]) budget() budget { return budget{r.Steps, r.Evaluations} }

func (s settings) budget() budget {
	steps, _ := strconv.Atoi(s.Found["steps"])
	evaluations, _ := strconv.Atoi(s.Found["evaluations"])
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
	s := settings{Given: maps.Clone(r.folder.settings.Given), Found: maps.Clone(r.folder.settings.Found)}
	for _, key := range []string{"steps", "evaluations", "validation interval"} {
		if s.Found[key] = old.Found[key]; s.Given[key] != "" {
			s.Given[key] = old.Given[key]
		}
	}
	was := old.budget()
	describeSolver(s.Found, "solver", r.solver, cmp.Or(was.steps, was.evaluations), old.Found)
	return s
}

// extend carries a finished run on under the larger budget. load reads its solver and its weights.
func (r *runner[T]) extend(old settings, load func() error) error {
	if !old.budget().spentBy(&r.progress) {
		return otherRunError(r.folder.Dir + " holds a run with other settings, which must finish before it is given a larger budget:" +
			difference(old.Found, r.folder.settings.Found, func(key string) bool { return key != "steps" && key != "evaluations" }))
	}
	sameSchedules := difference(old.Found, r.withBudgetOf(old).Found, func(key string) bool { return !isSolverField(key) }) == ""
	sameHorizon := difference(old.Found, r.folder.settings.Found, func(key string) bool { return !isHorizon(key) }) == ""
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

// plansByHorizon reports whether the steps of one of our solvers depend on its field Steps.
func plansByHorizon(solver gorgonia.Solver) (plans bool) {
	// A schedule that needs a horizon is NaN without one.
	needs := func(s solvers.Schedule) bool { return s != nil && math.IsNaN(s(0, 0)) }
	eachOwnSolver(solver, func(solver gorgonia.Solver, fields reflect.Value) {
		plans = plans || defaultsNeedHorizon(solver, fields)
		for field, value := range fields.Fields() {
			if !field.IsExported() {
				continue
			}
			switch setting := value.Interface().(type) {
			case solvers.Schedule:
				plans = plans || needs(setting)
			case []solvers.Group:
				for _, group := range setting {
					plans = plans || needs(group.Rate) || needs(group.WeightDecay)
				}
			}
		}
	})
	return plans
}

func defaultsNeedHorizon(solver gorgonia.Solver, fields reflect.Value) bool {
	switch s := solver.(type) {
	case *solvers.Adam, *solvers.AdamW, *solvers.Lion, *solvers.Muon, *solvers.ScheduleFree, *solvers.SAM:
		return false
	case *solvers.SGD:
		return s.Normalize && s.Rate == nil
	case *solvers.SLGH:
		return s.Normalize && s.Rate == nil || s.Decay == 0
	case *solvers.PowerHP:
		return s.Rate == nil && s.Base == nil || s.Power == nil || s.Radius == nil
	}
	rate := fields.FieldByName("Rate")
	return !rate.IsValid() || rate.IsZero()
}

// eachOwnSolver visits a solver and its Base, as far as they are ours.
func eachOwnSolver(solver gorgonia.Solver, visit func(gorgonia.Solver, reflect.Value)) {
	for fields := ownFields(solver); fields.IsValid(); fields = ownFields(solver) {
		visit(solver, fields)
		base := fields.FieldByName("Base")
		if !base.IsValid() || base.IsNil() {
			return
		}
		solver = base.Interface().(gorgonia.Solver)
	}
}

// shorten fits the schedules of a solver that begins after some steps into what is left of its horizon, until undo.
func shorten(solver gorgonia.Solver, done int) (undo func()) {
	var fields, values []reflect.Value
	set := func(field reflect.Value, to any) {
		fields, values = append(fields, field), append(values, reflect.ValueOf(field.Interface()))
		field.Set(reflect.ValueOf(to))
	}
	eachOwnSolver(solver, func(_ gorgonia.Solver, own reflect.Value) {
		steps := own.FieldByName("Steps")
		if done == 0 || !steps.CanInt() || int(steps.Int()) <= done {
			return
		}
		horizon := int(steps.Int())
		set(steps, horizon-done)
		for field, value := range own.Fields() {
			if field.Type != reflect.TypeFor[solvers.Schedule]() || value.IsNil() {
				continue
			}
			// Speeding it up also serves a schedule that has the horizon built in.
			whole, pace := value.Interface().(solvers.Schedule), float64(horizon)/float64(horizon-done)
			set(value, solvers.Schedule(func(step, _ int) float64 { return whole(int(float64(step)*pace), horizon) }))
		}
	})
	return func() {
		for i, field := range fields {
			field.Set(values[i])
		}
	}
}
