package plan

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/samplemv"
)

// edgeShare is the part of a range, at each end, that counts as its edge.
const edgeShare = 0.1

// A Range is the values that tuning may give one setting: Choices, or else
// the numbers from Low to High.
type Range struct {
	Name    string   `json:"name"`
	Low     float64  `json:"low,omitempty"`
	High    float64  `json:"high,omitempty"`
	Log     bool     `json:"log,omitempty"`
	Whole   bool     `json:"whole,omitempty"`
	Choices []string `json:"choices,omitempty"`
	When    string   `json:"when,omitempty"` // a "setting=value" without which this one has no effect
}

// Check returns an error if no value can be drawn from the range.
func (r Range) Check() error {
	switch {
	case r.Name == "" || slices.Contains(r.Choices, ""):
		return errors.New("the name of a range, and its choices, must not be empty")
	case len(r.Choices) > 0:
		return nil
	case !(r.Low < r.High) || math.IsInf(r.High-r.Low, 0):
		return fmt.Errorf("the range of %s runs from %g to %g: give two finite numbers, the lower first", r.Name, r.Low, r.High)
	case r.Log && r.Low <= 0:
		return fmt.Errorf("the range of %s starts at %g, which a log scale cannot: start above 0, or use a linear scale", r.Name, r.Low)
	}
	return nil
}

// Sample returns n quasi-random points of a space. A larger n extends the same sequence.
// A setting that has no effect at a point is empty there.
func Sample(space []Range, n int, seed uint64) [][]string {
	unit := mat.NewDense(n, len(space), nil)
	samplemv.Halton{Kind: samplemv.Owen, Q: distmv.NewUnitUniform(len(space), nil), Src: rand.NewPCG(seed, 0)}.Sample(unit)
	points := make([][]string, n)
	for i := range points {
		for j, r := range space {
			points[i] = append(points[i], r.At(unit.At(i, j)))
		}
		for j, r := range space {
			name, value, _ := strings.Cut(r.When, "=")
			if k := slices.IndexFunc(space, func(r Range) bool { return r.Name == name }); k >= 0 && points[i][k] != value {
				points[i][j] = ""
			}
		}
	}
	return points
}

// At returns the value a share u of the way along the range. It has few
// digits, so that it is easy to copy and the same on every CPU.
func (r Range) At(u float64) string {
	if n := len(r.Choices); n > 0 {
		return r.Choices[min(int(u*float64(n)), n-1)]
	}
	v := r.Low + u*(r.High-r.Low)
	if r.Log {
		v = math.Exp(math.Log(r.Low) + u*(math.Log(r.High)-math.Log(r.Low)))
	}
	if r.Whole {
		return strconv.FormatFloat(math.Round(v), 'f', 0, 64)
	}
	v = min(max(v, r.Low), r.High)
	for digits := 3; ; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
		if short == v || r.Low <= short && short <= r.High && math.Abs(short-v) < (r.High-r.Low)/200 {
			return strconv.FormatFloat(short, 'g', -1, 64)
		}
	}
}

// Middle returns the value to use without tuning.
func (r Range) Middle() string {
	if len(r.Choices) > 0 {
		return r.Choices[0]
	}
	return r.At(0.5)
}

// AtEdge reports whether a wider range might have held a better value.
// Nothing lies beyond zero.
func (r Range) AtEdge(value string) bool {
	v, err := strconv.ParseFloat(value, 64)
	if err != nil || len(r.Choices) > 0 {
		return false
	}
	u := (v - r.Low) / (r.High - r.Low)
	if r.Log {
		u = math.Log(v/r.Low) / math.Log(r.High/r.Low)
	}
	return u < edgeShare && r.Low != 0 || u > 1-edgeShare
}
