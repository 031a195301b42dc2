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
	var seen train.Result // unlike Run's own result, it survives a panic
	options := train.Options{
		Steps: cmp.Or(problem.Steps, problem.Evaluations/m.cost),
		Watch: !t.Tuning,
		OnValidation: func(at train.Point) error {
			seen.History, seen.Last = append(seen.History, at), at
			return nil
		},
	}
	dataSeed, solverSeed := p.Seeds(t)
	result, err := m.run(ctx, source, dataSeed, solverSeed, options)
	if err != nil && ctx.Err() != nil {
		return nil
	}
	if result = cmp.Or(result, &seen); err == nil && !t.Tuning && !finite(result.Test) {
		err = errors.New("the test metric is not finite")
	}
	record := &store.Record{ID: p.ID(t), Steps: result.Last.Step, Evaluations: result.Last.Forward, Seconds: result.Last.Elapsed.Seconds()}
	if !t.Tuning { // a tuning trial keeps nothing of the test set
		addCurve(record, problem, result.History)
		for _, extra := range source.Extras {
			if v := extra.Of(result); finite(v) {
				record.Extras = append(record.Extras, store.Extra{Name: extra.Name, Value: v})
			}
		}
	}
	if err != nil {
		record.Failure = printable(fmt.Sprintf("%.*s", longestFailure, cmp.Or(err.Error(), "failed")))
		return record
	}
	record.Validation, record.BestStep = result.Best.ValidationLoss, result.Best.Step
	if v := result.Best.ValidationMetric; finite(v) {
		record.ValidationMetric = &v
	}
	if !t.Tuning {
		record.Metric = result.Test
	}
	return record
}

// addCurve follows the test metric of the iterate that has validated best so far.
func addCurve(record *store.Record, problem *plan.Problem, history []train.Point) {
	record.Curve = make([]float32, len(history))
	var best train.Point
	for i, at := range history {
		gain := cmp.Or(cmp.Compare(-problem.Cost(at.ValidationMetric), -problem.Cost(best.ValidationMetric)), cmp.Compare(best.ValidationLoss, at.ValidationLoss))
		if i == 0 || finite(at.ValidationLoss) && (gain > 0 || !finite(best.ValidationLoss)) {
			best = at
		}
		value := best.Metric
		if math.IsNaN(value) {
			value = problem.Cost(math.Inf(1))
		}
		record.Every, record.Curve[i] = cmp.Or(record.Every, at.Step), float32(min(max(value, -math.MaxFloat32), math.MaxFloat32))
	}
}
