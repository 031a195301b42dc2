// Package searchspace holds the ranges that settings are tuned in, and draws candidates from them.
package searchspace

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/internal/random"
)

// edgeShare is the part of a range, at each end, that counts as its edge.
const edgeShare = 0.1

// A Range holds the values that tuning may give a setting: the numbers from Low to High, or Choices.
type Range struct {
	Name    string   `json:"name"`
	Low     float64  `json:"low,omitempty"`
	High    float64  `json:"high,omitempty"`
	Log     bool     `json:"log,omitempty"`   // sample evenly in the logarithm
	Whole   bool     `json:"whole,omitempty"` // round to whole numbers
	Choices []string `json:"choices,omitempty"`
	// Optional leaves the setting out of half the candidates.
	Optional bool `json:"optional,omitempty"`
	// When leaves it out unless another range has a given value ("normalize=true"), or any value ("clip").
	When string `json:"when,omitempty"`
}

// String describes the values, without the name.
func (r Range) String() string {
	text := strings.Join(r.Choices, ", ")
	if len(r.Choices) == 0 {
		if text = fmt.Sprintf("%.3g to %.3g", r.Low, r.High); r.Log {
			text += ", log"
		}
	}
	if r.Optional {
		text += "; in half the candidates"
	}
	if r.When != "" {
		text += "; with " + r.When
	}
	return text
}

// Check returns an error if no value can be drawn from the range.
func Check(r Range) error {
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

// Index returns the place of the range with that name, or -1.
func Index(space []Range, name string) int {
	return slices.IndexFunc(space, func(r Range) bool { return r.Name == name })
}

// Sample returns n points of a space, which are a Latin hypercube if n is a power of two. A larger n extends the
// same sequence. A range's values follow from its name, not from its place. A setting that is left out is empty.
func Sample(space []Range, n int, seed uint64) [][]string {
	points := make([][]string, n)
	for _, r := range space {
		for i, u := range stratified(n, random.Named(seed, r.Name)) {
			value := ""
			if r.Optional {
				u = 2*u - 1
			}
			if u >= 0 {
				value = At(r, u)
			}
			points[i] = append(points[i], value)
		}
	}
	for j, r := range space {
		name, wanted, _ := strings.Cut(r.When, "=")
		if k := Index(space, name); k >= 0 {
			for _, point := range points {
				if point[k] == "" || wanted != "" && point[k] != wanted {
					point[j] = ""
				}
			}
		}
	}
	return points
}

// stratified draws n numbers from [0, 1). Each falls into an empty cell of a grid that doubles whenever it is full.
func stratified(n int, seed uint64) []float64 {
	rng := rand.New(rand.NewPCG(seed, 0))
	var drawn []float64
	for len(drawn) < n {
		cells := 1 << bits.Len(uint(len(drawn)))
		taken := make([]bool, cells)
		for _, u := range drawn {
			taken[int(u*float64(cells))] = true
		}
		for _, cell := range rng.Perm(cells) {
			if !taken[cell] {
				drawn = append(drawn, (float64(cell)+float64(rng.Float32()))/float64(cells))
			}
		}
	}
	return drawn[:n]
}

// At returns the value a share u of the way along the range. It has few
// digits, so that it is easy to copy and the same on every CPU.
func At(r Range, u float64) string {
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
func Middle(r Range) string {
	if len(r.Choices) > 0 {
		return r.Choices[0]
	}
	return At(r, 0.5)
}

// Edge returns -1 or 1 if a range that went lower or higher might have held a better value, and otherwise 0.
// Nothing lies beyond zero.
func Edge(r Range, value string) int {
	v, err := strconv.ParseFloat(value, 64)
	if err != nil || len(r.Choices) > 0 {
		return 0
	}
	u := (v - r.Low) / (r.High - r.Low)
	if r.Log {
		u = math.Log(v/r.Low) / math.Log(r.High/r.Low)
	}
	switch {
	case u < edgeShare && r.Low != 0:
		return -1
	case u > 1-edgeShare:
		return 1
	}
	return 0
}
