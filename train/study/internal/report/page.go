package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"

	"github.com/basinopt/basin/train/study/internal/analysis"
)

//go:embed page.html
var pageText string

type page struct {
	*analysis.Study
	Sections []section
	Overview overview
	Profile  []picture
}

// A section is one problem's part of the page.
type section struct {
	*analysis.Problem
	Anchor          string
	Results, Speed  *table
	Figures, Tuning []picture
}

// A picture is a figure as the page shows it.
type picture struct {
	File, Caption string
	SVG           template.HTML
}

func newSection(dir, anchor string, p *analysis.Problem, focus string) (s section, err error) {
	s = section{Problem: p, Anchor: anchor, Results: resultTable(p, focus), Speed: speedTable(p)}
	if s.Figures, err = saveFigures(dir, anchor, resultFigures(p)); err == nil {
		s.Tuning, err = saveFigures(dir, anchor, tuningFigures(p))
	}
	return s, err
}

func savePage(dir, name string, data any) error {
	pages, err := template.New("").Funcs(template.FuncMap{
		"caption": caption, "warnings": warnings, "number": number, "swatch": swatch, "paste": paste, "shade": shade,
		"difference": difference, "spaces": spaceRows, "overviewCaption": func() string { return overviewCaption },
		"p": func(v float64) string { return digits(v, 2) },
	}).Parse(pageText)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := pages.ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	return save(dir, "report.html", out.Bytes())
}

// swatch draws a sample of a solver's line.
func swatch(solver int) template.HTML {
	style := lineStyle(solver)
	r, g, b, _ := style.Color.RGBA()
	return template.HTML(fmt.Sprintf(
		`<svg class="swatch" viewBox="0 0 16 6" aria-hidden="true"><path d="M0 3H16" stroke="#%02x%02x%02x" stroke-width="2.2" stroke-dasharray="%s"/></svg>`,
		r>>8, g>>8, b>>8, strings.Trim(fmt.Sprint(style.Dashes), "[]")))
}

// shade is the style class of a cell of the win matrix.
func shade(p analysis.Pair) string {
	switch {
	case p.Beats():
		return "win"
	case p.Significant():
		return "loss"
	}
	return "level"
}

var plainYAML = regexp.MustCompile(`^[\w:=,.+-]+$`)

// paste lists the first tuning's settings in the form of a study file.
func paste(p *analysis.Problem) string {
	text := "solvers:"
	for _, c := range p.Cells {
		if settings := c.Settings(0); plainYAML.MatchString(settings) {
			text += "\n  - " + settings
		} else if settings != "" {
			text += "\n  - " + strconv.Quote(settings)
		}
	}
	return text
}
