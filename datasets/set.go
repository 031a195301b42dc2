// Package datasets holds examples in memory, reads them from files, splits them and deals them out in batches.
package datasets

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Float is the precision of a set or a generator.
type Float interface{ float32 | float64 }

// A Source is what a model learns from: a [*Set] or a [*Generator] in either precision, or [Fields].
type Source interface {
	// Check reports whether the source's fields agree with each other.
	Check() error
	source()
}

// A Set is a table of examples.
type Set[T Float] struct {
	X        []T   // the features, row after row
	Y        []T   // the targets, equally many for each row; with Classes, one class index a row
	Features int   // values in a row of X
	Classes  int   // 0 for regression
	Shape    []int // (channels, height, width) when a row is an image, else nil
}

func (*Set[T]) source() {}

// Rows returns the number of examples. A nil set has none.
func (s *Set[T]) Rows() int {
	if s == nil || s.Features <= 0 {
		return 0
	}
	return len(s.X) / s.Features
}

// targets returns the number of values in a row of Y.
func (s *Set[T]) targets() int { return len(s.Y) / max(s.Rows(), 1) }

// Check reports whether the set is a whole number of rows with valid targets.
func (s *Set[T]) Check() error {
	rows := s.Rows()
	switch {
	case s == nil || len(s.X) == 0:
		return fmt.Errorf("datasets: the set has no rows")
	case s.Features <= 0 || len(s.X)%s.Features != 0:
		return fmt.Errorf("datasets: X has %d values, which is not a whole number of rows of Features = %d", len(s.X), s.Features)
	case len(s.Y)%rows != 0 || s.Classes > 0 && len(s.Y) != rows:
		return fmt.Errorf("datasets: Y has %d values for the %d rows of X", len(s.Y), rows)
	case s.Classes < 0:
		return fmt.Errorf("datasets: Classes is %d; use 0 for regression", s.Classes)
	case s.Classes == 0:
		return nil
	}
	for i, y := range s.Y {
		if y < 0 || y >= T(s.Classes) || y != T(int(y)) {
			return fmt.Errorf("datasets: row %d has label %v; labels are whole numbers from 0 to %d", i, y, s.Classes-1)
		}
	}
	return nil
}

// Convert returns s in precision T: s itself if it already is, and otherwise a copy.
func Convert[T, From Float](s *Set[From]) *Set[T] {
	if same, ok := Source(s).(*Set[T]); ok || s == nil {
		return same
	}
	return &Set[T]{X: cast[T](s.X), Y: cast[T](s.Y), Features: s.Features, Classes: s.Classes, Shape: s.Shape}
}

func cast[T, From Float](from []From) []T {
	to := make([]T, len(from))
	for i, v := range from {
		to[i] = T(v)
	}
	return to
}

// gather copies the given rows into x and y.
func (s *Set[T]) gather(x, y []T, rows []int) {
	f, t := s.Features, s.targets()
	for i, r := range rows {
		copy(x[i*f:(i+1)*f], s.X[r*f:])
		if t == 1 {
			y[i] = s.Y[r]
		} else {
			copy(y[i*t:(i+1)*t], s.Y[r*t:])
		}
	}
}

// pick returns a copy of the given rows, or nil if there are none.
func (s *Set[T]) pick(rows []int) *Set[T] {
	if len(rows) == 0 {
		return nil
	}
	part := *s
	part.X, part.Y = make([]T, len(rows)*s.Features), make([]T, len(rows)*s.targets())
	s.gather(part.X, part.Y, rows)
	return &part
}

// WithLabelNoise returns a set in which the given fraction of the rows, chosen by seed, have a wrong label:
// any of the other classes, with equal probability. It shares X with s.
func (s *Set[T]) WithLabelNoise(fraction float64, seed uint64) (*Set[T], error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if s.Classes < 2 {
		return nil, fmt.Errorf("datasets: label noise needs at least two classes, and the set has %d", s.Classes)
	}
	if !(fraction >= 0 && fraction <= 1) {
		return nil, fmt.Errorf("datasets: label noise is a fraction from 0 to 1, not %v", fraction)
	}
	noisy := *s
	noisy.Y = slices.Clone(s.Y)
	rng := rand.New(rand.NewPCG(seed, noiseStream))
	for _, r := range rng.Perm(s.Rows())[:int(math.Round(fraction*float64(s.Rows())))] {
		noisy.Y[r] = T((int(s.Y[r]) + 1 + rng.IntN(s.Classes-1)) % s.Classes)
	}
	return &noisy, nil
}

// One seed may serve several purposes, so each has a stream of its own.
const (
	splitStream = 0x9e3779b97f4a7c15
	noiseStream = 0xbf58476d1ce4e5b9
)
