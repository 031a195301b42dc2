package datasets

import (
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/datasets/internal/table"
)

// Parts are the sets made from a [Table], ready for a model, and the schema that made them.
type Parts[T Float] struct {
	Train, Validation, Test *Set[T]
	Schema                  *Schema
}

// Split deals a table's rows into training, validation and test sets, 60/20/20, keeping the proportions of the
// classes. If the table has test rows of its own, it splits the others 85/15. Copies of a row stay together, unless
// the columns allow so few different rows that they repeat by chance. Scaling and categories are fitted on
// the training rows alone. Regression targets are scaled too: multiply an error by Schema.Target.Scale for its
// size in the file's units.
func Split[T Float](t *Table, seed uint64) (*Parts[T], error) {
	validation, test := 0.2, 0.2
	if t.test != nil {
		validation, test = 0.15, 0
	}
	var labels []float64
	if t.schema.Target.Categories != nil {
		labels = t.data.targets
	}
	dealt, err := splitRows(len(t.data.rows), labels, t.copies, validation, test, seed)
	if err != nil && t.copies != nil {
		return nil, fmt.Errorf("%s: too few rows differ to fill the training, validation and test sets; add rows, or give File.SplitCopies", t.path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %s cannot fill the training, validation and test sets; add rows", t.path, plural(len(t.data.rows), "row"))
	}
	schema := t.data.fit(t.schema, dealt[0])
	if err := table.CheckSize(t.data.Rows, schema.inputs()); err != nil {
		return nil, fmt.Errorf("%s: with a column for each category, %w", t.path, err)
	}
	p := &Parts[T]{Schema: schema, Train: examples[T](t.data, schema, dealt[0]), Validation: examples[T](t.data, schema, dealt[1])}
	if t.test == nil {
		p.Test = examples[T](t.data, schema, dealt[2])
	} else {
		p.Test = examples[T](t.test, schema, upTo(len(t.test.rows)))
	}
	return p, nil
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// An extent is the range of some numbers.
type extent struct {
	low, high  float64
	fractional bool
}

func (e *extent) include(v float64, first bool) {
	if first || v < e.low {
		e.low = v
	}
	if first || v > e.high {
		e.high = v
	}
	e.fractional = e.fractional || v != math.Trunc(v)
}

// isConstant reports whether the numbers differ by no more than rounding: that of a few operations in float64, or of
// one in float32. Tiny values, and whole numbers or coarse fractions on a large offset, differ by more.
func (e extent) isConstant() bool {
	width, size := e.high-e.low, max(-e.low, e.high)
	if !e.fractional && size < exactWhole {
		return width == 0
	}
	single := float64(float32(e.low)) == e.low && float64(float32(e.high)) == e.high
	return width <= max(1e-15*size, min(1e-12*size, 1e-8)) || single && width <= min(2.4e-7*size, 1e-3)
}

// moments is Welford's running mean and sum of squared deviations.
type moments struct {
	n, mean, squares float64
	extent
}

func (m *moments) add(v float64) {
	m.include(v, m.n == 0)
	m.n++
	d := v - m.mean
	m.mean += d / m.n
	m.squares += d * (v - m.mean)
}

func (m *moments) merge(other moments) {
	if other.n > 0 {
		m.include(other.low, m.n == 0)
		m.include(other.high, false)
		n, d := m.n+other.n, other.mean-m.mean
		*m = moments{n, m.mean + d*other.n/n, m.squares + other.squares + d*d*m.n*other.n/n, m.extent}
	}
}

// standardise sets the column's mean and scale. One that never varies keeps the size of its value as its scale,
// so that another value met later is not a huge input.
func (m moments) standardise(c *Column) {
	c.Mean, c.Scale = m.mean, max(math.Abs(m.mean), 1)
	if m.squares > 0 && !m.isConstant() {
		c.Scale = math.Sqrt(m.squares / m.n)
	}
}

// fit returns the schema completed from the given examples, which are indices into s.rows.
func (s *sheet) fit(schema Schema, chosen []int) *Schema {
	schema.Features, schema.Shape = slices.Clone(schema.Features), slices.Clone(schema.Shape)
	schema.Target.Categories, schema.Missing = slices.Clone(schema.Target.Categories), slices.Clone(schema.Missing)
	schema.Unused = slices.Clone(schema.Unused)
	matchers := s.matchers(&schema)
	numbers, counts := make([]moments, len(s.features)), make([][]int, len(s.features))
	for k, c := range schema.Features {
		counts[k] = make([]int, len(c.Categories))
	}
	var target, pixels moments
	buffer := s.Buffer()
	for _, e := range chosen {
		target.add(s.targets[e])
		row := s.Row(buffer, s.rows[e])
		for k, j := range s.features {
			if matchers[k] != nil {
				if category := matchers[k].match(row[j]); category >= 0 {
					counts[k][category]++
				}
			} else if v := s.number(j, row[j]); !math.IsNaN(v) {
				numbers[k].add(v)
			}
		}
	}
	for _, m := range numbers {
		pixels.merge(m)
	}
	for k := range schema.Features {
		switch c := &schema.Features[k]; {
		case c.Categories != nil:
			c.keepSeen(counts[k])
		case schema.Shape != nil: // a convolution needs all pixels on one scale
			pixels.standardise(c)
		default:
			numbers[k].standardise(c)
		}
	}
	if schema.Target.Categories == nil {
		target.standardise(&schema.Target)
	}
	return &schema
}

// keepSeen reduces the categories to those that were counted. With none, the empty one holds the place.
func (c *Column) keepSeen(counts []int) {
	all, total := c.Categories, 0
	for _, n := range counts {
		total += n
	}
	if total == 0 {
		c.Categories, c.Shares = []string{""}, []float64{1}
		return
	}
	c.Categories = nil
	for k, n := range counts {
		if n > 0 {
			c.Categories, c.Shares = append(c.Categories, all[k]), append(c.Shares, float64(n)/float64(total))
		}
	}
}

// examples returns the inputs and targets of the given indices into s.rows.
func examples[T Float](s *sheet, schema *Schema, chosen []int) *Set[T] {
	rows, y := make([]int, len(chosen)), make([]T, len(chosen))
	for i, e := range chosen {
		rows[i], y[i] = s.rows[e], T(s.targets[e])
		if target := schema.Target; target.Categories == nil {
			y[i] = T((s.targets[e] - target.Mean) / target.Scale)
		}
	}
	set := newEncoder[T](schema).encodeRows(s, s.matchers(schema), rows, schema.Shape)
	set.Y, set.Classes = y, len(schema.Target.Categories)
	return set
}
