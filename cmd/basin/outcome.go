package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

// An outcome is what "basin train" and "basin finetune" print.
type outcome struct {
	Problem        string            `json:"problem"`
	Solver         string            `json:"solver"`
	Seed           uint64            `json:"seed"`
	Steps          int               `json:"steps"`
	Evaluations    int               `json:"evaluations"`
	Backward       int               `json:"backward"`
	Rows           int               `json:"rows"`
	Features       int               `json:"features"`
	BestStep       int               `json:"best_step"`
	ValidationLoss figure            `json:"validation_loss"`
	Metric         string            `json:"metric"`
	Start          *figure           `json:"start,omitempty"`
	Test           figure            `json:"test"`
	Success        *bool             `json:"success,omitempty"`
	Extras         map[string]figure `json:"extras,omitempty"`
	Seconds        float64           `json:"seconds"`
}

// A figure is null in JSON where it is not finite.
type figure float64

// IsZero has omitzero leave out a figure that is not finite, and keep 0.
func (f figure) IsZero() bool { return math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) }

func (f figure) MarshalJSON() ([]byte, error) {
	if f.IsZero() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// A shownLoss is how people are told of the loss. Where that is a reward's negative, they see the reward.
type shownLoss struct{ reward bool }

func (s shownLoss) String() string {
	if s.reward {
		return "reward"
	}
	return "loss"
}

func (s shownLoss) of(loss float64) float64 {
	if s.reward {
		return 0 - loss // which is never −0
	}
	return loss
}

func newOutcome(problem *catalog.Problem, instance *catalog.Instance, solver *catalog.Solver, seed uint64, r *train.Result) outcome {
	o := outcome{
		Problem: problem.Name, Solver: solver.Name, Seed: seed, Rows: instance.Rows, Features: instance.Features,
		Steps: r.Last.Step, Evaluations: r.Last.Forward, Backward: r.Last.Backward, Seconds: r.Last.Elapsed.Seconds(),
		BestStep: r.Best.Step, ValidationLoss: figure(r.Best.ValidationLoss), Metric: r.Metric.Name, Test: figure(r.Test),
		Extras: map[string]figure{},
	}
	if r.Metric.Goal != nil {
		o.Success = new(r.Metric.Reached(r.Test))
	}
	for _, extra := range problem.Extras {
		o.Extras[extra.Name] = figure(extra.Of(r))
	}
	return o
}

func printOutcome(out io.Writer, o outcome, shown shownLoss, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(o)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "problem\t%s", printable(o.Problem))
	if o.Rows > 0 && o.Start == nil {
		fmt.Fprintf(table, " (%d rows, %d features)", o.Rows, o.Features)
	}
	fmt.Fprintf(table, "\nsolver\t%s\n", printable(o.Solver))
	fmt.Fprintf(table, "steps\t%d (%d forward and %d backward passes, %.3g s)\n", o.Steps, o.Evaluations, o.Backward, o.Seconds)
	fmt.Fprintf(table, "best iterate\tstep %d, validation %v %.4g\n", o.BestStep, shown, shown.of(float64(o.ValidationLoss)))
	if o.Start != nil {
		fmt.Fprintf(table, "at the start\t%.4g\n", *o.Start)
	}
	fmt.Fprintf(table, "test %s\t%.4g\n", o.Metric, o.Test)
	if o.Success != nil {
		fmt.Fprintf(table, "success\t%t\n", *o.Success)
	}
	return table.Flush()
}

// checkImproved returns an error for a run in which no step beat the start on the validation rows.
func checkImproved(r *train.Result, shown shownLoss, keptLast bool) error {
	start, least, improved := r.History[0], math.Inf(1), !keptLast && r.Best.Step > 0
	for _, p := range r.History[1:] {
		gain := p.ValidationMetric - start.ValidationMetric // NaN unless the metric chooses the iterate
		if !r.Metric.HigherIsBetter {
			gain = -gain
		}
		if p.ValidationLoss < least {
			least = p.ValidationLoss
		}
		improved = improved || keptLast && (gain > 0 || !(least >= start.ValidationLoss))
	}
	if improved {
		return nil
	}
	result, advice := "so there is no trained model", "a larger budget, or another rate"
	if keptLast {
		result = "so the last iterate is no better"
	}
	if least > start.ValidationLoss {
		advice = "a lower rate"
	}
	return fmt.Errorf("no step beat the start, %s: the validation %v began at %.4g, and its best after that was %.4g. Try %s",
		result, shown, shown.of(start.ValidationLoss), shown.of(least), advice)
}
