package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/stats"
)

const blank = "–"

// A table is one problem's summary, the same in every format. Columns that
// would be blank throughout are left out.
type table struct {
	Header []string
	Rows   [][]string // one for each solver
	Best   int        // the row with the best mean, or -1
}

// newTable starts a table with the solvers' names.
func newTable(p *analysis.Problem) (*table, func(name string, field func(*analysis.Cell) string)) {
	t := &table{Rows: make([][]string, len(p.Cells)), Best: -1}
	column := func(name string, field func(*analysis.Cell) string) {
		if len(t.Header) == 0 || slices.ContainsFunc(p.Cells, func(c *analysis.Cell) bool { return field(c) != blank }) {
			t.Header = append(t.Header, name)
			for i, c := range p.Cells {
				t.Rows[i] = append(t.Rows[i], field(c))
			}
		}
	}
	column("solver", func(c *analysis.Cell) string { return c.Label })
	return t, column
}

// resultTable says how good the results are.
func resultTable(p *analysis.Problem, focus string) *table {
	t, column := newTable(p)
	column("trials", func(c *analysis.Cell) string { return strconv.Itoa(c.Ended()) })
	column("failed", func(c *analysis.Cell) string { return whole(onlyIf(c.Failed > 0, float64(c.Failed))) })
	column("mean "+p.Metric, func(c *analysis.Cell) string { return number(c.Mean.Value) })
	column("95% interval", func(c *analysis.Cell) string {
		if c.Ended() < 2 || math.IsNaN(c.Mean.High) {
			return blank
		}
		return "± " + digits(c.Mean.High-c.Mean.Value, 2)
	})
	column("median", func(c *analysis.Cell) string { return number(c.Median.Value) })
	column("solved", func(c *analysis.Cell) string {
		if math.IsNaN(c.Success.Value) {
			return blank
		}
		return fmt.Sprintf("%.0f%% (%.0f–%.0f)", 100*c.Success.Value, 100*c.Success.Low, 100*c.Success.High)
	})
	if subject := p.Subject(focus); subject != nil {
		t.Best = p.Ranking()[0].Index
		column("difference (95%)", func(c *analysis.Cell) string { return difference(p.Pairs[c.Index][subject.Index].Difference) })
		column("p vs "+subject.Solver, func(c *analysis.Cell) string {
			pair := p.Pairs[subject.Index][c.Index]
			return digits(onlyIf(pair.Trials > 0, pair.P), 2)
		})
	}
	return t
}

// speedTable says how soon they came, and adds the problem's own further figures.
func speedTable(p *analysis.Problem) *table {
	t, column := newTable(p)
	column("steps to best", func(c *analysis.Cell) string { return whole(c.BestStep) })
	column("evaluations to best", func(c *analysis.Cell) string { return whole(c.BestEvaluations) })
	column("reached target", func(c *analysis.Cell) string { return fmt.Sprintf("%d of %d", c.Reached, c.Ended()) })
	column("steps to target", func(c *analysis.Cell) string { return whole(c.TargetSteps) })
	column("evaluations to target", func(c *analysis.Cell) string { return whole(c.TargetEvaluations) })
	for _, name := range p.Extras {
		column(name, func(c *analysis.Cell) string { return number(c.MeanExtra(p, name)) })
	}
	return t
}

// spaceRows lists each range that was searched: the solver, the setting, its values, and what the tunings chose.
func spaceRows(p *analysis.Problem) (rows [][]string) {
	for _, c := range p.Cells {
		for i, r := range c.Space {
			rows = append(rows, []string{c.Solver, r.Name, r.String(), c.Spread(i)})
		}
	}
	return rows
}

// difference shows a paired difference with its interval.
func difference(d stats.Estimate) string {
	if math.IsNaN(d.High) {
		return digits(d.Value, 2)
	}
	return digits(d.Value, 2) + " ± " + digits(d.High-d.Value, 2)
}

func number(v float64) string { return digits(v, 4) }

func digits(v float64, n int) string {
	if size := math.Abs(v); size >= math.Pow10(n) && size < 1e5 {
		return whole(v)
	}
	return formatted(v, 'g', n)
}

func whole(v float64) string { return formatted(v, 'f', 0) }

func caption(p *analysis.Problem) string {
	direction := "lower"
	if p.Maximize {
		direction = "higher"
	}
	return fmt.Sprintf("%s a trial; %s %s is better", p.Budget(), direction, p.Metric)
}

// warnings lists what a reader of a problem's table should know.
func warnings(p *analysis.Problem) (list []string) {
	for _, c := range p.Cells {
		if c.Failed > 0 {
			list = append(list, fmt.Sprintf("%s failed in %d of %d trials, which count as the worst result seen. The first: %s", c.Solver, c.Failed, c.Ended(), c.Failure()))
		}
		if edges := c.Edges(); edges != nil {
			list = append(list, fmt.Sprintf("%s was tuned to the edge of its range for %s; a wider range may do better.", c.Solver, strings.Join(edges, " and ")))
		}
	}
	return list
}

// Text renders the tables and verdicts for a terminal.
func Text(s *analysis.Study) string {
	var out strings.Builder
	for i, p := range s.Problems {
		if i > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%s (%s)\n", p.Name, caption(p))
		t, columns := resultTable(p, s.Plan.Focus), tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintf(columns, "  %s\tseconds\n", strings.Join(t.Header, "\t"))
		for j, row := range t.Rows {
			fmt.Fprintf(columns, "  %s\t%.2f\n", strings.Join(row, "\t"), p.Cells[j].Seconds)
		}
		columns.Flush()
		for _, line := range append([]string{p.Verdict}, warnings(p)...) {
			fmt.Fprintln(&out, line)
		}
	}
	if len(s.Problems) > 1 && len(s.Solvers) > 1 && !math.IsNaN(s.Solvers[0].MeanRank) {
		var ranks []string
		for i, solver := range s.Solvers {
			ranks = append(ranks, fmt.Sprintf("%s %.2f", s.Problems[0].Cells[i].Solver, solver.MeanRank))
		}
		fmt.Fprintf(&out, "\nMean ranks: %s.\n", strings.Join(ranks, "; "))
	}
	return out.String()
}
