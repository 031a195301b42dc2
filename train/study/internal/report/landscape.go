package report

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// twoPeaks is the function of the Prog-PowerHP paper's picture, to be maximised.
func twoPeaks(x float64) float64 {
	if math.Abs(x) > 1 {
		return 0
	}
	return 10 - math.Log((x+0.5)*(x+0.5)+1e-5) - math.Log((x-0.5)*(x-0.5)+1e-2)
}

// smoothed returns the mean of exp(power·twoPeaks) around each centre, under a
// Gaussian and the paper's uniform noise, scaled to peak at 1.
func smoothed(centres []float64, power, radius float64) []float64 {
	const noise, cells = 0.1, 2000 // a cell is a third as wide as the narrow peak
	gaussian := distuv.Normal{Sigma: radius}
	values := make([]float64, len(centres))
	for cell := range cells {
		x := -1 + 2*(float64(cell)+0.5)/cells
		excess := math.Expm1(power*twoPeaks(x)) * 2 / cells // over the 1 that holds everywhere outside
		for i, centre := range centres {
			values[i] += excess * (gaussian.CDF(x-centre+noise) - gaussian.CDF(x-centre-noise)) / (2 * noise)
		}
	}
	floats.AddConst(1, values)
	floats.Scale(1/floats.Max(values), values)
	return values
}

// Landscape writes the paper's picture of what the power and the radius do,
// with the peak of each curve in summary.csv.
func Landscape(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "figures"), 0o777); err != nil {
		return err
	}
	centres := floats.Span(make([]float64, 301), -1.5, 1.5)
	peaks := newSheet("power radius peak")
	add := func(f *figure, label string, power, radius float64) {
		values, index := smoothed(centres, power, radius), len(f.legend)
		peak := centres[floats.MaxIdx(values)]
		peaks.numbers(power, radius, math.Round(100*peak)/100).end()
		f.legend = append(f.legend, key{label, lineStyle(index)})
		f.Add(painter(func(c draw.Canvas, p *plot.Plot) {
			line := make([]vg.Point, len(values))
			for i, v := range values {
				line[i] = place(c, p, centres[i], v)
			}
			c.StrokeLines(lineStyle(index), line)
			c.DrawGlyphNoClip(dot(index, 255), place(c, p, peak, 1))
		}))
	}
	byPower := landscapeFigure("power", "At σ = 0.8, a higher power moves the peak to the global maximum.")
	for _, power := range []float64{0.1, 0.5, 0.7, 2} {
		add(byPower, fmt.Sprint("N = ", power), power, 0.8)
	}
	byRadius := landscapeFigure("radius", "At N = 2, a smaller radius sharpens that peak, and flattens the slopes that lead to it.")
	for _, radius := range []float64{1.5, 0.8, 0.3, 0.1} {
		add(byRadius, fmt.Sprint("σ = ", radius), 2, radius)
	}
	pictures, err := saveFigures(dir, "landscape", []*figure{byPower, byRadius})
	if err == nil {
		err = save(dir, "summary.csv", peaks.Bytes())
	}
	if err != nil {
		return err
	}
	return savePage(dir, "landscape", pictures)
}

func landscapeFigure(name, caption string) *figure {
	f := newFigure(name, caption, "μ", "smoothed objective")
	f.X.Min, f.X.Max, f.Y.Min, f.Y.Max, f.ownLegend = -1.5, 1.5, 0, 1.04, true
	f.Add(painter(func(c draw.Canvas, p *plot.Plot) {
		guide := draw.LineStyle{Color: rgb(0x777777), Width: 0.5, Dashes: []vg.Length{2, 2}}
		c.StrokeLines(guide, []vg.Point{place(c, p, -0.5, 0), place(c, p, -0.5, p.Y.Max)})
	}))
	return f
}

// IsLandscape reports whether the page in dir is the one that Landscape writes.
func IsLandscape(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "figures", "landscape-power.svg"))
	return err == nil && slices.Equal(Files(dir), []string{"report.html", "summary.csv"})
}
