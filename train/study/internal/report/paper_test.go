package report

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// repeated is a study whose problems are all the one given.
func repeated(s *analysis.Study, problems int) *analysis.Study {
	s.Problems = slices.Repeat(s.Problems, problems)
	return s
}

func TestRanksAndProfile(t *testing.T) {
	s := analyse(t, plan.Problem{Success: new(0.5)}, "", []string{"a", "b", "c"}, []float64{0.1, 0.2}, []float64{0.4, 0.3}, []float64{0.1, 7})
	for i, want := range []float64{1.5, 1.5, 3} {
		if s.Solvers[i].MeanRank != want {
			t.Errorf("solver %d has the rank %v, want %v", i, s.Solvers[i].MeanRank, want)
		}
	}
	if got := string(profileCSV(s)); got != "solver,ratio,share\na,1,1\nb,1,1\nc,1,0.5\n" {
		t.Errorf("got %s", got)
	}
}

func TestAColumnHasEvenDecimals(t *testing.T) {
	for want, means := range map[string][2]float64{"0.970 0.900": {0.97, 0.9}, "12.00 0.50": {12, 0.5}, "1.50e0 2.00e-7": {1.5, 2e-7}, "3.00e6 4.00e1": {3e6, 40}} {
		p := analyse(t, plan.Problem{}, "", []string{"a", "b"}, means[:1], means[1:]).Problems[0]
		if format := evenFormat(p); format(means[0])+" "+format(means[1]) != want {
			t.Errorf("got %s and %s, want %s", format(means[0]), format(means[1]), want)
		}
	}
}

func TestSummaryCompilesAndFitsAColumn(t *testing.T) {
	if _, err := exec.LookPath("pdflatex"); err != nil || testing.Short() {
		t.Skip("needs pdflatex")
	}
	names := []string{"αβγ Σ-Δ σ₀ ≤ 10⁻³", "Müller-Ångström ñ ǫ ł", "中文 модель 🙂", `[a]|\input{b}_$%&#^~"*`, strings.Repeat("W", 60),
		"sgd:rate=0.019,decay=cosine,clip=64,weight-decay=4.2,weight-decay-until=0.7"}
	var results [][]float64
	for i := range names {
		results = append(results, []float64{-math.Pow10(-30 * i), 2 * math.Pow10(-30*i), math.Pow10(-30 * i), math.NaN()})
	}
	results[0] = []float64{-1e-100, -2e-100, -1e-100, -1e-100}
	summary := latex(repeated(analyse(t, plan.Problem{Name: "λ × 100, " + names[5], Success: new(0.0)}, "", names, results...), 18))
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"summary.tex": summary,
		"paper.tex":   []byte(`\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}Text.\input{summary}\typeout{the text goes on}\end{document}`),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"summary": "Output written", "paper": "the text goes on"} {
		command := exec.CommandContext(t.Context(), "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name)
		command.Dir = dir
		out, err := command.CombinedOutput()
		log, _ := os.ReadFile(filepath.Join(dir, name+".log"))
		if text := fmt.Sprintf("%s%s", out, log); err != nil || !strings.Contains(text, want) || strings.Contains(text, `Overfull \hbox`) || strings.Contains(text, "Missing character") || strings.Contains(text, "Float too large") {
			t.Errorf("%s: %v\n%s", name, err, out[:min(len(out), 3000)])
		}
	}
}
