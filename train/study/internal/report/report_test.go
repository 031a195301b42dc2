package report

import (
	"encoding/xml"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/store"
)

// analyse makes a study of one problem from each solver's results. NaN is a failure.
func analyse(t *testing.T, problem plan.Problem, focus string, names []string, results ...[]float64) *analysis.Study {
	t.Helper()
	problem.Metric, problem.Steps = "error", 10
	for _, name := range names {
		problem.Cells = append(problem.Cells, plan.Cell{Solver: name, Stream: name, Candidates: []plan.Candidate{{Text: name}}})
	}
	p := &plan.Plan{Focus: focus, Trials: len(results[0]), Problems: []plan.Problem{problem}}
	records, _ := store.Open("")
	for solver, values := range results {
		for i, v := range values {
			r := &store.Record{ID: p.ID(plan.Trial{Solver: solver, Index: i}), Failure: "diverged"}
			if !math.IsNaN(v) {
				point := float32(min(max(v, -1e38), 1e38))
				r = &store.Record{ID: r.ID, Metric: v, Steps: 10, Evaluations: 20, BestStep: 10, Every: 5, Curve: []float32{point, point, point}}
			}
			if err := records.Add(r); err != nil {
				t.Fatal(err)
			}
		}
	}
	return analysis.New(p, records)
}

func written(t *testing.T, s *analysis.Study) map[string]string {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{}
	if err := Write(dir, s); err != nil {
		t.Fatal(err)
	}
	tables, _ := filepath.Glob(filepath.Join(dir, "*.*"))
	figures, _ := filepath.Glob(filepath.Join(dir, "figures", "*.svg"))
	for _, path := range append(tables, figures...) {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = string(content)
	}
	return files
}

func TestVerdicts(t *testing.T) {
	ramp := func(from float64) []float64 { return floats.Span(make([]float64, 10), from, 2*from) }
	mixed := []float64{2, 1, 2, 1, 2, 1, 2, 1, 2, 1.5}
	for _, c := range []struct {
		problem plan.Problem
		focus   string
		a, b    []float64
		want    string
	}{
		{a: ramp(1), b: ramp(2), want: "a is best (error 1.5), significantly better than b."},
		{problem: plan.Problem{Maximize: true}, a: ramp(1), b: ramp(2), want: "b is best"},
		{a: ramp(1), b: mixed, want: "a has the best mean (error 1.5): no significant difference from b."},
		{problem: plan.Problem{Success: new(5.0)}, a: ramp(1), b: ramp(2), want: "100% solved): no significant difference"},
		{focus: "b", a: ramp(1), b: ramp(2), want: "b (error 3) is significantly worse than the best of the others, a (error 1.5); p = 0.002."},
		{a: []float64{1}, b: []float64{2}, want: "at least 6 trials"},
		{a: []float64{0, math.NaN()}, b: []float64{1, 9}, want: "(error 4.5, 1 failed)"},
		{a: []float64{math.NaN()}, b: []float64{math.NaN()}, want: "Every trial failed."},
	} {
		if got := analyse(t, c.problem, c.focus, []string{"a", "b"}, c.a, c.b).Problems[0].Verdict; !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOddResultsGiveNoNaN(t *testing.T) {
	for _, results := range [][]float64{{0}, {1, 1, 1}, {1, 1 + 1e-15}, {0, 1e-300, 1e300}, {-1e300, 5}, {-3, -2}, {1e-40, 2e-40}, {math.NaN()}} {
		for name, content := range written(t, analyse(t, plan.Problem{Name: "p"}, "", []string{"a", "b"}, results, results)) {
			if strings.Contains(content, "NaN") || strings.Contains(content, "Inf") {
				t.Errorf("%v: %s has a number that is not finite", results, name)
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	names := []string{"<b>x</b>", `=1+1`, `[a]|\input{b}_$%&`}
	files := written(t, analyse(t, plan.Problem{Name: "../<i>"}, "", names, []float64{1}, []float64{2}, []float64{3}))
	for name, want := range map[string]string{
		"report.html": "&lt;b&gt;x&lt;/b&gt;", "1-i-steps.svg": "&lt;b&gt;x&lt;/b&gt;", "summary.csv": ",'=1+1,", "trials.csv": ",'=1+1,",
		"summary.md": `| \[a\]\|\\input{b}\_\$%&amp; |`, "summary.tex": `\textbar{}\textbackslash{}i\penalty5000{}npu\penalty5000{}t\{b\penalty5000{}\}\_\allowbreak{}\$\%\&`,
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
	for name, content := range files {
		if filepath.Ext(name) == ".csv" && strings.Contains(content, ",=") || filepath.Ext(name) != ".csv" && strings.Contains(content, "<b>") {
			t.Errorf("a name is live in %s", name)
		}
		for tokens := xml.NewDecoder(strings.NewReader(content)); filepath.Ext(name) == ".svg"; {
			if _, err := tokens.Token(); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	}
}

func TestThePowerMovesThePeakToTheGlobalMaximum(t *testing.T) {
	centres := floats.Span(make([]float64, 101), -1, 1)
	peak := func(power float64) float64 { return centres[floats.MaxIdx(smoothed(centres, power, 0.8))] }
	if low, high := peak(0.05), peak(2); math.Abs(low) > 0.1 || math.Abs(high+0.5) > 0.01 {
		t.Errorf("the peak is at %v for a low power and %v for a high one, want about 0 and -0.5", low, high)
	}
}
