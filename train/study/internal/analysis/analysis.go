// Package analysis turns a plan and whatever records exist into the numbers,
// tests and verdicts of a report.
package analysis

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/store"
)

// A Study is the analysis of a whole plan.
type Study struct {
	Plan             *plan.Plan
	Problems         []*Problem
	Solvers          []Solver
	Contests         int // the trials that every solver has ended, on all problems
	Tuning, Reported Count
	Origins          []store.Origin // what produced the records
}

// A Count splits trials three ways.
type Count struct{ Done, Failed, Left int }

func (c *Count) add(r *store.Record) {
	switch {
	case r == nil:
		c.Left++
	case r.Failure != "":
		c.Failed++
	default:
		c.Done++
	}
}

// Ended counts the trials that have a result, good or bad.
func (c Count) Ended() int { return c.Done + c.Failed }

// A Problem compares the solvers on one problem.
type Problem struct {
	*plan.Problem
	Cells   []*Cell
	Pairs   [][]Pair // Pairs[a][b] is solver a against solver b
	Verdict string
	Extras  []string // the names of its further figures

	// Worst is what a failed trial scores: the worst result of any trial, or the
	// worst start. It is NaN if no trial measured anything.
	Worst float64

	Target       float64 // for "steps to target"; NaN if there is none yet
	TargetSource string
}

// New analyses the records that a plan has so far.
func New(p *plan.Plan, records *store.Store) *Study {
	s := &Study{Plan: p}
	seen := map[*store.Origin]bool{}
	get := func(t plan.Trial, count *Count) (r *store.Record) {
		if t.Candidate >= 0 {
			r = records.Get(p.ID(t))
		}
		if count.add(r); r != nil && !seen[r.Origin] {
			if seen[r.Origin] = true; !slices.Contains(s.Origins, *r.Origin) {
				s.Origins = append(s.Origins, *r.Origin)
			}
		}
		return r
	}
	for i := range p.Problems {
		problem := &Problem{Problem: &p.Problems[i]}
		for j := range problem.Problem.Cells {
			cell := &Cell{Cell: &problem.Problem.Cells[j], Index: j, Trials: make([]*store.Record, p.Trials)}
			cell.Tunings = p.Choose(i, j, records)
			problem.Cells = append(problem.Cells, cell)
		}
		s.Problems = append(s.Problems, problem)
	}
	for t := range p.TuningTrials() {
		s.Problems[t.Problem].Cells[t.Solver].Tuning.add(get(t, &s.Tuning))
	}
	for t := range p.ReportedTrials(records) {
		cell := s.Problems[t.Problem].Cells[t.Solver]
		cell.Trials[t.Index] = get(t, &s.Reported)
		cell.add(cell.Trials[t.Index])
	}
	for _, problem := range s.Problems {
		problem.findWorstAndExtras()
		problem.findTarget()
		for _, cell := range problem.Cells {
			cell.Label = label(s.Tuning != Count{}, cell)
			cell.summarize(problem)
		}
		problem.compare()
		problem.Verdict = problem.verdict(p.Focus)
	}
	s.overview()
	return s
}

// Finished reports whether every trial has ended.
func (s *Study) Finished() bool { return s.Tuning.Left+s.Reported.Left == 0 }

func (p *Problem) findWorstAndExtras() {
	p.Worst = math.NaN()
	consider := func(v float64) {
		if !(p.Cost(v) <= p.Cost(p.Worst)) {
			p.Worst = v
		}
	}
	for _, cell := range p.Cells {
		for r := range cell.ended {
			if r.Failure == "" {
				consider(r.Metric)
			}
			for _, e := range r.Extras {
				if !slices.Contains(p.Extras, e.Name) {
					p.Extras = append(p.Extras, e.Name)
				}
			}
			if len(r.Curve) > 0 {
				consider(float64(r.Curve[0]))
			}
		}
	}
}

// Score is a trial's result: its metric, or Worst if it failed.
func (p *Problem) Score(r *store.Record) float64 {
	if r.Failure != "" {
		return p.Worst
	}
	return r.Metric
}

// Extra returns a further figure of a trial, or NaN.
func (p *Problem) Extra(r *store.Record, name string) float64 {
	if i := slices.IndexFunc(r.Extras, func(e store.Extra) bool { return e.Name == name }); i >= 0 {
		return r.Extras[i].Value
	}
	return math.NaN()
}

// Solved reports whether a trial met the problem's own definition of success.
func (p *Problem) Solved(r *store.Record) bool {
	return p.Success != nil && r.Failure == "" && p.Cost(r.Metric) <= p.Cost(*p.Success)
}

func (p *Problem) findTarget() {
	cells := p.Cells
	p.TargetSource = "the median result of all solvers"
	if i := slices.IndexFunc(cells, func(c *Cell) bool { return c.Solver == p.Reach }); i >= 0 {
		cells, p.TargetSource = cells[i:i+1], "the median result of "+p.Reach
	} else if v, err := strconv.ParseFloat(p.Reach, 64); err == nil {
		p.Target, p.TargetSource = v, "set by the study"
		return
	} else if p.Success != nil {
		p.Target, p.TargetSource = *p.Success, "the problem's definition of success"
		return
	}
	var results []float64
	for _, cell := range cells {
		results = append(results, cell.each(p.Score)...)
	}
	p.Target = median(results)
}

// StepsToTarget returns the first validation at which stopping would have
// given the target, or NaN. A trial that failed never reaches it.
func (p *Problem) StepsToTarget(r *store.Record) float64 {
	i := slices.IndexFunc(r.Curve, func(v float32) bool { return float32(p.Cost(float64(v))) <= float32(p.Cost(p.Target)) })
	if i < 0 || r.Failure != "" {
		return math.NaN()
	}
	return float64(min(i*r.Every, r.Steps))
}

// Budget describes what each trial may spend.
func (p *Problem) Budget() string {
	if p.Seconds > 0 {
		return fmt.Sprintf("%g seconds", p.Seconds)
	}
	if p.Evaluations > 0 {
		return fmt.Sprintf("%d evaluations", p.Evaluations)
	}
	return fmt.Sprintf("%d steps", p.Steps)
}
