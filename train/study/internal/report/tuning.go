package report

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/analysis"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/stats"
)

// A mark is one candidate in a figure.
type mark struct {
	cell      *analysis.Cell
	tuning    *plan.Tuning
	candidate int // among the cell's
	x, y      float64
}

func (m mark) score() plan.Score { return m.tuning.Scores[m.candidate-m.tuning.First] }

// tuningsShown bounds the size of the figures.
const tuningsShown = 3

// tuningFigures draws the candidates' losses by rank, and against each setting.
func tuningFigures(p *analysis.Problem) []*figure {
	var ranked []mark
	var losses []float64
	var settings []string
	label := "validation loss"
	for _, c := range p.Cells {
		for t := range c.Tunings[:min(len(c.Tunings), tuningsShown)] {
			tuning := &c.Tunings[t]
			var marks []mark
			for i, score := range tuning.Scores {
				y := score.Loss
				if score.ByMetric {
					y, label = p.Cost(score.Cost), "validation "+p.Metric
				}
				if score.Done > 0 {
					marks = append(marks, mark{cell: c, tuning: tuning, candidate: tuning.First + i, y: y})
				}
				if score.Done > 0 && score.Failed == 0 {
					losses = append(losses, y)
				}
			}
			slices.SortStableFunc(marks, func(a, b mark) int { return a.score().Compare(b.score()) })
			for i := range marks {
				marks[i].x = float64(i + 1)
			}
			ranked = append(ranked, marks...)
		}
		for _, r := range c.Space {
			if !slices.Contains(settings, r.Name) {
				settings = append(settings, r.Name)
			}
		}
	}
	if losses == nil {
		return nil
	}
	// One wild candidate must not squeeze the rest into a line.
	slices.Sort(losses)
	if limit := 1e3 * stats.Quantile(losses, 0.5); limit > 0 {
		losses = slices.DeleteFunc(losses, func(v float64) bool { return v > limit })
	}
	byRank := candidateFigure("tuning", "Candidates from best to worst: a flat row is a solver that needs little tuning.", "rank of the candidate", ranked, losses, true)
	byRank.X.Min, byRank.X.Max = 0.5, 0.5+max(4, slices.MaxFunc(ranked, func(a, b mark) int { return int(a.x - b.x) }).x)
	figures := []*figure{byRank}
	for i, name := range settings {
		if f := settingFigure(fmt.Sprint("tuning-", i+1), name, ranked, losses); f != nil {
			figures = append(figures, f)
		}
	}
	for _, f := range figures {
		f.yLabel = label
	}
	return figures
}

// settingFigure treats a setting as numbers if it is a range for every solver, else as categories.
func settingFigure(file, setting string, all []mark, losses []float64) *figure {
	var marks []mark
	var values []string
	numeric, log := true, true
	for _, m := range all {
		i := searchspace.Index(m.cell.Space, setting)
		if chosen := m.cell.Candidates[m.candidate].Values; i >= 0 && chosen != nil && chosen[i] != "" {
			marks, values = append(marks, m), append(values, chosen[i])
			numeric, log = numeric && m.cell.Space[i].Choices == nil, log && m.cell.Space[i].Log
		}
	}
	if marks == nil {
		return nil
	}
	categories, xs := slices.Compact(slices.Sorted(slices.Values(values))), make([]float64, len(marks))
	for i := range marks {
		if xs[i] = float64(slices.Index(categories, values[i])) + scatter(i)/2; numeric {
			xs[i], _ = strconv.ParseFloat(values[i], 64)
		}
		marks[i].x = xs[i]
	}
	f := candidateFigure(file, "The candidates by "+setting+".", setting, marks, losses, false)
	low, high := slices.Min(xs), slices.Max(xs)
	switch {
	case !numeric:
		var ticks plot.ConstantTicks
		for i, name := range categories {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: short(name, 14)})
		}
		f.X.Min, f.X.Max, f.X.Tick.Marker = -0.5, float64(len(ticks))-0.5, ticks
	case log && low > tiny && high < huge && high > 3*low:
		fitLog(&f.X, low, high)
	default:
		fitLinear(&f.X, low, high)
	}
	return f
}

func candidateFigure(name, caption, xLabel string, marks []mark, losses []float64, joined bool) *figure {
	f := newFigure(name, caption, xLabel, "")
	fit(&f.Y, losses)
	for i, m := range marks {
		if i == 0 || marks[i-1].cell != m.cell {
			f.legend = append(f.legend, key{m.cell.Label, lineStyle(m.cell.Index)})
		}
	}
	f.Add(painter(func(c draw.Canvas, p *plot.Plot) {
		var previous vg.Point
		for i, m := range marks {
			glyph, loss := dot(m.cell.Index, 210), m.y
			if m.score().Failed > 0 {
				glyph.Shape, glyph.Radius, loss = draw.CrossGlyph{}, 2.6, p.Y.Max
			} else if loss > p.Y.Max {
				glyph.Shape, glyph.Radius, loss = draw.PyramidGlyph{}, 2.2, p.Y.Max
			}
			at := place(c, p, m.x, loss)
			if joined && i > 0 && marks[i-1].tuning == m.tuning && m.score().Failed == 0 {
				line := lineStyle(m.cell.Index)
				line.Width = 0.6
				c.StrokeLines(line, []vg.Point{previous, at})
			}
			c.DrawGlyphNoClip(glyph, at)
			if previous = at; m.candidate == m.tuning.Winner {
				glyph.Shape, glyph.Radius = draw.RingGlyph{}, 3.6
				c.DrawGlyphNoClip(glyph, at)
			}
		}
	}))
	return f
}
