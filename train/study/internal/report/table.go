package report

import (
	"bytes"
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
	if ranking := p.Ranking(); len(ranking) > 1 {
		t.Best = ranking[0].Index
		subject := ranking[max(0, slices.IndexFunc(ranking, func(c *analysis.Cell) bool { return c.Solver == focus }))]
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

// difference shows a paired difference with its interval.
func difference(d stats.Estimate) string {
	if math.IsNaN(d.High) {
		return digits(d.Value, 2)
	}
	return digits(d.Value, 2) + " ± " + digits(d.High-d.Value, 2)
}

func number(v float64) string { return digits(v, 4) }

func digits(v float64, n int) string {
	if math.IsNaN(v) {
		return blank
	}
	if size := math.Abs(v); size >= math.Pow10(n) && size < 1e5 {
		return whole(v)
	}
	return strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-").Replace(strconv.FormatFloat(v, 'g', n, 64))
}

func whole(v float64) string {
	if math.IsNaN(v) {
		return blank
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}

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
	return out.String()
}

// escaper replaces each of the characters by what spell makes of it.
func escaper(characters string, spell func(rune) string, pairs ...string) *strings.Replacer {
	for _, r := range characters {
		pairs = append(pairs, string(r), spell(r))
	}
	return strings.NewReplacer(pairs...)
}

func markdown(s *analysis.Study) []byte {
	escape := escaper("\\`*_[]|#~$!", func(r rune) string { return `\` + string(r) }, "<", "&lt;", ">", "&gt;", "&", "&amp;")
	var out bytes.Buffer
	for _, p := range s.Problems {
		fmt.Fprintf(&out, "## %s\n\n%s.\n\nVerdict: %s\n\n", escape.Replace(p.Name), escape.Replace(caption(p)), escape.Replace(p.Verdict))
		for _, t := range []*table{resultTable(p, s.Plan.Focus), speedTable(p)} {
			fmt.Fprintf(&out, "| %s |\n|---%s|\n", t.line(-1, escape, "%s", " | "), strings.Repeat("|--:", len(t.Header)-1))
			for i := range t.Rows {
				fmt.Fprintf(&out, "| %s |\n", t.line(i, escape, "**%s**", " | "))
			}
			out.WriteString("\n")
		}
	}
	return out.Bytes()
}

func latex(s *analysis.Study) []byte {
	// Braces keep a [ or * that starts a row from being read as part of the \\ before it.
	escape := escaper("[]*", func(r rune) string { return "{" + string(r) + "}" },
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "&", `\&`, "%", `\%`, "$", `\$`, "#", `\#`, "_", `\_`, "^", `\textasciicircum{}`,
		"~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`, "–", "--", "±", `$\pm$`)
	out := bytes.NewBufferString("% Needs \\usepackage{booktabs}.\n")
	for _, p := range s.Problems {
		t := resultTable(p, s.Plan.Focus)
		fmt.Fprintf(out, "\\begin{table}\n\\centering\n\\caption{%s}\n", escape.Replace(p.Name+": "+caption(p)+"."))
		fmt.Fprintf(out, "\\begin{tabular}{l%s}\n\\toprule\n%s \\\\\n\\midrule\n", strings.Repeat("r", len(t.Header)-1), t.line(-1, escape, "%s", " & "))
		for i := range t.Rows {
			fmt.Fprintf(out, "%s \\\\\n", t.line(i, escape, `\textbf{%s}`, " & "))
		}
		out.WriteString("\\bottomrule\n\\end{tabular}\n\\end{table}\n\n")
	}
	return out.Bytes()
}

// line joins the escaped fields of a row, or of the header for -1.
func (t *table) line(row int, escape *strings.Replacer, bold, separator string) string {
	fields := slices.Clone(t.Header)
	if row >= 0 {
		copy(fields, t.Rows[row])
	}
	for i := range fields {
		if fields[i] = escape.Replace(fields[i]); row == t.Best {
			fields[i] = fmt.Sprintf(bold, fields[i])
		}
	}
	return strings.Join(fields, separator)
}
