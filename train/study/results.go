package study

import (
	"errors"

	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/report"
	"github.com/basinopt/basin/train/study/internal/store"
)

// Results sum up a study, finished or not.
type Results struct {
	// Rows has the solvers of the first problem, then those of the second, and so on.
	Rows []Row
	// Done, Failed and Left count all trials, those of tuning included.
	Done, Failed, Left int

	analysis *analysis.Study
}

// A Row is one solver on one problem. A figure that is not defined, or not known yet, is NaN.
type Row struct {
	Problem, Solver string
	// Label is Solver with what tuning added to the plain method, as in "sgd + clipping", and "(untuned)" where others were tuned.
	Label string
	// Settings are those that were used, as you would type them. With repeated tuning they are the first
	// tuning's, and the report has the others. They are empty while that tuning is unfinished.
	Settings string

	// Done, Failed and Left count reported trials, and TuningLeft the tuning trials that are still to run.
	Done, Failed, Left, TuningLeft int

	// Mean, with its 95% interval from Low to High, and Median are of the test metric.
	// A failed trial counts as the worst result or start seen on the problem.
	Metric                  string
	Mean, Low, High, Median float64
	// SuccessRate is the share of trials that met the metric's Goal.
	SuccessRate float64
	// Beats names the solvers that this one is significantly better than.
	Beats []string
	// Differences set it against each other solver.
	Differences []Difference
	// Seconds is the time spent in the training steps of all reported trials.
	Seconds float64
}

// A Difference is a solver's metric minus another's in the same trials.
type Difference struct {
	Against string
	// Mean has its 95% interval from Low to High.
	Mean, Low, High float64
	// P is the p-value that decides the verdict, with Holm's correction over the problem's pairs of solvers.
	P float64
}

// Open reads the results that are in dir, for the study that was last run or submitted there.
func Open(dir string) (*Results, error) {
	p, err := plan.Load(dir)
	if err != nil {
		return nil, err
	}
	records, err := openRecords(dir)
	if err != nil {
		return nil, err
	}
	return newResults(p, records), nil
}

func newResults(p *plan.Plan, records *store.Store) *Results {
	a := analysis.New(p, records)
	r := &Results{Done: a.Tuning.Done + a.Reported.Done, Failed: a.Tuning.Failed + a.Reported.Failed, Left: a.Tuning.Left + a.Reported.Left, analysis: a}
	for _, problem := range a.Problems {
		for i, c := range problem.Cells {
			row := Row{
				Problem: problem.Name, Solver: c.Solver, Label: c.Label, Settings: c.Settings(0), Done: c.Done, Failed: c.Failed, Left: c.Left, TuningLeft: c.Tuning.Left,
				Metric: problem.Metric, Mean: c.Mean.Value, Low: c.Mean.Low, High: c.Mean.High, Median: c.Median.Value,
				SuccessRate: c.Success.Value, Seconds: c.Seconds,
			}
			for j, pair := range problem.Pairs[i] {
				if d := pair.Difference; j != i {
					row.Differences = append(row.Differences, Difference{problem.Cells[j].Solver, d.Value, d.Low, d.High, pair.P})
				}
				if pair.Beats() {
					row.Beats = append(row.Beats, problem.Cells[j].Solver)
				}
			}
			r.Rows = append(r.Rows, row)
		}
	}
	return r
}

// String returns a table and a verdict for each problem.
func (r *Results) String() string {
	if r.analysis == nil {
		return ""
	}
	return report.Text(r.analysis)
}

// WriteReport writes report.html into dir, with the tables as CSV, Markdown and LaTeX and the figures as SVG and PDF.
func (r *Results) WriteReport(dir string) error {
	if r.analysis == nil {
		return errors.New("study: these results hold no trials")
	}
	return report.Write(dir, r.analysis)
}
