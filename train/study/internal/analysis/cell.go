package analysis

import (
	"math"
	"slices"

	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/stats"
	"github.com/basinopt/basin/train/study/internal/store"
)

// A Cell sums up one solver on one problem. What cannot be known yet is NaN.
type Cell struct {
	*plan.Cell
	Index  int // of the solver, the same on every problem
	Winner int // the candidate chosen, or -1
	Scores []plan.Score
	Tuning Count

	Count
	Trials []*store.Record // nil where a trial is left

	Mean, Median, Success stats.Estimate
	Seconds               float64 // of all reported trials together

	// Medians: over the trials that finished, and over those that reached the target.
	BestStep, BestEvaluations      float64
	TargetSteps, TargetEvaluations float64
	Reached                        int
}

func (c *Cell) ended(yield func(*store.Record) bool) {
	for _, r := range c.Trials {
		if r != nil && !yield(r) {
			return
		}
	}
}

// each measures every trial that has ended, and leaves out NaN.
func (c *Cell) each(measure func(*store.Record) float64) (values []float64) {
	for r := range c.ended {
		if v := measure(r); !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
}

func median(x []float64) float64 {
	if len(x) == 0 {
		return math.NaN()
	}
	slices.Sort(x)
	return stats.Quantile(x, 0.5)
}

func (c *Cell) summarize(p *Problem) {
	unknown := stats.Estimate{Value: math.NaN(), Low: math.NaN(), High: math.NaN()}
	c.Mean, c.Median, c.Success = unknown, unknown, unknown
	if results := c.Results(p); len(results) > 0 {
		c.Mean, c.Median = stats.Mean(results), stats.Median(results)
	}
	var best, bestCost, target, targetCost []float64
	solved := 0
	for r := range c.ended {
		c.Seconds += r.Seconds
		if p.Solved(r) {
			solved++
		}
		if r.Failure == "" {
			best, bestCost = append(best, float64(r.BestStep)), append(bestCost, r.EvaluationsAt(float64(r.BestStep)))
		}
		if steps := p.StepsToTarget(r); !math.IsNaN(steps) {
			target, targetCost = append(target, steps), append(targetCost, r.EvaluationsAt(steps))
		}
	}
	if p.Success != nil && c.Ended() > 0 {
		c.Success = stats.Wilson(solved, c.Ended())
	}
	c.BestStep, c.BestEvaluations = median(best), median(bestCost)
	c.TargetSteps, c.TargetEvaluations, c.Reached = median(target), median(targetCost), len(target)
}

// Results returns the score of every trial that has ended.
func (c *Cell) Results(p *Problem) []float64 { return c.each(p.Score) }

// MeanExtra returns the mean of a further figure, if every trial has it.
func (c *Cell) MeanExtra(p *Problem, name string) float64 {
	values := c.each(func(r *store.Record) float64 { return p.Extra(r, name) })
	if len(values) == 0 || len(values) < c.Ended() {
		return math.NaN()
	}
	return stats.Mean(values).Value
}

// Settings returns the chosen candidate as a user would type it.
func (c *Cell) Settings() string {
	if c.Winner < 0 {
		return ""
	}
	return c.Candidates[c.Winner].Text
}

// Edges names the settings whose chosen value lies at the edge of its range.
func (c *Cell) Edges() (names []string) {
	if c.Winner < 0 {
		return nil
	}
	for i, value := range c.Candidates[c.Winner].Values {
		if c.Space[i].AtEdge(value) {
			names = append(names, c.Space[i].Name)
		}
	}
	return names
}

// Failure returns the first failed trial's reason.
func (c *Cell) Failure() string {
	for r := range c.ended {
		if r.Failure != "" {
			return r.Failure
		}
	}
	return ""
}

// A Point is the state of a cell's trials at one validation.
type Point struct {
	Steps, Evaluations, Seconds float64
	Low, Median, High           float64 // the quartiles of the metric
	Reached                     float64 // the share of trials that have reached the target
}

// Curve returns the learning curve. A failed trial counts as the problem's
// worst result from where it broke off.
func (c *Cell) Curve(p *Problem) []Point {
	var model *store.Record
	var pace []float64
	for r := range c.ended {
		if r.Failure == "" {
			model, pace = r, append(pace, r.Seconds/float64(max(r.Steps, 1)))
		}
	}
	if model == nil {
		return nil
	}
	secondsPerStep := median(pace)
	reached := c.each(p.StepsToTarget)
	slices.Sort(reached)
	points := make([]Point, len(model.Curve))
	for i := range points {
		values := c.each(func(r *store.Record) float64 {
			if i < len(r.Curve) {
				return float64(r.Curve[i])
			}
			return p.Score(r)
		})
		slices.Sort(values)
		step := min(i*model.Every, model.Steps)
		n, _ := slices.BinarySearch(reached, float64(step+1))
		points[i] = Point{
			float64(step), model.EvaluationsAt(float64(step)), float64(step) * secondsPerStep,
			stats.Quantile(values, 0.25), stats.Quantile(values, 0.5), stats.Quantile(values, 0.75),
			float64(n) / float64(c.Ended()),
		}
	}
	return points
}
