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
	Index   int    // of the solver, the same on every problem
	Label   string // the name, with what tuning added to the method and whether it was tuned
	Tunings []plan.Tuning
	Tuning  Count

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
	c.Mean, c.Median, c.Success = stats.Unknown(), stats.Unknown(), stats.Unknown()
	scores, successes := make(stats.Grouped, groups(c)), make(stats.Grouped, groups(c))
	for i, r := range c.Trials {
		if r != nil && !math.IsNaN(p.Worst) {
			scores.Add(i, p.Score(r))
		}
		if r != nil && p.Solved(r) {
			successes.Add(i, 1)
		} else if r != nil {
			successes.Add(i, 0)
		}
	}
	if results := c.Results(p); len(results) > 0 {
		c.Mean, c.Median = scores.Mean(p.Overlap), stats.Median(results)
		if len(results) == 1 {
			c.Mean = stats.Mean(results)
		}
		if p.Overlap > 0 || groups(c) < len(c.Trials) {
			c.Median.Low, c.Median.High = math.NaN(), math.NaN() // its interval needs independent trials
		}
	}
	var best, bestCost, target, targetCost []float64
	for r := range c.ended {
		c.Seconds += r.Seconds
		if r.Failure == "" {
			best, bestCost = append(best, float64(r.BestStep)), append(bestCost, r.EvaluationsAt(float64(r.BestStep)))
		}
		if steps := p.StepsToTarget(r); !math.IsNaN(steps) {
			target, targetCost = append(target, steps), append(targetCost, r.EvaluationsAt(steps))
		}
	}
	if p.Success != nil && c.Ended() > 0 {
		c.Success = successes.Rate(p.Overlap)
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

// Failure returns the first failed trial's reason.
func (c *Cell) Failure() string {
	for r := range c.ended {
		if r.Failure != "" {
			return r.Failure
		}
	}
	return ""
}

// Quartiles describe the trials at one point of a curve.
type Quartiles struct{ Low, Median, High float64 }

func quartiles(values []float64) Quartiles {
	if len(values) == 0 {
		return Quartiles{math.NaN(), math.NaN(), math.NaN()}
	}
	slices.Sort(values)
	return Quartiles{stats.Quantile(values, 0.25), stats.Quantile(values, 0.5), stats.Quantile(values, 0.75)}
}

// A Point is the state of a cell's trials at one validation.
type Point struct {
	Steps, Evaluations, Seconds float64
	Metric, TrainingLoss        Quartiles // the latter is NaN at the start, and in older records
	Reached                     float64   // the share of trials that have reached the target
}

// Curve returns the learning curves. A failed trial counts as the problem's worst result from where it broke off.
// Trials whose steps differ, as under a budget of time, are lined up by the share of the run that has passed.
func (c *Cell) Curve(p *Problem) []Point {
	var finished []*store.Record
	var stepTimes []float64
	for r := range c.ended {
		if r.Failure == "" && len(r.Curve) > 0 {
			finished, stepTimes = append(finished, r), append(stepTimes, r.Seconds/float64(max(r.Steps, 1)))
		}
	}
	if finished == nil {
		return nil
	}
	slices.SortStableFunc(finished, func(a, b *store.Record) int { return a.Steps - b.Steps })
	model, secondsPerStep := finished[len(finished)/2], median(stepTimes)
	stepsToTarget := map[*store.Record]float64{}
	for r := range c.ended {
		stepsToTarget[r] = p.StepsToTarget(r)
	}
	points := make([]Point, len(model.Curve))
	for i := range points {
		step := min(i*model.Every, model.Steps)
		// place returns the last point of a trial's curve that is no further through its run.
		place := func(r *store.Record) int {
			if r.Failure != "" || r.Steps == model.Steps && r.Every == model.Every {
				return i
			} else if step == model.Steps {
				return len(r.Curve) - 1
			}
			return min(int(float64(step)/float64(model.Steps)*float64(r.Steps))/max(r.Every, 1), len(r.Curve)-1)
		}
		reached := 0.0
		metric := c.each(func(r *store.Record) float64 {
			j := place(r)
			if j < 0 || j >= len(r.Curve) {
				return p.Score(r)
			}
			if stepsToTarget[r] <= float64(j*r.Every) {
				reached++
			}
			return float64(r.Curve[j])
		})
		loss := c.each(func(r *store.Record) float64 {
			if j := place(r) - 1; j >= 0 && j < len(r.Losses) {
				return float64(r.Losses[j])
			}
			return math.NaN()
		})
		points[i] = Point{float64(step), model.EvaluationsAt(float64(step)), float64(step) * secondsPerStep, quartiles(metric), quartiles(loss), reached / float64(c.Ended())}
	}
	return points
}
