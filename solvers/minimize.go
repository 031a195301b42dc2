package solvers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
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
	errNoFiniteValue = fmt.Errorf("the function is %w at the start and at every point tried around it", ErrNotFinite)
	errStopped       = errors.New("the run has reached a limit")
)

// A gonumMethod runs a search as an [optimize.Method].
type gonumMethod struct {
	// prepare is called at the start of each run.
	prepare func() (gonumJob, error)
	err     error
}

// A gonumJob is a solver as it stands at the start of a run.
type gonumJob struct {
	name         string
	rule         rule[float64]
	seed         uint64
	lower, upper []float64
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
	if job, err := m.prepare(); err != nil {
		m.err = err
	} else if err := run.minimize(job); !errors.Is(err, errStopped) {
		m.err = fmt.Errorf("solvers: %s: %w", job.name, err)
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
func (r *gonumRun) minimize(job gonumJob) error {
	x := slices.Clone(r.best)
	r.search = search[float64]{rule: job.rule, batchless: true}
	if err := r.search.box.set(job.lower, job.upper, len(x)); err != nil {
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
			if err := r.search.step(&w, job.lower, job.upper, noiseSeed(job.seed, w.steps), r, w.steps%centreEvery == 0); err != nil {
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
