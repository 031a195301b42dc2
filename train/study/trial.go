package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/store"
)

const longestFailure = 300

// trial returns the record of a trial, however it ended, or nil if ctx did. A fault of the GPU is no solver's, and so is an error.
func (p *prepared) trial(ctx context.Context, t plan.Trial) (*store.Record, error) {
	problem, m := &p.Problems[t.Problem], p.methods[t.Problem][t.Solver][t.Candidate]
	var seen train.Result // unlike Run's own result, it survives a panic
	options := train.Options{
		Watch: !t.Tuning,
		OnValidation: func(at train.Point) error {
			seen.History, seen.Last = append(seen.History, at), at
			return nil
		},
	}
	dataSeed, solverSeed := p.Seeds(t)
	result, err := m.runWithin(ctx, problem, dataSeed, solverSeed, options)
	if err != nil && ctx.Err() != nil {
		return nil, nil //nolint:nilerr // The runner reports ctx's error.
	}
	if q := device.QueueOf(m.source.device); q != nil && (q.Err() != nil || errors.Is(err, device.ErrFull)) {
		return nil, fmt.Errorf("a trial of %s: %w", problem.Name, cmp.Or(q.Err(), err))
	}
	if result = cmp.Or(result, &seen); err == nil && !t.Tuning && !finite(result.Test) {
		err = errors.New("the test metric is not finite")
	}
	evaluations := math.Round(float64(result.Last.Forward) * m.settings.BatchShare(m.source.Problem))
	record := &store.Record{ID: p.ID(t), Steps: result.Last.Step, Evaluations: int(evaluations), Seconds: result.Last.Elapsed.Seconds()}
	if !t.Tuning { // a tuning trial keeps nothing of the test set
		addCurves(record, problem, result.History)
		for _, extra := range m.source.Extras {
			if v := extra.Of(result); finite(v) {
				record.Extras = append(record.Extras, store.Extra{Name: extra.Name, Value: v})
			}
		}
	}
	if err != nil {
		record.Failure = printable(fmt.Sprintf("%.*s", longestFailure, cmp.Or(err.Error(), "failed")))
		return record, nil
	}
	record.Validation, record.BestStep = result.Best.ValidationLoss, result.Best.Step
	if v := result.Best.ValidationMetric; finite(v) {
		record.ValidationMetric = &v
	}
	if !t.Tuning {
		record.Metric = result.Test
	}
	return record, nil
}

// addCurves follows the test metric of the iterate that would be returned so far, and the training loss.
func addCurves(record *store.Record, problem *plan.Problem, history []train.Point) {
	compact := func(v, worst float64) float32 {
		if math.IsNaN(v) {
			v = worst
		}
		return float32(min(max(v, -math.MaxFloat32), math.MaxFloat32))
	}
	var kept train.Point
	for i, at := range history {
		if i == 0 || at.Kept {
			kept = at
		}
		record.Every, record.Curve = cmp.Or(record.Every, at.Step), append(record.Curve, compact(kept.Metric, problem.Cost(math.Inf(1))))
		if i > 0 {
			record.Losses = append(record.Losses, compact(at.TrainLoss, math.Inf(1)))
		}
	}
}
