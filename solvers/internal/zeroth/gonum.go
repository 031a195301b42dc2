package zeroth

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gonum.org/v1/gonum/optimize"
)

const (
	// centreEvery is the most steps between two evaluations of the iterate.
	centreEvery = 10
	// gonum's default Converger stops after gonumPatience iterations that gain no more than gonumGain.
	gonumPatience = 100
	gonumGain     = 1e-10
)

var (
	errNoFiniteValue = fmt.Errorf("the function is %w at the start and at every point tried around it", check.ErrNotFinite)
	errStopped       = errors.New("the run has reached a limit")
)

// A Method runs a rule as an [optimize.Method].
type Method struct {
	// Prepare is called at the start of each run.
	Prepare func() (Job, error)
	err     error
}

// A Job is a solver as it stands at the start of a run.
type Job struct {
	Name string
	Options
	Plan func(w *flat.Weights[float64], seed uint64) (probes int, centre bool, err error)
	Rule planned[float64]
}

// NewJob returns the job of the named solver.
func NewJob[S any](name string, settings S, rule Rule[S, float64]) Job {
	plan := func(w *flat.Weights[float64], seed uint64) (int, bool, error) { return rule.Plan(settings, w, seed) }
	return Job{name, rule.Options(settings), plan, rule}
}

// Init implements [optimize.Method].
func (m *Method) Init(_, tasks int) int {
	m.err = nil
	return tasks
}

// Uses implements [optimize.Method].
func (*Method) Uses(optimize.Available) (optimize.Available, error) {
	return optimize.Available{}, nil
}

// Status tells Minimize why a run failed.
func (m *Method) Status() (optimize.Status, error) {
	if m.err != nil {
		return optimize.Failure, m.err
	}
	return optimize.NotTerminated, nil
}

// Run implements [optimize.Method].
func (m *Method) Run(operations chan<- optimize.Task, results <-chan optimize.Task, tasks []optimize.Task) {
	run := gonumRun{operations: operations, results: results, tasks: tasks, best: slices.Clone(tasks[0].X), least: math.Inf(1)}
	if job, err := m.Prepare(); err != nil {
		m.err = err
	} else if err := run.minimize(job); !errors.Is(err, errStopped) {
		m.err = fmt.Errorf("solvers: %s: %w", job.Name, err)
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

// gonumRun runs a rule through Minimize's channels. It is the driver's oracle.
type gonumRun struct {
	operations chan<- optimize.Task
	results    <-chan optimize.Task
	tasks      []optimize.Task

	driver     driver[float64]
	queries    int // sent so far; a task's ID is its place among them
	best       []float64
	least      float64
	bestID     int
	unreported bool
}

// minimize steps until there is an error, which is errStopped at a limit.
func (r *gonumRun) minimize(job Job) error {
	x := slices.Clone(r.best)
	r.driver = driver[float64]{rule: job.Rule, batchless: true}
	if err := r.driver.box.set(job.Lower, job.Upper, len(x)); err != nil {
		return err
	}
	r.driver.box.clamp(vector.Of(x))
	w := flat.Weights[float64]{Dim: len(x), Parts: []flat.Part[float64]{{Data: vector.Of(x)}}, Scale: flat.StartingScale(vector.Of(x).SumSquares(), len(x))}
	if !check.Finite(w.Scale) {
		return fmt.Errorf("the starting point is %w", check.ErrNotFinite)
	}
	copy(r.best, x)
	r.unreported = true
	for stalled, record := 0, math.Inf(1); ; stalled++ {
		steps := 1
		if stalled >= gonumPatience/2 && stalled <= gonumPatience {
			steps = min(20+len(x)/5, 100)
		}
		for range steps {
			probes, centre, err := job.Plan(&w, evaluate.NoiseSeed(job.Seed, w.Steps))
			if err == nil {
				err = r.driver.step(&w, r, probes, centre || w.Steps%centreEvery == 0)
			}
			if err != nil {
				return err
			}
			if w.Steps++; record-r.least > gonumGain {
				stalled, record = 0, r.least
				break
			}
		}
		// gonum's Converger would never see a gain from a first value of +Inf.
		if math.IsInf(r.least, 1) {
			stalled = -1
			continue
		}
		r.report()
		if task := <-r.results; task.Op == optimize.PostIteration {
			return errStopped
		}
	}
}

func (r *gonumRun) evaluate(all *values, first int) error {
	all.resize(len(all.means), 1)
	y, base := all.means, r.queries
	send := func(location *optimize.Location) {
		r.driver.place(vector.Of(location.X), first+r.queries-base)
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
	copy(all.samples, y)
	return nil
}

func (*gonumRun) commit() error { return nil }

// note keeps the best finite evaluation. The earlier query wins a tie, whichever finished first.
func (r *gonumRun) note(task optimize.Task) {
	if task.Op == optimize.FuncEvaluation && check.Finite(task.F) && (task.F < r.least || task.F == r.least && task.ID < r.bestID) {
		copy(r.best, task.X)
		r.least, r.bestID, r.unreported = task.F, task.ID, true
	}
}

// report sends the best point. Minimize has copied it before best can change again.
func (r *gonumRun) report() {
	r.operations <- optimize.Task{Op: optimize.MajorIteration, Location: &optimize.Location{X: r.best, F: r.least}}
	r.unreported = false
}
