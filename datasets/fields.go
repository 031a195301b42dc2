package datasets

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Fields is a set of examples that have several parts, or integers, or a varying length.
// Each part goes to the model's node of the same name, and is converted to that node's type.
//
//	datasets.Fields{
//		"tokens": datasets.Sequences[int]{{4, 9, 2}, {7, 1}},
//		"label":  datasets.Values[int]{1, 0},
//	}
type Fields map[string]Field

// A Field is one part of every example: [Values], [Vectors] or [Sequences].
type Field interface {
	// Rows returns the number of examples.
	Rows() int
	// AppendRow appends the numbers of one example to dst.
	AppendRow(dst []float64, row int) []float64
	// IsSequence reports whether the length may vary from row to row.
	IsSequence() bool

	pick(rows []int) Field
}

// Number is the type of a field's elements.
type Number interface{ int | float32 | float64 }

// Values has one number for each example.
type Values[E Number] []E

// Vectors has equally many numbers for each example.
type Vectors[E Number] [][]E

// Sequences has any number of steps for each example. Its node has shape (batch, length), or (batch, length, …)
// if a step is several numbers, which then stand together. All sequences of one example are equally long.
type Sequences[E Number] [][]E

// Rows implements [Field].
func (v Values[E]) Rows() int { return len(v) }

// Rows implements [Field].
func (v Vectors[E]) Rows() int { return len(v) }

// Rows implements [Field].
func (s Sequences[E]) Rows() int { return len(s) }

// AppendRow implements [Field].
func (v Values[E]) AppendRow(dst []float64, row int) []float64 { return append(dst, float64(v[row])) }

// AppendRow implements [Field].
func (v Vectors[E]) AppendRow(dst []float64, row int) []float64 {
	for _, x := range v[row] {
		dst = append(dst, float64(x))
	}
	return dst
}

// AppendRow implements [Field].
func (s Sequences[E]) AppendRow(dst []float64, row int) []float64 {
	return Vectors[E](s).AppendRow(dst, row)
}

// IsSequence implements [Field].
func (Values[E]) IsSequence() bool { return false }

// IsSequence implements [Field].
func (Vectors[E]) IsSequence() bool { return false }

// IsSequence implements [Field].
func (Sequences[E]) IsSequence() bool { return true }

func (v Values[E]) pick(rows []int) Field    { return picked(v, rows) }
func (v Vectors[E]) pick(rows []int) Field   { return picked(v, rows) }
func (s Sequences[E]) pick(rows []int) Field { return picked(s, rows) }

func picked[S ~[]E, E any](all S, rows []int) S {
	part := make(S, len(rows))
	for i, row := range rows {
		part[i] = all[row]
	}
	return part
}

func (Fields) source() {}

// Rows returns the number of examples that every field has.
func (f Fields) Rows() int {
	rows := -1
	for _, field := range f {
		if field == nil {
			return 0
		}
		if rows < 0 || field.Rows() < rows {
			rows = field.Rows()
		}
	}
	return max(rows, 0)
}

// Check reports whether the fields have rows, and equally many.
func (f Fields) Check() error {
	if len(f) == 0 {
		return errors.New("datasets: there are no fields")
	}
	names := slices.Sorted(maps.Keys(f))
	for _, name := range names {
		if f[name] == nil || f[name].Rows() == 0 {
			return fmt.Errorf("datasets: the field %q has no rows", name)
		}
		if rows, first := f[name].Rows(), f[names[0]].Rows(); rows != first {
			return fmt.Errorf("datasets: the field %q has %d rows, but %q has %d", name, rows, names[0], first)
		}
	}
	return nil
}

// Split deals the examples at random into a training, a validation and a test set, which share their vectors and
// sequences with f. The last two get the given fractions; a fraction of 0 gives nil.
func (f Fields) Split(validationFraction, testFraction float64, seed uint64) (train, validation, test Fields, err error) {
	if err := f.Check(); err != nil {
		return nil, nil, nil, err
	}
	parts, err := splitRows[int](f.Rows(), nil, nil, validationFraction, testFraction, seed)
	return f.pick(parts[0]), f.pick(parts[1]), f.pick(parts[2]), err
}

func (f Fields) pick(rows []int) Fields {
	if len(rows) == 0 {
		return nil
	}
	part := Fields{}
	for name, field := range f {
		part[name] = field.pick(rows)
	}
	return part
}
