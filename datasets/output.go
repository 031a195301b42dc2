package datasets

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/internal/spreadsheet"
)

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
