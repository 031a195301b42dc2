package datasets

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spreadsheet"
)

// Encode reads new rows as the schema's training rows were read, and returns a set with a row for each, in order,
// and no targets. Columns are matched by name, and others are ignored. Of f it uses Path, Header, Decimal, Encoding,
// Separator, Missing and AllRows. The notices tell what was skipped or filled in; show them to the user.
func Encode[T Float](schema *Schema, f File) (set *Set[T], notices []string, err error) {
	s, err := schema.read(f)
	if err != nil {
		return nil, nil, err
	} else if err := table.CheckSize(s.Rows, schema.inputs()); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return encode[T](s, schema, s.matchers(schema), upTo(s.Rows)), s.Notices, nil
}

// Predict does what [Encode], a model and [Schema.WritePredictions] do, but for some rows at a time, so that it never
// holds all the inputs or outputs. model returns the outputs for a set, as train.Evaluator's Predict does.
// The whole file is checked, and notify has had each notice, before anything is written.
func Predict[T Float](w io.Writer, schema *Schema, f File, model func(Source) ([]float64, error), notify func(string)) error {
	s, err := schema.read(f)
	if err != nil {
		return err
	}
	for i := 0; notify != nil && i < len(s.Notices); i++ {
		notify(s.Notices[i])
	}
	const batch, values = 32, 1 << 18 // whole batches waste no work
	step := batch * max(1, values/batch/max(schema.inputs(), len(schema.Target.Categories)))
	matchers, rows := s.matchers(schema), make([]int, 0, step)
	for first := 0; first < s.Rows && err == nil; first += step {
		for rows = rows[:0]; len(rows) < min(step, s.Rows-first); {
			rows = append(rows, first+len(rows))
		}
		var outputs []float64
		if outputs, err = model(encode[T](s, schema, matchers, rows)); err == nil {
			err = schema.write(w, outputs, first)
		}
	}
	return err
}

// read reads a file of new rows, and finds the features in it.
func (s *Schema) read(f File) (*sheet, error) {
	o, err := f.options()
	if err = cmp.Or(err, s.check()); err != nil {
		return nil, err
	}
	s.expect(&o)
	o.Predicting = true
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, err
	}
	missing := s.Missing
	if len(f.Missing) > 0 {
		missing = f.missingWords()
	}
	rows := newSheet(raw, missing)
	if err := rows.bind(s, false); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return rows, nil
}

// WritePredictions writes a model's outputs, given row after row, as CSV that is safe to open in a spreadsheet.
// For regression the one column is the target in its original units. For classification the outputs are
// logits, and the columns are the most probable label and then the probability of each class; that needs only Header and Target.
func (s *Schema) WritePredictions(w io.Writer, outputs []float64) error {
	if err := s.check(); err != nil && (s == nil || len(s.Target.Categories) == 0) {
		return err
	}
	return s.write(w, outputs, 0)
}

// write writes the predictions from row first on, and the header before row 0.
func (s *Schema) write(w io.Writer, outputs []float64, first int) error {
	classes := s.Target.Categories
	width := max(len(classes), 1)
	if len(outputs)%width != 0 {
		return fmt.Errorf("datasets: %d outputs are not a whole number of rows of %d classes", len(outputs), width)
	}
	if i := slices.IndexFunc(outputs, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }); i >= 0 {
		return fmt.Errorf("the prediction for row %d is not finite; are its values far outside those of training?", first+i/width+1)
	}
	record := []string{"prediction"}
	if s.Header {
		record[0] = spreadsheet.Text(s.Target.Name)
	}
	for _, class := range classes {
		record = append(record, "p("+class+")")
	}
	out := csv.NewWriter(w)
	if first == 0 {
		_ = out.Write(record) // Error reports it
	}
	for row := range slices.Chunk(outputs, width) {
		if classes == nil {
			record[0] = s.Target.unscale(row[0])
		} else {
			record[0] = spreadsheet.Text(classes[slices.Index(row, slices.Max(row))])
			softmax(record[1:], row)
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// unscale prints an output in the column's units, with about eight digits of its spread.
func (c *Column) unscale(output float64) string {
	v := output*c.Scale + c.Mean
	digits := 8 + int(math.Log10(max(math.Abs(v)/c.Scale, 1)))
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', min(digits, 16), 64), 64)
	if size := math.Abs(v); size < 1e-4 || size >= 1e21 {
		return strconv.FormatFloat(rounded, 'g', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func softmax(dst []string, logits []float64) {
	most, sum := slices.Max(logits), 0.0
	for _, z := range logits {
		sum += math.Exp(z - most)
	}
	for k, z := range logits {
		dst[k] = strconv.FormatFloat(math.Exp(z-most)/sum, 'g', 7, 64)
	}
}
