package report

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/basinopt/basin/train/study/internal/analysis"
)

const overviewCaption = "Mean results. Bold: the best mean, and those not significantly worse."

// An overview is the table of problems by solvers. Its last row has the mean ranks.
type overview struct {
	Solvers []string
	Rows    []overviewRow
}

type overviewRow struct {
	Name   string
	Fields []overviewField
}

type overviewField struct {
	Text string
	Bold bool
}

func newOverview(s *analysis.Study) (o overview) {
	ranks := overviewRow{Name: "mean rank"}
	for _, solver := range s.Solvers {
		o.Solvers = append(o.Solvers, solver.Label)
		ranks.Fields = append(ranks.Fields, overviewField{Text: decimals(2)(solver.MeanRank)})
	}
	for _, p := range s.Problems {
		row, format, ranking := overviewRow{Name: p.Name + " (" + p.Metric + ")"}, evenFormat(p), p.Ranking()
		for _, c := range p.Cells {
			row.Fields = append(row.Fields, overviewField{format(c.Mean.Value), slices.Contains(ranking, c) && !p.Pairs[ranking[0].Index][c.Index].Beats()})
		}
		o.Rows = append(o.Rows, row)
	}
	o.Rows = append(o.Rows, ranks)
	return o
}

// evenFormat writes all of a problem's results with the same decimals: enough for three digits of the largest mean,
// two of the smallest and one of the narrowest interval. Where that would be too many, all get an exponent.
func evenFormat(p *analysis.Problem) func(float64) string {
	places, largest := 0, 0.0
	need := func(v float64, digits int) {
		if v = math.Abs(v); v > 0 && !math.IsInf(v, 0) {
			places = max(places, digits-1-int(math.Floor(math.Log10(v))))
		}
	}
	for _, c := range p.Ranking() {
		need(c.Mean.Value, 2)
		largest = max(largest, math.Abs(c.Mean.Value))
	}
	const mostPlaces = 5
	if need(largest, 3); places > mostPlaces || largest >= 1e5 {
		return func(v float64) string { return formatted(v, 'e', 2) }
	}
	limit := min(places+1, mostPlaces)
	for _, c := range p.Ranking() {
		need(c.Mean.High-c.Mean.Value, 1)
	}
	return decimals(min(places, limit))
}

func decimals(places int) func(float64) string {
	return func(v float64) string { return formatted(v, 'f', places) }
}

func formatted(v float64, form byte, places int) string {
	if math.IsNaN(v) {
		return blank
	}
	return strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-").Replace(strconv.FormatFloat(v, form, places, 64))
}

// profile draws Dolan and Moré's performance profile. It is nil if there is nothing to compare.
func profile(s *analysis.Study) *figure {
	if s.Contests == 0 || len(s.Solvers) < 2 {
		return nil
	}
	f := newFigure("profile", "Performance profile: the share of all trials in which a solver reached its problem's target within τ times the fewest evaluations of any solver.",
		"τ", "trials (%)")
	highest := 2.0
	for i, solver := range s.Solvers {
		f.legend = append(f.legend, key{solver.Label, lineStyle(i)})
		highest = slices.Max(append([]float64{highest}, solver.Ratios...))
	}
	fitLog(&f.X, 1, highest)
	f.Y.Min, f.Y.Max, f.ownLegend = -2, 102, true
	f.Add(painter(func(c draw.Canvas, p *plot.Plot) {
		for i := range slices.Backward(s.Solvers) {
			stairs, level := []vg.Point{place(c, p, 1, 0)}, 0.0
			ratios, shares := s.Profile(i)
			for j, ratio := range ratios {
				stairs = append(stairs, place(c, p, ratio, level), place(c, p, ratio, 100*shares[j]))
				level = 100 * shares[j]
			}
			c.StrokeLines(lineStyle(i), append(stairs, place(c, p, p.X.Max, level)))
		}
	}))
	return f
}

func overviewCSV(s *analysis.Study) []byte {
	var names []string
	for _, c := range s.Problems[0].Cells {
		names = append(names, c.Solver)
	}
	out := newSheet("problem metric", names...)
	for _, p := range s.Problems {
		out.text(p.Name, p.Metric)
		for _, c := range p.Cells {
			out.numbers(c.Mean.Value)
		}
		out.end()
	}
	out.text("", "mean rank")
	for _, solver := range s.Solvers {
		out.numbers(solver.MeanRank)
	}
	out.end()
	return out.Bytes()
}

func profileCSV(s *analysis.Study) []byte {
	out := newSheet("solver ratio share")
	for i, c := range s.Problems[0].Cells {
		ratios, shares := s.Profile(i)
		for j := range ratios {
			out.text(c.Solver).numbers(ratios[j], shares[j]).end()
		}
	}
	return out.Bytes()
}
