package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// A Row has a value for each feature, under its column's name in any letter case or spacing. The columns of a file
// without a header are named "1", "2" and so on. Either map may be nil.
type Row struct {
	// Cells are read as training read their columns, so "1.234" may be 1234. An empty one is missing.
	Cells map[string]string
	// Numbers are values that need no reading. NaN is missing.
	Numbers map[string]float64
}

// An Encoder turns rows into a model's inputs, as its training rows were. Many goroutines may use one at once.
type Encoder[T Float] struct {
	features []feature
	inputs   int
	missing  missingValues
	commas   bool             // some column of training had them in its numbers
	known    map[string]bool  // the names of all of training's columns
	alike    map[string][]int // features by folded name, and an empty list for the other columns
}

// A feature is a column, and its place among the inputs.
type feature struct {
	Column
	first      int
	vocabulary *vocabulary // nil for numbers
}

// NewEncoder returns the encoder of a schema that [Split] made. The caller must not change the schema's slices afterwards.
func NewEncoder[T Float](schema *Schema) (*Encoder[T], error) {
	if err := schema.check(); err != nil {
		return nil, err
	}
	e := newEncoder[T](schema)
	e.known, e.alike = map[string]bool{}, map[string][]int{}
	for _, name := range append(slices.Clip(schema.Unused), schema.Target.Name) {
		e.known[name], e.alike[spelling.FoldName(name)] = true, nil
	}
	for k, c := range schema.Features {
		folded := spelling.FoldName(c.Name)
		e.known[c.Name], e.alike[folded] = true, append(e.alike[folded], k)
	}
	return e, nil
}

// newEncoder returns one that knows no names, for a sheet whose columns are bound.
func newEncoder[T Float](schema *Schema) *Encoder[T] {
	e := &Encoder[T]{features: make([]feature, len(schema.Features)), missing: newMissingValues(schema.Missing), commas: schema.hasCommas()}
	for k, c := range schema.Features {
		if e.features[k] = (feature{Column: c, first: e.inputs}); c.Categories != nil {
			e.features[k].vocabulary = newVocabulary(c.Categories)
		}
		e.inputs += max(len(c.Categories), 1)
	}
	return e
}

// Inputs returns the number of inputs that a row becomes.
func (e *Encoder[T]) Inputs() int { return e.inputs }

// Encode writes a row's inputs to x, which has room for exactly those. The target, and columns that training left
// out, are ignored. Any other name, an absent feature and a bad cell are errors. The notices name categories that
// training never saw, which count as missing. Names and categories spelled as in training, and numbers without
// currency signs or groups of digits, allocate nothing.
func (e *Encoder[T]) Encode(x []T, row Row) (notices []string, err error) {
	if len(x) != e.inputs {
		return nil, fmt.Errorf("datasets: x has room for %d inputs, and a row has %d", len(x), e.inputs)
	}
	if !e.hasExactNames(row) {
		if row, err = e.respell(row); err != nil {
			return nil, err
		}
	}
	clear(x)
	for k := range e.features {
		f := &e.features[k]
		v, category, err := e.read(f, row)
		if err != nil {
			return nil, fmt.Errorf("column %.60q: %w", f.Name, err)
		}
		if category == unknownCell {
			text := cmp.Or(row.Cells[f.Name], fmt.Sprint(v))
			notices = append(notices, fmt.Sprintf("column %.60q: %.60q was not seen in training, and counts as missing", f.Name, text))
		}
		put(x, f, v, category)
	}
	return notices, nil
}

// read returns a feature's number, which is NaN if it has none, and its category.
func (e *Encoder[T]) read(f *feature, row Row) (v float64, category int, err error) {
	text, isText := row.Cells[f.Name]
	v, isNumber := row.Numbers[f.Name]
	format := table.Format(f.Format)
	switch {
	case isText && isNumber:
		return 0, 0, errors.New("it is given twice")
	case !isText && !isNumber:
		return 0, 0, errors.New("the row lacks it; give an empty cell for a missing value")
	case isText && f.vocabulary != nil:
		if k, ok := f.vocabulary.exact[text]; ok {
			return 0, k, nil
		}
		v = table.Number(text)
		return v, f.vocabulary.word(text, v, e.missing), table.CheckText(text)
	case f.vocabulary != nil:
		return v, f.vocabulary.number(e.missing.filter(v)), nil
	case isText && e.missing.has(text, false):
		v = math.NaN()
	case isText:
		if v, err = format.Read(text, e.commas, e.missing.isSentinel); math.IsNaN(v) && !e.missing.has(spelling.Clean(text), true) {
			err = fmt.Errorf("%.40q is not a number", text)
		}
	case !math.IsNaN(e.missing.filter(v)):
		err = format.CheckBare(v)
	}
	if v = e.missing.filter(v); math.Abs(v) > largest {
		err = fmt.Errorf("%g is too large to compute with", v)
	}
	return v, 0, err
}

// put writes the inputs of a feature's number or category to a row of zeros.
func put[T Float](x []T, f *feature, v float64, category int) {
	switch x = x[f.first:]; {
	case f.vocabulary == nil && !math.IsNaN(v):
		x[0] = T((v - f.Mean) / f.Scale)
	case f.vocabulary == nil:
	case category >= 0:
		x[category] = 1
	default:
		for k, share := range f.Shares {
			x[k] = T(share)
		}
	}
}

// encodeRows returns the inputs of the given rows of a sheet, whose cells were read and checked column by column.
func (e *Encoder[T]) encodeRows(s *sheet, matchers []*matcher, rows []int, shape []int) *Set[T] {
	set, buffer := &Set[T]{X: make([]T, len(rows)*e.inputs), Features: e.inputs, Shape: shape}, s.Buffer()
	for i, r := range rows {
		row, x := s.Row(buffer, r), set.X[i*e.inputs:]
		for k, j := range s.features {
			cell := table.Cell(0)
			if j >= 0 {
				cell = row[j]
			}
			if matchers[k] == nil {
				put(x, &e.features[k], s.number(j, cell), 0)
			} else {
				put(x, &e.features[k], 0, matchers[k].match(cell))
			}
		}
	}
	return set
}

func (e *Encoder[T]) hasExactNames(row Row) bool {
	for name := range row.Cells {
		if !e.known[name] {
			return false
		}
	}
	for name := range row.Numbers {
		if !e.known[name] {
			return false
		}
	}
	return true
}

// respell returns the row with its features under their names in training.
func (e *Encoder[T]) respell(row Row) (Row, error) {
	cells, cellsErr := respell(e, row.Cells)
	numbers, numbersErr := respell(e, row.Numbers)
	return Row{cells, numbers}, cmp.Or(cellsErr, numbersErr)
}

func respell[T Float, V string | float64](e *Encoder[T], values map[string]V) (map[string]V, error) {
	respelled := map[string]V{}
	for _, given := range slices.Sorted(maps.Keys(values)) {
		name := spelling.Clean(given)
		switch like, ok := e.alike[spelling.FoldName(given)]; {
		case e.known[name]:
		case !ok:
			return nil, fmt.Errorf("there is no column %.60q; the model needs %s", given, list(e.features, func(f feature) string { return fmt.Sprintf("%.60q", f.Name) }))
		case len(like) > 1:
			return nil, fmt.Errorf("column %.60q could be %q or %q; spell the names as in training", given, e.features[like[0]].Name, e.features[like[1]].Name)
		case len(like) == 1:
			name = e.features[like[0]].Name
		}
		if _, twice := respelled[name]; twice {
			return nil, fmt.Errorf("column %.60q: it is given twice", name)
		}
		respelled[name] = values[given]
	}
	return respelled, nil
}
