// Package sparse keeps the gradient of a table, a weight that is read only through
// lookups, in time that follows the rows looked up and not the table's length.
package sparse

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// A Term is the gradient of one lookup: a row for each index. The indices are floats,
// as they are throughout a compiled program.
type Term[T kernel.Float] struct{ Indices, Rows []T }

// A Sum adds up the terms of one table.
type Sum[T kernel.Float] struct {
	Rows   []int // distinct, in ascending order
	Values []T   // a row for each

	terms   []Term[T]
	width   int
	place   []int32 // by row of the table: one more than its place in Rows, or 0
	scratch []T     // all zero between calls
}

// NewSum returns the sum, for a table of so many entries, of whatever the terms will hold.
func NewSum[T kernel.Float](entries, width int, terms []Term[T]) *Sum[T] {
	most := 0
	for _, t := range terms {
		most = min(most+len(t.Indices), entries)
	}
	s := &Sum[T]{Rows: make([]int, 0, most), Values: make([]T, 0, most*width), terms: terms, width: width, place: make([]int32, entries)}
	if len(terms) > 1 {
		s.scratch = make([]T, most*width)
	}
	return s
}

// Collect computes the sum. It has the bits that adding a dense table for each term would give.
func (s *Sum[T]) Collect() error {
	if err := s.findRows(); err != nil {
		return err
	}
	s.Values = s.Values[:len(s.Rows)*s.width]
	clear(s.Values)
	s.scatter(s.Values, s.terms[0])
	for _, t := range s.terms[1:] {
		s.scatter(s.scratch, t)
		for _, index := range t.Indices {
			k := int(s.place[int(index)] - 1)
			add(row(s.Values, k, s.width), row(s.scratch, k, s.width))
			clear(row(s.scratch, k, s.width))
		}
	}
	return nil
}

func (s *Sum[T]) findRows() error {
	for _, r := range s.Rows {
		s.place[r] = 0
	}
	s.Rows = s.Rows[:0]
	for _, t := range s.terms {
		for _, index := range t.Indices {
			if inside := index >= 0 && index < T(len(s.place)); !inside { // NaN is not inside
				return fmt.Errorf("index %.0f is outside a table of %d entries", index, len(s.place))
			}
			if r := int(index); s.place[r] == 0 {
				s.Rows, s.place[r] = append(s.Rows, r), 1
			}
		}
	}
	slices.Sort(s.Rows)
	for k, r := range s.Rows {
		s.place[r] = int32(k + 1)
	}
	return nil
}

func (s *Sum[T]) scatter(dst []T, t Term[T]) {
	for i, index := range t.Indices {
		add(row(dst, int(s.place[int(index)]-1), s.width), row(t.Rows, i, s.width))
	}
}

// CopyTo writes the sum's rows into a dense table, and leaves the others alone.
func (s *Sum[T]) CopyTo(table []T) {
	for k, r := range s.Rows {
		copy(row(table, r, s.width), row(s.Values, k, s.width))
	}
}

func row[T kernel.Float](matrix []T, i, width int) []T { return matrix[i*width:][:width] }

func add[T kernel.Float](dst, x []T) { kernel.AddScaled(dst, dst, 1, x) }

// Union adds more to rows, in rows' memory if there is room. All three are distinct and in ascending order.
func Union(rows, more []int) []int {
	i, j := len(rows), len(more)
	rows = append(rows, more...)
	for i > 0 && j > 0 {
		if rows[i-1] > more[j-1] {
			rows[i+j-1] = rows[i-1]
			i--
		} else {
			rows[i+j-1] = more[j-1]
			j--
		}
	}
	copy(rows, more[:j])
	return slices.Compact(rows)
}
