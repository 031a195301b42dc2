package train

import (
	"math"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// A horizon gives one of our solvers, and its bases, other Steps than they came with, until undo.
type horizon struct {
	steps     map[*int]int // the fields, with their own values
	schedules map[*solvers.Schedule]solvers.Schedule
}

// newHorizon takes over the solvers for whose Steps takes is true.
func newHorizon(solver gorgonia.Solver, takes func(steps int) bool) *horizon {
	h := &horizon{map[*int]int{}, map[*solvers.Schedule]solvers.Schedule{}}
	for id := identifyWrapped(solver); id != nil; id = solvers.Identify(id.Base) {
		if id.Steps == nil || !takes(*id.Steps) {
			continue
		}
		own := *id.Steps
		h.steps[id.Steps] = own
		for _, field := range id.Schedules {
			if whole := *field; whole != nil && own > 0 {
				// Changing its speed also serves a schedule that has the horizon built in.
				h.schedules[field], *field = whole, func(step, steps int) float64 {
					return whole(int(float64(step)*(float64(own)/float64(steps))), own)
				}
			}
		}
	}
	return h
}

// identifyWrapped is solvers.Identify, which also looks through a Wrapper.
func identifyWrapped(solver gorgonia.Solver) *solvers.Identity {
	if wrapper, ok := solver.(Wrapper); ok {
		return identifyWrapped(wrapper.Unwrap())
	}
	return solvers.Identify(solver)
}

func (h *horizon) undo() {
	for field, own := range h.steps {
		*field = own
	}
	for field, own := range h.schedules {
		*field = own
	}
}

// fitSchedules fits the solver's schedules into what is left of the budget since its last fresh start, until undo.
func (r *runner[T]) fitSchedules() (undo func()) {
	if r.budget().time > 0 {
		r.horizon = newHorizon(r.solver, func(int) bool { return true })
		r.estimate()
		return r.horizon.undo
	}
	h := newHorizon(r.solver, func(steps int) bool { return r.Restarted > 0 && steps > r.Restarted })
	for field, own := range h.steps {
		*field = own - r.Restarted
	}
	return h.undo
}

// firstEstimate is the horizon of the first step, before which there is no speed to go by. Too long a one only makes that step gentle.
const firstEstimate = 1000

// estimate sets the horizon of a run whose budget is time: the steps that it would take in all at its mean speed so far.
// So the share of the horizon that has passed is that of the time, which never falls, whatever the machine does.
func (r *runner[T]) estimate() {
	if r.horizon == nil {
		return
	}
	r.expected = firstEstimate
	if share := r.timeShare(r.Now); share > 0 {
		r.expected = int(min(math.Ceil(float64(r.Now.Step-r.Restarted)/min(share, 1)), math.MaxInt32))
	}
	for field := range r.horizon.steps {
		*field = r.expected
	}
	if r.OnEstimate != nil {
		r.OnEstimate(r.Restarted + r.expected)
	}
}

// timeShare returns the share that p has used of the time which the solver had at its last fresh start.
func (r *runner[T]) timeShare(p Point) float64 {
	var began time.Duration
	for i := 0; i < len(r.History) && r.History[i].Step <= r.Restarted; i++ {
		began = r.History[i].Elapsed
	}
	return float64(p.Elapsed-began) / float64(r.Time-began)
}

// place returns the solver's step that stands, under its present horizon, where p stood in the schedules.
func (r *runner[T]) place(p Point) int {
	if r.horizon == nil {
		return p.Step - r.Restarted
	}
	return int(math.Ceil(r.timeShare(p) * float64(r.expected)))
}
