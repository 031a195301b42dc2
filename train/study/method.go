package study

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// A source is a problem with the lock under which its graphs are built, and the GPU that it runs on, if any.
type source struct {
	*catalog.Problem
	building sync.Locker
	device   *graph.Device
}

// A method is a solver with one candidate's settings, on one problem.
type method struct {
	source   *source
	settings *catalog.Solver // for one's own solver, only those of the run around it
	make     func(catalog.Run) (gorgonia.Solver, error)
	cost     int  // passes a step; 0 if it has to be measured
	own      bool // its later steps may cost more
}

func (m method) instance(seed uint64) (*catalog.Instance, error) {
	m.source.building.Lock()
	defer m.source.building.Unlock()
	return m.settings.Instance(m.source.Problem, seed)
}

// run trains one instance of the problem on one thread, and turns a panic into an error.
func (m method) run(ctx context.Context, dataSeed, solverSeed uint64, options train.Options) (_ *train.Result, err error) {
	defer recoverInto(&err)
	instance, err := m.instance(dataSeed)
	if err != nil {
		return nil, err
	}
	if m.source.device != nil {
		instance.Model.Device = m.source.device
	}
	solver, err := m.make(instance.Run(options.Steps, solverSeed, 1))
	if err != nil {
		return nil, err
	}
	if options.Threads = 1; options.Evaluations > 0 {
		// The interval is then in evaluations. Validating more often than a built-in twin would be an advantage.
		options.ValidateEvery = m.cost * max(1, options.Steps/100, validationBatches(instance.Task))
	}
	if every := m.source.ValidateEvery; every > 0 && options.Evaluations > 0 {
		options.ValidateEvery = every
	} else if every > 0 && options.ValidateEvery == 0 {
		options.ValidateEvery = (every + m.cost - 1) / m.cost
	}
	return train.Run(ctx, instance.Task, solver, options)
}

func validationBatches(task *train.Task) int {
	input := cmp.Or(append(gorgonia.Nodes{task.Model.Input}, task.Model.Inputs...)...)
	if input == nil {
		return 0
	}
	return cmp.Or(rows(task.Validation), rows(task.Train)) / input.Shape()[0]
}

// passes returns the passes over the solver's batch that a budget allows. An evaluation is a pass over the problem's.
func (m method) passes(evaluations int) int {
	return int(float64(evaluations) / m.settings.BatchShare(m.source.Problem) * (1 + 1e-12))
}

func (m method) steps(evaluations int) int {
	passes := m.passes(evaluations)
	return max(min(passes, m.cost), passes-m.settings.StartCost()) / m.cost
}

// runWithin is run within the problem's budget.
func (m method) runWithin(ctx context.Context, budget *plan.Problem, dataSeed, solverSeed uint64, options train.Options) (*train.Result, error) {
	switch {
	case budget.Seconds > 0:
		options.Time = time.Duration(budget.Seconds * float64(time.Second))
		options.Steps = m.stepsIn(ctx, options.Time)
	case budget.Evaluations > 0:
		if m.cost == 0 {
			_, m.cost = m.probe()
		}
		if options.Steps = m.steps(budget.Evaluations); m.own && options.Steps > 0 {
			options.Evaluations = m.passes(budget.Evaluations)
		}
	default:
		options.Steps = budget.Steps
	}
	return m.run(ctx, dataSeed, solverSeed, options)
}

// stepsIn times a short run that is then thrown away, since schedules need their horizon in advance.
func (m method) stepsIn(ctx context.Context, budget time.Duration) int {
	const (
		pilotSteps = 1_000_000
		margin     = 0.97 // so that the clock seldom cuts off the end of a schedule
	)
	var first, last time.Time // the first step, which may compile a graph, is left out
	timed := 0
	_, _ = m.run(ctx, 0, 0, train.Options{Steps: pilotSteps, ValidateEvery: pilotSteps, OnStep: func(steps int, _ float64) error {
		if timed, last = steps-1, time.Now(); steps == 1 {
			first = last
		}
		if last.Sub(first) > budget/10 {
			return train.ErrStop
		}
		return nil
	}})
	if timed == 0 || !last.After(first) {
		return pilotSteps // it failed at once, and the trial will say why
	}
	return int(min(max(margin*float64(timed)*budget.Seconds()/last.Sub(first).Seconds(), 1), math.MaxInt32))
}
