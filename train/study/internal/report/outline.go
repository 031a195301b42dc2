package report

import (
	"image/color"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgpdf"
)

// outlined is a PDF canvas that draws text as shapes. vgpdf's own text garbles
// Greek letters, and embeds 200 kB of font in every figure.
type outlined struct{ *vgpdf.Canvas }

// SetColor undoes the multiplication by alpha, which vgpdf would apply twice, turning every band grey.
func (c outlined) SetColor(to color.Color) {
	if to != nil {
		to = color.RGBA(color.NRGBAModel.Convert(to).(color.NRGBA))
	}
	c.Canvas.SetColor(to)
}

func (c outlined) FillString(face font.Face, at vg.Point, text string) {
	var (
		buffer sfnt.Buffer
		path   vg.Path
	)
	em := fixed.Int26_6(face.Face.UnitsPerEm())
	scale := face.Font.Size / vg.Length(em)
	point := func(p fixed.Point26_6) vg.Point {
		return vg.Point{X: at.X + scale*vg.Length(p.X), Y: at.Y - scale*vg.Length(p.Y)}
	}
	for _, r := range text {
		glyph, _ := face.Face.GlyphIndex(&buffer, r) // a missing one is drawn as a box
		segments, _ := face.Face.LoadGlyph(&buffer, glyph, em, nil)
		var pen vg.Point
		for _, s := range segments {
			to := point(s.Args[0])
			switch s.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(to)
			case sfnt.SegmentOpLineTo:
				path.Line(to)
			default: // TrueType's curves are quadratic, and PDF's cubic
				control := to.Scale(2.0 / 3)
				to = point(s.Args[1])
				path.CubeTo(pen.Scale(1.0/3).Add(control), to.Scale(1.0/3).Add(control), to)
			}
			pen = to
		}
		at.X += face.Width(string(r))
	}
	if len(path) > 0 {
		c.Fill(path)
	}
}
