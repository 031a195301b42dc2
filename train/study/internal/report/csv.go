package report

import (
	"bytes"
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/internal/spreadsheet"
	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/stats"
)

// A sheet builds a CSV file in memory, where writing cannot fail.
type sheet struct {
	bytes.Buffer
	writer *csv.Writer
	row    []string
}

func newSheet(header string, more ...string) *sheet {
	s := &sheet{}
	s.writer = csv.NewWriter(&s.Buffer)
	s.text(strings.Fields(header)...).text(more...).end()
	return s
}

// text keeps a spreadsheet from taking a field for a formula.
func (s *sheet) text(fields ...string) *sheet {
	for _, field := range fields {
		s.row = append(s.row, spreadsheet.Text(field))
	}
	return s
}

// numbers leaves a field empty for NaN.
func (s *sheet) numbers(values ...float64) *sheet {
	for _, v := range values {
		field := ""
		if v == math.Trunc(v) && math.Abs(v) < 1e15 {
			field = strconv.FormatFloat(v, 'f', 0, 64)
		} else if !math.IsNaN(v) {
			field = strconv.FormatFloat(v, 'g', -1, 64)
		}
		s.row = append(s.row, field)
	}
	return s
}

// singles writes values that were kept as float32, without made-up digits.
func (s *sheet) singles(values ...float64) *sheet {
	for _, v := range values {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', -1, 32), 64)
		s.numbers(short)
	}
	return s
}

func (s *sheet) counts(values ...int) *sheet {
	for _, v := range values {
		s.row = append(s.row, strconv.Itoa(v))
	}
	return s
}

func (s *sheet) estimates(values ...stats.Estimate) *sheet {
	for _, e := range values {
		s.numbers(e.Value, e.Low, e.High)
	}
	return s
}

func (s *sheet) end() {
	_ = s.writer.Write(s.row)
	s.writer.Flush()
	s.row = s.row[:0]
}

func cells(s *analysis.Study) func(func(*analysis.Problem, *analysis.Cell) bool) {
	return func(yield func(*analysis.Problem, *analysis.Cell) bool) {
		for _, p := range s.Problems {
			for _, c := range p.Cells {
				if !yield(p, c) {
					return
				}
			}
		}
	}
}

// onlyIf blanks a figure that does not apply.
func onlyIf(applies bool, v float64) float64 {
	if applies {
		return v
	}
	return math.NaN()
}

func extraNames(s *analysis.Study) (names []string) {
	for _, p := range s.Problems {
		names = append(names, p.Extras...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func trialsCSV(s *analysis.Study) []byte {
	extras := extraNames(s)
	out := newSheet("problem solver trial status metric value success validation_loss steps evaluations best_step best_evaluations "+
		"steps_to_target evaluations_to_target settings failure id", extras...)
	for p, c := range cells(s) {
		for i, r := range c.Trials {
			if r == nil {
				continue
			}
			done, status, solved := r.Failure == "", "failed", 0.0
			if done {
				status = "done"
			}
			if p.Solved(r) {
				solved = 1
			}
			best, target := onlyIf(done, float64(r.BestStep)), p.StepsToTarget(r)
			out.text(p.Name, c.Solver).counts(i+1).text(status, p.Metric)
			out.numbers(p.Score(r), onlyIf(p.Success != nil, solved), onlyIf(done, r.Validation)).counts(r.Steps, r.Evaluations)
			out.numbers(best, r.EvaluationsAt(best), target, r.EvaluationsAt(target)).text(c.Settings(i), r.Failure, r.ID.String())
			for _, name := range extras {
				out.numbers(p.Extra(r, name))
			}
			out.end()
		}
	}
	return out.Bytes()
}

func summaryCSV(s *analysis.Study) []byte {
	extras := extraNames(s)
	out := newSheet("problem solver metric trials failed left mean mean_low mean_high median median_low median_high "+
		"success_rate success_low success_high best_step best_evaluations target reached steps_to_target evaluations_to_target "+
		"candidates settings at_edge label", extras...)
	for p, c := range cells(s) {
		out.text(p.Name, c.Solver, p.Metric).counts(c.Ended(), c.Failed, c.Left).estimates(c.Mean, c.Median, c.Success)
		out.numbers(c.BestStep, c.BestEvaluations, p.Target).counts(c.Reached).numbers(c.TargetSteps, c.TargetEvaluations)
		out.counts(len(c.Tunings[0].Scores)).text(c.Settings(0), strings.Join(c.Edges(), " "), c.Label)
		for _, name := range extras {
			out.numbers(c.MeanExtra(p, name))
		}
		out.end()
	}
	return out.Bytes()
}

func timingsCSV(s *analysis.Study) []byte {
	out := newSheet("problem solver trial seconds basin cpu")
	for p, c := range cells(s) {
		for i, r := range c.Trials {
			if r != nil {
				out.text(p.Name, c.Solver).counts(i+1).numbers(r.Seconds).text(r.Origin.Basin, r.Origin.CPU).end()
			}
		}
	}
	return out.Bytes()
}

func tuningCSV(s *analysis.Study) []byte {
	out := newSheet("problem solver candidate trials failed validation_loss validation_metric chosen settings tuning")
	for p, c := range cells(s) {
		for repeat, t := range c.Tunings {
			for i, score := range t.Scores {
				out.text(p.Name, c.Solver).counts(i+1, score.Done, score.Failed).numbers(onlyIf(score.Done > score.Failed, score.Loss), onlyIf(score.ByMetric, p.Cost(score.Cost)))
				out.text(strconv.FormatBool(t.First+i == t.Winner), c.Candidates[t.First+i].Text).counts(repeat + 1).end()
			}
		}
	}
	return out.Bytes()
}

func spacesCSV(s *analysis.Study) []byte {
	out := newSheet("problem solver setting range chosen")
	for _, p := range s.Problems {
		for _, row := range spaceRows(p) {
			out.text(p.Name).text(row...).end()
		}
	}
	return out.Bytes()
}

func testsCSV(s *analysis.Study) []byte {
	out := newSheet("problem solver against pairs wins losses wilcoxon_p_holm t_p_holm mcnemar_p_holm significant " +
		"test p_holm groups difference difference_low difference_high")
	for p, c := range cells(s) {
		for _, other := range p.Cells[c.Index+1:] {
			pair := p.Pairs[c.Index][other.Index]
			out.text(p.Name, c.Solver, other.Solver).counts(pair.Trials, pair.Wins, pair.Losses)
			out.numbers(pair.Wilcoxon, pair.T, pair.McNemar).text(strconv.FormatBool(pair.Significant()), pair.Test)
			out.numbers(pair.P).counts(pair.Groups).estimates(pair.Difference).end()
		}
	}
	return out.Bytes()
}

func curvesCSV(s *analysis.Study) []byte {
	out := newSheet("problem solver metric steps evaluations metric_q1 metric_median metric_q3 training_loss_q1 training_loss_median training_loss_q3 share_at_target")
	for p, c := range cells(s) {
		for _, at := range c.Curve(p) {
			m, l := at.Metric, at.TrainingLoss
			out.text(p.Name, c.Solver, p.Metric).numbers(at.Steps, at.Evaluations).singles(m.Low, m.Median, m.High, l.Low, l.Median, l.High).numbers(at.Reached).end()
		}
	}
	return out.Bytes()
}
