package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/basinopt/basin/train/study/internal/analysis"
)

var markdownText = func() *strings.Replacer {
	pairs := []string{"<", "&lt;", ">", "&gt;", "&", "&amp;"}
	for _, r := range "\\`*_[]|#~$!" {
		pairs = append(pairs, string(r), `\`+string(r))
	}
	return strings.NewReplacer(pairs...)
}()

func markdown(s *analysis.Study) []byte {
	var out bytes.Buffer
	if len(s.Problems) > 1 {
		o := newOverview(s)
		fmt.Fprintf(&out, "## All problems\n\n%s\n\n", overviewCaption)
		var rows [][]string
		for _, row := range o.Rows {
			fields := []string{row.Name}
			for _, field := range row.Fields {
				fields = append(fields, field.Text)
			}
			rows = append(rows, fields)
		}
		markdownTable(&out, append([]string{"problem"}, o.Solvers...), rows, "--:", func(i, j int) bool { return j > 0 && o.Rows[i].Fields[j-1].Bold })
	}
	for _, p := range s.Problems {
		fmt.Fprintf(&out, "## %s\n\n%s.\n\nVerdict: %s\n\n", markdownText.Replace(p.Name), markdownText.Replace(caption(p)), markdownText.Replace(p.Verdict))
		for _, t := range []*table{resultTable(p, s.Plan.Focus), speedTable(p)} {
			markdownTable(&out, t.Header, t.Rows, "--:", func(i, _ int) bool { return i == t.Best })
		}
		if rows := spaceRows(p); rows != nil {
			markdownTable(&out, []string{"solver", "setting", "range", "chosen"}, rows, "---", func(int, int) bool { return false })
		}
	}
	return out.Bytes()
}

func markdownTable(out *bytes.Buffer, header []string, rows [][]string, align string, bold func(row, column int) bool) {
	for i, row := range append([][]string{header}, rows...) {
		for j, field := range row {
			if field = markdownText.Replace(field); i > 0 && bold(i-1, j) {
				field = "**" + field + "**"
			}
			fmt.Fprintf(out, "| %s ", field)
		}
		if out.WriteString("|\n"); i == 0 {
			fmt.Fprintf(out, "|---%s|\n", strings.Repeat("|"+align, len(header)-1))
		}
	}
	out.WriteString("\n")
}
