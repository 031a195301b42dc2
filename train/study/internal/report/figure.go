package report

import (
	"bytes"
	"html/template"
	"image/color"
	"math"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A figure is one column of a two-column paper wide, with type to match.
const (
	figureWidth  = 3.3 * vg.Inch
	figureHeight = 2.35 * vg.Inch
	legendRow    = vg.Length(10)
)

// A figure is a plot with a legend below it.
type figure struct {
	*plot.Plot
	name, caption  string
	xLabel, yLabel string // drawn here, as the plot's own shrink a log axis
	legend         []key
	ownLegend      bool // the page has no legend for it
}

// A key is one entry of a legend.
type key struct {
	label string
	style draw.LineStyle
}

// text fits the width of a figure.
func (k key) text() string { return short(k.label, 58) }

// lineStyle gives each solver its colour, from Okabe and Ito's palette for
// colour-blind readers and then Tol's. Dashes help to tell apart solvers beyond the seventh.
func lineStyle(solver int) draw.LineStyle {
	colors := []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xe69f00, 0xcc79a7, 0x56b4e9, 0x222222, 0x882255, 0x332288, 0x999933}
	dashes := [][]vg.Length{nil, {4, 1.5}, {1.2, 1.2}, {5, 1.2, 1.2, 1.2}, {2.5, 3}}
	return draw.LineStyle{Color: rgb(colors[solver%len(colors)]), Width: 1.2, Dashes: dashes[solver/7%len(dashes)]}
}

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

func faded(c color.Color, alpha uint8) color.Color {
	n := color.NRGBAModel.Convert(c).(color.NRGBA)
	n.A = alpha
	return n
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func newFigure(name, caption, xLabel, yLabel string) *figure {
	p := plot.New()
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Tick.Label.Font, axis.Padding, axis.Tick.Length = sans(7.5), 3, 3
		axis.Tick.Marker = plot.TickerFunc(linearTicks)
	}
	p.Add(painter(func(c draw.Canvas, p *plot.Plot) {
		_, y := p.Transforms(&c)
		for _, tick := range p.Y.Tick.Marker.Ticks(p.Y.Min, p.Y.Max) {
			if !tick.IsMinor() {
				c.StrokeLine2(draw.LineStyle{Color: rgb(0xe6e8eb), Width: 0.4}, c.Min.X, y(tick.Value), c.Max.X, y(tick.Value))
			}
		}
	}))
	return &figure{Plot: p, name: name, caption: caption, xLabel: xLabel, yLabel: yLabel}
}

// A painter draws inside the axes, and has no say in their range.
type painter func(draw.Canvas, *plot.Plot)

func (f painter) Plot(c draw.Canvas, p *plot.Plot) { f(c, p) }

// layOut flows the legend into rows, and returns each key's place below the plot.
func (f *figure) layOut(style text.Style) (places []vg.Point, height vg.Length) {
	const left, sample, gap = 6, 16, 8
	at := vg.Point{X: left, Y: legendRow}
	for _, k := range f.legend {
		width := sample + style.Width(k.text())
		if at.X > left && at.X+width > figureWidth {
			at = vg.Point{X: left, Y: at.Y + legendRow}
		}
		places, height = append(places, at), at.Y+legendRow/2
		at.X += width + gap
	}
	return places, height
}

func render[C vg.CanvasSizer](f *figure, newCanvas func(w, h vg.Length) C, withLegend bool) C {
	style := f.X.Tick.Label
	style.XAlign, style.YAlign, style.Rotation = draw.XLeft, -0.42, 0
	var places []vg.Point
	var below vg.Length
	if withLegend {
		places, below = f.layOut(style)
	}
	canvas := newCanvas(figureWidth, figureHeight+below)
	c := draw.New(canvas)
	c.FillPolygon(color.White, []vg.Point{c.Min, {X: c.Max.X}, c.Max, {Y: c.Max.Y}})
	f.drawWithLabels(draw.Crop(c, 2, -4, below+2, -4))
	for i, at := range places {
		c.StrokeLine2(f.legend[i].style, at.X, below-at.Y, at.X+13, below-at.Y)
		c.FillText(style, vg.Point{X: at.X + 16, Y: below - at.Y}, f.legend[i].text())
	}
	return canvas
}

func (f *figure) drawWithLabels(c draw.Canvas) {
	const room = 13
	inner := draw.Crop(c, room, 0, room, 0)
	if f.yLabel == "" {
		inner.Min.X = c.Min.X
	}
	f.Draw(inner)
	data := f.DataCanvas(inner)
	style := f.X.Tick.Label
	style.Font, style.XAlign, style.YAlign = sans(8.5), draw.XCenter, draw.YBottom
	c.FillText(style, vg.Point{X: data.Center().X, Y: c.Min.Y}, f.xLabel)
	style.YAlign, style.Rotation = draw.YTop, math.Pi/2
	c.FillText(style, vg.Point{X: c.Min.X, Y: data.Center().Y}, f.yLabel)
}

// svg names fonts of the same measures for readers without Liberation Sans.
func (f *figure) svg(withLegend bool) (string, error) {
	var out strings.Builder
	_, err := render(f, vgsvg.New, withLegend).WriteTo(&out)
	return strings.ReplaceAll(out.String(), `"font-family:Liberation Sans;`, `"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`), err
}

func (f *figure) save(dir, file string) (picture, error) {
	var pdf bytes.Buffer
	if _, err := render(f, func(w, h vg.Length) outlined { return outlined{vgpdf.New(w, h)} }, true).WriteTo(&pdf); err != nil {
		return picture{}, err
	}
	alone, err := f.svg(true)
	if err != nil {
		return picture{}, err
	}
	for extension, content := range map[string][]byte{".svg": []byte(alone), ".pdf": pdf.Bytes()} {
		if err := save(filepath.Join(dir, "figures"), file+extension, content); err != nil {
			return picture{}, err
		}
	}
	inline, err := f.svg(f.ownLegend)
	// vgsvg has escaped every label. The XML prologue has no place in HTML.
	_, inline, _ = strings.Cut(inline, "<svg ")
	return picture{file, f.caption, template.HTML(`<svg role="img" ` + inline)}, err
}

func saveFigures(dir, prefix string, figures []*figure) (pictures []picture, err error) {
	for _, f := range figures {
		p, err := f.save(dir, prefix+"-"+f.name)
		if err != nil {
			return nil, err
		}
		pictures = append(pictures, p)
	}
	return pictures, nil
}
