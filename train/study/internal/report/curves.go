package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/stats"
)

// mostDots bounds the size of the figure of single results.
const mostDots = 100

// resultFigures draws a problem's reported trials, if any has finished.
func resultFigures(p *analysis.Problem) []*figure {
	curves := make([][]analysis.Point, len(p.Cells))
	var legend []key
	for i, c := range p.Cells {
		if curves[i] = c.Curve(p); curves[i] != nil {
			legend = append(legend, key{c.Label, lineStyle(i)})
		}
	}
	if legend == nil {
		return nil
	}
	evaluations := func(at analysis.Point) float64 { return at.Evaluations }
	metric := func(at analysis.Point) analysis.Quartiles { return at.Metric }
	figures := []*figure{
		learningCurves(newFigure("steps", "Learning curves by steps: the median of the iterate that a stop would return, and its quartiles.", "steps", p.Metric),
			curves, metric,
			func(at analysis.Point) float64 { return at.Steps }),
		learningCurves(newFigure("evaluations", "The same by evaluations.", "evaluations", p.Metric), curves, metric, evaluations),
		learningCurves(newFigure("seconds", "The same by time on one core, at each solver's median pace.", "seconds", p.Metric),
			curves, metric,
			func(at analysis.Point) float64 { return at.Seconds }),
		solvedShare(p, curves, evaluations),
	}
	if f := trainingLoss(curves, evaluations); f != nil {
		figures = append(figures, f)
	}
	for _, f := range figures {
		f.legend = legend
	}
	return append(figures, singleResults(p))
}

func short(name string, limit int) string {
	if runes := []rune(name); len(runes) > limit {
		return string(runes[:limit/2]) + "…" + string(runes[len(runes)-limit/2+1:])
	}
	return name
}

// place converts data to a point on the canvas.
func place(c draw.Canvas, p *plot.Plot, x, y float64) vg.Point {
	return vg.Point{X: c.X(p.X.Norm(clamp(&p.X, x))), Y: c.Y(p.Y.Norm(clamp(&p.Y, y)))}
}

func (f *figure) spanBudget(curves [][]analysis.Point, x func(analysis.Point) float64) {
	f.X.Min, f.X.Max = 0, 1e-9
	for _, at := range slices.Concat(curves...) {
		f.X.Max = max(f.X.Max, x(at))
	}
}

// trainingLoss is nil if no trial recorded one.
func trainingLoss(curves [][]analysis.Point, x func(analysis.Point) float64) *figure {
	known := make([][]analysis.Point, len(curves))
	for i, curve := range curves {
		known[i] = slices.DeleteFunc(slices.Clone(curve), func(at analysis.Point) bool { return math.IsNaN(at.TrainingLoss.Median) })
	}
	if len(slices.Concat(known...)) == 0 {
		return nil
	}
	f := newFigure("loss", "The loss that each solver trains on, at the points where it evaluates it.", "evaluations", "training loss")
	return learningCurves(f, known, func(at analysis.Point) analysis.Quartiles { return at.TrainingLoss }, x)
}

func learningCurves(f *figure, curves [][]analysis.Point, y func(analysis.Point) analysis.Quartiles, x func(analysis.Point) float64) *figure {
	f.spanBudget(curves, x)
	// The plunge from the untrained start would flatten the part where solvers differ.
	var shown []float64
	for _, curve := range curves {
		for _, at := range curve[min(len(curve), (len(curve)+10)/20):] {
			shown = append(shown, y(at).Low, y(at).High)
		}
	}
	fit(&f.Y, shown)
	f.Add(painter(func(c draw.Canvas, plot *plot.Plot) {
		medians := make([][]vg.Point, len(curves))
		for i, curve := range curves {
			band := make([]vg.Point, 2*len(curve))
			for j, at := range curve {
				band[j], band[len(band)-1-j] = place(c, plot, x(at), y(at).Low), place(c, plot, x(at), y(at).High)
				medians[i] = append(medians[i], place(c, plot, x(at), y(at).Median))
			}
			if len(curve) > 0 {
				c.FillPolygon(faded(lineStyle(i).Color, 36), c.ClipPolygonY(band))
			}
		}
		for i, line := range slices.Backward(medians) {
			c.StrokeLines(lineStyle(i), c.ClipLinesY(line)...)
		}
	}))
	return f
}

func solvedShare(p *analysis.Problem, curves [][]analysis.Point, x func(analysis.Point) float64) *figure {
	f := newFigure("solved", fmt.Sprintf("The share of trials that have reached %s %s, against the budget.", p.Metric, number(p.Target)),
		"evaluations", "trials at the target (%)")
	f.spanBudget(curves, x)
	f.Y.Min, f.Y.Max = -2, 102
	f.Add(painter(func(c draw.Canvas, plot *plot.Plot) {
		for i, curve := range slices.Backward(curves) {
			var stairs []vg.Point
			for j, at := range curve {
				stairs = append(stairs, place(c, plot, x(at), 100*curve[max(j-1, 0)].Reached), place(c, plot, x(at), 100*at.Reached))
			}
			c.StrokeLines(lineStyle(i), stairs)
		}
	}))
	return f
}

func singleResults(p *analysis.Problem) *figure {
	f := newFigure("results", "The result of each trial; the bar is the median.", p.Metric, "")
	results := make([][]float64, len(p.Cells))
	var names plot.ConstantTicks
	for i, c := range p.Cells {
		results[i] = c.Results(p)
		names = append(names, plot.Tick{Value: -float64(i), Label: short(c.Solver, 26)})
	}
	fit(&f.X, slices.Concat(results...))
	f.Y.Min, f.Y.Max, f.Y.Tick.Marker, f.Y.Tick.Length, f.Y.Width = 0.5-float64(len(names)), 0.5, names, 0, 0
	f.Y.Tick.Label.Font.Size = min(7.5, 140/vg.Length(len(names)))
	f.Add(painter(func(c draw.Canvas, plot *plot.Plot) {
		for i, values := range results {
			if len(values) == 0 {
				continue
			}
			if len(values) > mostDots {
				values = evenQuantiles(values)
			}
			row := -float64(i)
			for j, v := range values {
				c.DrawGlyphNoClip(dot(i, 150), place(c, plot, v, row+0.44*scatter(j)))
			}
			median := p.Cells[i].Median.Value
			c.StrokeLines(draw.LineStyle{Color: rgb(0), Width: 1}, []vg.Point{place(c, plot, median, row-0.32), place(c, plot, median, row+0.32)})
		}
	}))
	return f
}

func evenQuantiles(values []float64) []float64 {
	sorted, quantiles := slices.Sorted(slices.Values(values)), make([]float64, mostDots)
	for i := range quantiles {
		quantiles[i] = stats.Quantile(sorted, float64(i)/(mostDots-1))
	}
	return quantiles
}

// scatter spreads dots evenly over (-0.5, 0.5), the same way every time.
func scatter(i int) float64 { return math.Mod(0.5+float64(i)*math.Phi, 1) - 0.5 }

func dot(solver int, alpha uint8) draw.GlyphStyle {
	return draw.GlyphStyle{Color: faded(lineStyle(solver).Color, alpha), Radius: 1.7, Shape: draw.CircleGlyph{}}
}
