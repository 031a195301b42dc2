package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/train/study/internal/analysis"
)

// latexHead makes the file a document of its own unless one has begun, which sets \@nodocument to \relax.
const latexHead = `% Compile this file as it is, or \input it into a document that uses the package booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
\def\basinend{}
\else
\documentclass[twocolumn]{article}
\usepackage{booktabs}
\def\basinend{\end{document}}
\begin{document}
\fi

`

// floatsInQueue is below the number of tables waiting for a place at which LaTeX fails.
const floatsInQueue = 16

func latex(s *analysis.Study) []byte {
	var tables []string
	if len(s.Problems) > 1 {
		tables = latexOverview(newOverview(s))
	}
	for _, p := range s.Problems {
		tables = append(tables, latexProblem(p, s.Plan.Focus))
	}
	var pages []string
	for queue := range slices.Chunk(tables, floatsInQueue) {
		pages = append(pages, strings.Join(queue, ""))
	}
	return []byte(latexHead + strings.Join(pages, "\\clearpage\n\n") + "\\basinend\n")
}

func latexTable(caption, body string) string {
	return fmt.Sprintf("\\begin{table}\n\\caption{%s}\n\\smallskip\\centering\\footnotesize\\setlength{\\tabcolsep}{3pt}\n%s\n\\end{table}\n\n", texText(caption), body)
}

// tabular takes fields that are TeX already. A row of no fields is a rule.
func tabular(columns string, rows [][]string) string {
	text := "\\begin{tabular}{@{}" + columns + "@{}}\n\\toprule\n"
	for _, row := range rows {
		if row == nil {
			text += "\\midrule\n"
		} else {
			text += strings.Join(row, " & ") + " \\tabularnewline\n"
		}
	}
	return text + "\\bottomrule\n\\end{tabular}"
}

func texNumber(text string, bold bool) string {
	if text = strings.NewReplacer("-", "$-$", blank, "--", "<", "$<$", "%", `\%`).Replace(text); bold {
		return `\textbf{` + text + "}"
	}
	return text
}

// latexOverview cuts the overview into tables that fit a column.
func latexOverview(o overview) (tables []string) {
	const longestOfFour, linesInTable, lettersInLine = len("1.00e-5"), 32, 11
	solversInTable, longestName := 4, 0
	for _, row := range o.Rows {
		longestName = max(longestName, len(row.Name))
		if slices.ContainsFunc(row.Fields, func(f overviewField) bool { return len(f.Text) > longestOfFour }) {
			solversInTable = 3
		}
	}
	blocks := (len(o.Solvers) + solversInTable - 1) / solversInTable
	for block := range blocks {
		from, to := block*len(o.Solvers)/blocks, (block+1)*len(o.Solvers)/blocks
		header := []string{""}
		for _, label := range o.Solvers[from:to] {
			header = append(header, `\raggedleft\hspace{0pt}`+texText(label))
		}
		var rows [][]string
		for _, row := range o.Rows {
			fields := []string{`\raggedright\hspace{0pt}` + texText(row.Name)}
			for _, field := range row.Fields[from:to] {
				fields = append(fields, `\raggedleft `+texNumber(field.Text, field.Bold))
			}
			rows = append(rows, fields)
		}
		n := to - from
		share := 0.74 / float64(max(n, 3))
		columns := fmt.Sprintf(`p{%.3f\linewidth}*{%d}{p{\dimexpr%.3f\linewidth-2\tabcolsep}}`, 0.995-share*float64(n), n, share)
		for problems := range slices.Chunk(rows[:len(rows)-1], max(1, linesInTable/(1+longestName/lettersInLine))) {
			ranks := [][]string{nil, rows[len(rows)-1]}
			tables = append(tables, latexTable(overviewCaption, tabular(columns, slices.Concat([][]string{header, nil}, problems, ranks))))
		}
	}
	return tables
}

// latexProblem measures the numbers first, and gives the names the rest of the column.
func latexProblem(p *analysis.Problem, focus string) string {
	format, subject, ranking := evenFormat(p), p.Subject(focus), p.Ranking()
	header, text := []string{"mean", `$\pm$95\%`}, p.Name+": "+caption(p)+"."
	if p.Success != nil {
		header = append(header, "solved")
	}
	if subject != nil {
		header, text = append(header, "$p$"), text+" The p-values are against "+subject.Solver+", with Holm's correction."
	}
	numbers, named := [][]string{header, nil}, [][]string{append([]string{"solver"}, header...), nil}
	for _, c := range p.Cells {
		fields := []string{format(c.Mean.Value), format(onlyIf(c.Ended() > 1, c.Mean.High-c.Mean.Value))}
		if p.Success != nil {
			fields = append(fields, strings.Replace(whole(100*c.Success.Value)+"%", blank+"%", blank, 1))
		}
		if subject != nil {
			fields = append(fields, pValue(p.Pairs[subject.Index][c.Index]))
		}
		for i := range fields {
			fields[i] = texNumber(fields[i], i == 0 && slices.Index(ranking, c) == 0)
		}
		label := c.Label
		if c.Failed > 0 {
			label += fmt.Sprintf(", %d failed", c.Failed)
		}
		numbers, named = append(numbers, fields), append(named, append([]string{`\raggedright\hspace{0pt}` + texText(label)}, fields...))
	}
	right := strings.Repeat("r", len(header))
	return latexTable(text, "\\setbox0=\\hbox{"+tabular(right, numbers)+"}\n"+
		"\\edef\\basinwidth{\\the\\dimexpr\\linewidth-\\wd0-2\\tabcolsep\\relax}\n"+tabular(`p{\basinwidth}`+right, named))
}

func pValue(pair analysis.Pair) string {
	if pair.Trials > 0 && pair.P < 0.001 {
		return "<0.001"
	}
	return decimals(3)(onlyIf(pair.Trials > 0, pair.P))
}
