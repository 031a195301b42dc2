package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/basinopt/basin/internal/catalog"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/store"
)

const longestFailure = 300

// run trains one instance of a problem on one thread, and turns a panic into an error.
func (m *method) run(ctx context.Context, source *catalog.Problem, dataSeed, solverSeed uint64, options train.Options) (_ *train.Result, err error) {
	defer recoverInto(&err)
	instance, err := source.New(dataSeed)
	if err != nil {
		return nil, err
	}
	solver, err := m.make(catalog.Run{Model: instance.Model, Steps: options.Steps, Seed: solverSeed, Threads: 1})
	if err != nil {
		return nil, err
	}
	options.Threads = 1
	return train.Run(ctx, instance.Task, solver, options)
}

// trial returns the record of a trial, however it ended, or nil if ctx did.
func (p *prepared) trial(ctx context.Context, t plan.Trial) *store.Record {
	problem, source, m := &p.Problems[t.Problem], p.problems[t.Problem], &p.methods[t.Problem][t.Solver][t.Candidate]
	// A tuning trial keeps nothing of the test set.
	options := train.Options{Steps: cmp.Or(problem.Steps, problem.Evaluations/m.cost), Watch: !t.Tuning}
	record := &store.Record{ID: p.ID(t)}
	if !t.Tuning {
		options.OnValidation = curveInto(record, problem) // unlike the result, it survives a panic
	}
	dataSeed, solverSeed := p.Seeds(t)
	result, err := m.run(ctx, source, dataSeed, solverSeed, options)
	if err != nil && ctx.Err() != nil {
		return nil
	}
	if result != nil {
		record.Steps, record.Evaluations, record.Seconds = result.Last.Step, result.Last.Forward, result.Last.Elapsed.Seconds()
	}
	if err == nil && !t.Tuning {
		err = score(record, result, source)
	}
	if err != nil {
		record.Failure = printable(fmt.Sprintf("%.*s", longestFailure, cmp.Or(err.Error(), "failed")))
		return record
	}
	record.Validation, record.BestStep = result.Best.ValidationLoss, result.Best.Step
	if v := result.Best.ValidationMetric; finite(v) {
		record.ValidationMetric = &v
	}
	return record
}

func score(record *store.Record, result *train.Result, source *catalog.Problem) error {
	if !finite(result.Test) {
		return errors.New("the test metric is not finite")
	}
	record.Metric = result.Test
	for _, extra := range source.Extras {
		if v := extra.Of(result); finite(v) {
			record.Extras = append(record.Extras, store.Extra{Name: extra.Name, Value: v})
		}
	}
	return nil
}

// curveInto follows the test metric of the iterate that has validated best so far.
func curveInto(record *store.Record, problem *plan.Problem) func(train.Point) error {
	best := train.Point{ValidationLoss: math.Inf(1), ValidationMetric: math.NaN()}
	return func(at train.Point) error {
		gain := cmp.Or(cmp.Compare(-problem.Cost(at.ValidationMetric), -problem.Cost(best.ValidationMetric)), cmp.Compare(best.ValidationLoss, at.ValidationLoss))
		if at.Step == 0 || finite(at.ValidationLoss) && (gain > 0 || !finite(best.ValidationLoss)) {
			best = at
		}
		value := best.Metric
		if math.IsNaN(value) {
			value = problem.Cost(math.Inf(1))
		}
		record.Every = cmp.Or(record.Every, at.Step)
		record.Curve = append(record.Curve, float32(min(max(value, -math.MaxFloat32), math.MaxFloat32)))
		return nil
	}
}
