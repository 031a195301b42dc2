package solvers

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gonum.org/v1/gonum/optimize"
)

// AsMethod returns the solver as a method for [optimize.Minimize]. Each run starts
// afresh from the solver's settings, of which Loss and Threads are not used, and
// makes the queries that Step would make. A wrong setting is Minimize's error.
//
// A step is one major iteration, and the result is the best point evaluated. So
// that the iterate can be that point, a solver that does not query it does so
// every tenth step. A start with no finite value is searched around, ever wider.
//
// With Settings.Concurrent above 1, a step's queries run at once and give the
// same result. Settings.FuncEvaluations is then exceeded by at most the queries
// in flight, as for any gonum method; otherwise it is exact.
//
// gonum's default Converger stops after 100 iterations without a gain, which is
// early for a random search, so the last 50 of them take 20 to 100 steps each.
// To spend a whole budget, set it to [optimize.NeverTerminate].
func AsMethod(solver ZerothOrder) optimize.Method { return &gonumMethod{solver: solver} }

const (
	// centreEvery is the most steps between two evaluations of the iterate.
	centreEvery = 10
	// gonum's default Converger stops after gonumPatience iterations that gain no more than gonumGain.
	gonumPatience = 100
	gonumGain     = 1e-10
)

var (
	errNoFiniteValue = fmt.Errorf("the function is %w at the start and at every point tried around it", ErrNotFinite)
	errStopped       = errors.New("the run has reached a limit")
)

type gonumMethod struct {
	solver ZerothOrder
	err    error
}

func (m *gonumMethod) Init(_, tasks int) int {
	m.err = nil
	return tasks
}

func (*gonumMethod) Uses(optimize.Available) (optimize.Available, error) {
	return optimize.Available{}, nil
}

func (m *gonumMethod) Status() (optimize.Status, error) {
	if m.err != nil {
		return optimize.Failure, m.err
	}
	return optimize.NotTerminated, nil
}

func (m *gonumMethod) Run(operations chan<- optimize.Task, results <-chan optimize.Task, tasks []optimize.Task) {
	run := gonumRun{operations: operations, results: results, tasks: tasks, best: slices.Clone(tasks[0].X), least: math.Inf(1)}
	if m.solver == nil || reflect.ValueOf(m.solver).IsNil() {
		m.err = errors.New("solvers: AsMethod was given a nil solver")
	} else if err := run.minimize(m.solver); !errors.Is(err, errStopped) {
		m.err = fmt.Errorf("solvers: %s: %w", m.solver.name(), err)
	}
	if m.err != nil {
		operations <- optimize.Task{Op: optimize.MethodDone, Location: tasks[0].Location}
	}
	for task := range results {
		run.note(task)
	}
	if run.unreported {
		run.report()
	}
	close(operations)
}

// gonumRun runs a search through Minimize's channels. It is the search's oracle.
type gonumRun struct {
	operations chan<- optimize.Task
	results    <-chan optimize.Task
	tasks      []optimize.Task

	search     search[float64]
	queries    int // sent so far; a task's ID is its place among them
	best       []float64
	least      float64
	bestID     int
	unreported bool
}

// minimize steps until there is an error, which is errStopped at a limit.
func (r *gonumRun) minimize(solver ZerothOrder) error {
	options, x := solver.options(), slices.Clone(r.best)
	r.search = search[float64]{rule: newRule[float64](solver), batchless: true}
	if err := r.search.box.set(options.lower, options.upper, len(x)); err != nil {
		return err
	}
	r.search.box.clamp(x)
	w := weights[float64]{dim: len(x), parts: []part[float64]{{data: x}}, scale: startingScale(kernel.SumSquares(x), len(x))}
	if !finite(w.scale) {
		return fmt.Errorf("the starting point is %w", ErrNotFinite)
	}
	copy(r.best, x)
	r.unreported = true
	for stalled, record := 0, math.Inf(1); ; stalled++ {
		steps := 1
		if stalled >= gonumPatience/2 && stalled <= gonumPatience {
			steps = min(20+len(x)/5, 100)
		}
		for range steps {
			seed := random.Derive(random.Derive(options.seed, uint64(w.steps)), noiseLabel)
			if err := r.search.step(&options, &w, seed, r, w.steps%centreEvery == 0); err != nil {
				return err
			}
			if w.steps++; record-r.least > gonumGain {
				stalled, record = 0, r.least
				break
			}
		}
		r.report()
		if task := <-r.results; task.Op == optimize.PostIteration {
			return errStopped
		}
	}
}

func (r *gonumRun) evaluate(y []float64, first int) error {
	base := r.queries
	send := func(location *optimize.Location) {
		r.search.place(location.X, first+r.queries-base)
		r.operations <- optimize.Task{ID: r.queries, Op: optimize.FuncEvaluation, Location: location}
		r.queries++
	}
	for _, task := range r.tasks[:min(len(r.tasks), len(y))] {
		send(task.Location)
	}
	for range y {
		task := <-r.results
		if task.Op == optimize.PostIteration {
			return errStopped
		}
		r.note(task)
		if y[task.ID-base] = task.F; r.queries-base < len(y) {
			send(task.Location)
		}
	}
	return nil
}

func (*gonumRun) commit() error { return nil }

// note keeps the best finite evaluation. The earlier query wins a tie, whichever finished first.
func (r *gonumRun) note(task optimize.Task) {
	if task.Op == optimize.FuncEvaluation && finite(task.F) && (task.F < r.least || task.F == r.least && task.ID < r.bestID) {
		copy(r.best, task.X)
		r.least, r.bestID, r.unreported = task.F, task.ID, true
	}
}

// report sends the best point. Minimize has copied it before best can change again.
func (r *gonumRun) report() {
	r.operations <- optimize.Task{Op: optimize.MajorIteration, Location: &optimize.Location{X: r.best, F: r.least}}
	r.unreported = false
}
