package main

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/train"
)

// writeHistory leaves history.csv and curve.png in dir. They hold no timings, so equal runs give equal bytes.
// A picture that cannot be made is only a warning on stderr.
func writeHistory(stderr io.Writer, dir string, result *train.Result) error {
	table := bytes.NewBufferString("step,evaluations,backward,train_loss,validation_loss")
	withMetric := !math.IsNaN(result.Best.ValidationMetric)
	if withMetric {
		table.WriteString(",validation_" + result.Metric.Name)
	}
	for _, p := range result.History {
		trainLoss := ""
		if p.Step > 0 {
			trainLoss = strconv.FormatFloat(p.TrainLoss, 'g', -1, 64)
		}
		fmt.Fprintf(table, "\n%d,%d,%d,%s,%v", p.Step, p.Forward, p.Backward, trainLoss, p.ValidationLoss)
		if withMetric {
			fmt.Fprintf(table, ",%v", p.ValidationMetric)
		}
	}
	table.WriteString("\n")
	if err := replace.File(filepath.Join(dir, "history.csv"), table.Bytes()); err != nil {
		return err
	}
	picture, err := learningCurve(result)
	if err == nil {
		err = replace.File(filepath.Join(dir, "curve.png"), picture)
	}
	if err != nil {
		fmt.Fprintln(stderr, "basin: warning: no learning curve:", printable(err.Error()))
	}
	return nil
}

// learningCurve draws the training and validation losses, and marks the iterate that was returned.
func learningCurve(result *train.Result) ([]byte, error) {
	training := drawable(result.History, func(p train.Point) float64 { return p.TrainLoss })
	validation := drawable(result.History, func(p train.Point) float64 { return p.ValidationLoss })
	best := drawable([]train.Point{result.Best}, func(p train.Point) float64 { return p.ValidationLoss })

	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = "step", "loss", true
	p.X.Tick.Marker = wholeTicks{}
	p.Add(&plotter.Grid{Horizontal: draw.LineStyle{Color: color.Gray{Y: 225}, Width: 0.5}})
	if floor, ok := logFloor(slices.Concat(training, validation)); ok {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, decadeTicks{}
		for _, points := range []plotter.XYs{training, validation, best} {
			for i := range points {
				points[i].Y = max(points[i].Y, floor)
			}
		}
	}
	blue, orange := color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}
	trainingLine := &plotter.Line{XYs: training, LineStyle: draw.LineStyle{Color: blue, Width: 1.5}}
	validationLine := &plotter.Line{XYs: validation, LineStyle: draw.LineStyle{Color: orange, Width: 1.5}}
	mark := &plotter.Scatter{XYs: best, GlyphStyle: draw.GlyphStyle{Color: color.Black, Radius: 4, Shape: draw.RingGlyph{}}}
	p.Add(trainingLine, validationLine, mark)
	p.Legend.Add("training", trainingLine)
	p.Legend.Add("validation", validationLine)
	p.Legend.Add("best iterate", mark)

	canvas := vgimg.NewWith(vgimg.UseWH(16*vg.Centimeter, 10*vg.Centimeter), vgimg.UseDPI(150))
	p.Draw(draw.Crop(draw.New(canvas), 6, -12, 6, -6))
	var picture bytes.Buffer
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(&picture)
	return picture.Bytes(), err
}

// logFloor reports whether the losses suit a logarithmic axis, and where on it to draw an exact zero.
func logFloor(points plotter.XYs) (floor float64, ok bool) {
	_, _, low, high := plotter.XYRange(points)
	floor = high
	for _, p := range points {
		if p.Y > 0 {
			floor = min(floor, p.Y)
		}
	}
	floor = max(floor, 1e-100)
	return floor, low >= 0 && high > 20*floor
}

// drawable returns at most about a thousand of the points, without those that no axis can hold.
func drawable(history []train.Point, value func(train.Point) float64) (points plotter.XYs) {
	for i := 0; i < len(history); i += len(history)/1000 + 1 {
		if y := value(history[i]); math.Abs(y) < 1e100 {
			points = append(points, plotter.XY{X: float64(history[i].Step), Y: y})
		}
	}
	return points
}

// wholeTicks labels round numbers of steps.
type wholeTicks struct{}

func (wholeTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	gap := 1.0
	for i := 0; (high-low)/gap > 7; i++ {
		gap *= []float64{2, 2.5, 2}[i%3]
	}
	for at := math.Ceil(max(low, 0)/gap) * gap; at <= high; at += gap {
		ticks = append(ticks, plot.Tick{Value: at, Label: strconv.Itoa(int(at))})
	}
	return ticks
}

// decadeTicks labels powers of ten, few enough to be read.
type decadeTicks struct{}

func (decadeTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	first, last := int(math.Ceil(math.Log10(low))), int(math.Floor(math.Log10(high)))
	for power := first; power <= last; power += (last-first)/10 + 1 {
		ticks = append(ticks, plot.Tick{Value: math.Pow10(power), Label: fmt.Sprint(math.Pow10(power))})
	}
	return ticks
}
