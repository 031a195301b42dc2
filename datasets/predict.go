package datasets

import (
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
// and no targets. Columns are matched by name, and others are ignored. Of f it uses Path, Header, Decimal and Encoding.
// The notices tell what was skipped or filled in; show them to the user.
func Encode[T Float](schema *Schema, f File) (set *Set[T], notices []string, err error) {
	o, err := f.options()
	if err != nil {
		return nil, nil, err
	}
	if err := schema.check(); err != nil {
		return nil, nil, err
	}
	o.Predicting, o.Names, o.Unnamed, o.Columns = true, schema.names(), !schema.Header, schema.Columns
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, nil, err
	}
	s := newSheet(raw)
	if err = s.bind(schema, false); err == nil {
		err = table.CheckSize(s.Rows, schema.inputs())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return encode[T](s, schema, upTo(s.Rows)), s.notices, nil
}

// WritePredictions writes a model's outputs, given row after row, as CSV that is safe to open in a spreadsheet.
// For regression the one column is the target in its original units. For classification the outputs are
// logits, and the columns are the most probable label and then the probability of each class.
func (s *Schema) WritePredictions(w io.Writer, outputs []float64) error {
	if err := s.check(); err != nil {
		return err
	}
	classes := s.Target.Categories
	width := max(len(classes), 1)
	if len(outputs)%width != 0 {
		return fmt.Errorf("datasets: %d outputs are not a whole number of rows of %d classes", len(outputs), width)
	}
	if i := slices.IndexFunc(outputs, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }); i >= 0 {
		return fmt.Errorf("the prediction for row %d is not finite; are its values far outside those of training?", i/width+1)
	}
	record := []string{"prediction"}
	if s.Header {
		record[0] = spreadsheet.Text(s.Target.Name)
	}
	labels := make([]string, len(classes))
	for k, class := range classes {
		labels[k], record = spreadsheet.Text(class), append(record, "p("+class+")")
	}
	out := csv.NewWriter(w)
	_ = out.Write(record) // Error reports it
	for row := range slices.Chunk(outputs, width) {
		if classes == nil {
			record[0] = s.Target.unscale(row[0])
		} else {
			record[0] = labels[slices.Index(row, slices.Max(row))]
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
