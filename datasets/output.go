package datasets

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/spreadsheet"
)

// A Prediction is a model's output for one row, in the terms of the target.
type Prediction struct {
	// Class is the most probable label, and Probabilities has one for each of the target's Categories, in their order.
	Class         string
	Probabilities []float64
	// Value is set in their place if the target is a number. It is in the target's units.
	Value float64
}

// Decode turns a model's outputs, given row after row, into predictions. For classification the outputs are logits,
// and it needs only the schema's Target. An output that is not finite is an error.
func (s *Schema) Decode(outputs []float64) ([]Prediction, error) { return s.decode(outputs, 0) }

// decode takes the outputs from row first on.
func (s *Schema) decode(outputs []float64, first int) ([]Prediction, error) {
	if s == nil || len(s.Target.Categories) == 0 && !(s.Target.Scale > 0) {
		return nil, s.check()
	}
	classes := s.Target.Categories
	width := max(len(classes), 1)
	if len(outputs)%width != 0 {
		return nil, fmt.Errorf("datasets: %d outputs are not a whole number of rows of %d classes", len(outputs), width)
	}
	predictions := make([]Prediction, len(outputs)/width)
	for i := range predictions {
		p, row := &predictions[i], outputs[i*width:][:width]
		if len(classes) == 0 {
			p.Value = row[0]*s.Target.Scale + s.Target.Mean
		}
		if !kernel.Finite(row) || math.IsInf(p.Value, 0) {
			return nil, fmt.Errorf("the prediction for row %d is not finite; are its values far outside those of training?", first+i+1)
		}
		if len(classes) > 0 {
			p.Class, p.Probabilities = classes[slices.Index(row, slices.Max(row))], softmax(row)
		}
	}
	return predictions, nil
}

func softmax(logits []float64) []float64 {
	probabilities, most, sum := make([]float64, len(logits)), slices.Max(logits), 0.0
	for k, z := range logits {
		probabilities[k] = math.Exp(z - most)
		sum += probabilities[k]
	}
	for k := range probabilities {
		probabilities[k] /= sum
	}
	return probabilities
}

// An OutputFormat is a way to write predictions.
type OutputFormat int

const (
	// CSV is safe to open in a spreadsheet: a label that could pass for a formula gets an apostrophe. Its columns
	// are the value, or the most probable label and then the probability of each class, in seven or eight digits.
	CSV OutputFormat = iota
	// JSONLines is for programs, and keeps text and numbers exact. A row is {"prediction": 1.5}, or
	// {"prediction": "yes", "probabilities": {"no": 0.25, "yes": 0.75}}.
	JSONLines
)

// WritePredictions writes what [Schema.Decode] makes of a model's outputs, as [CSV].
func (s *Schema) WritePredictions(w io.Writer, outputs []float64) error {
	return s.NewPredictionWriter(w, CSV).Write(outputs)
}

// A PredictionWriter writes the predictions for some rows at a time.
type PredictionWriter struct {
	schema  *Schema
	w       io.Writer
	format  OutputFormat
	rows    int
	started bool
}

// NewPredictionWriter returns a writer of what [Schema.Decode] makes of a model's outputs.
func (s *Schema) NewPredictionWriter(w io.Writer, format OutputFormat) *PredictionWriter {
	return &PredictionWriter{schema: s, w: w, format: format}
}

// Write writes the predictions for the outputs of the next rows, and leaves nothing in a buffer.
func (w *PredictionWriter) Write(outputs []float64) error {
	if err := w.schema.check(); err != nil && (w.schema == nil || len(w.schema.Target.Categories) == 0) {
		return err
	}
	predictions, err := w.schema.decode(outputs, w.rows)
	if err != nil {
		return err
	}
	w.rows += len(predictions)
	switch w.format {
	case CSV:
		return w.writeCSV(predictions)
	case JSONLines:
		return w.writeJSON(predictions)
	}
	return fmt.Errorf("datasets: there is no output format %d", w.format)
}

func (w *PredictionWriter) writeCSV(predictions []Prediction) error {
	target, out := &w.schema.Target, csv.NewWriter(w.w)
	record := make([]string, 1+len(target.Categories))
	if !w.started {
		if w.started, record[0] = true, "prediction"; w.schema.Header {
			record[0] = spreadsheet.Text(target.Name)
		}
		for k, class := range target.Categories {
			record[1+k] = "p(" + class + ")"
		}
		_ = out.Write(record) // Error reports it
	}
	for _, p := range predictions {
		if record[0] = spreadsheet.Text(p.Class); p.Probabilities == nil {
			record[0] = target.print(p.Value)
		}
		for k, probability := range p.Probabilities {
			record[1+k] = strconv.FormatFloat(probability, 'g', 7, 64)
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (w *PredictionWriter) writeJSON(predictions []Prediction) (err error) {
	type value struct {
		Prediction float64 `json:"prediction"`
	}
	type class struct {
		Prediction    string             `json:"prediction"`
		Probabilities map[string]float64 `json:"probabilities"`
	}
	buffer, probabilities := bufio.NewWriter(w.w), map[string]float64{}
	out := json.NewEncoder(buffer)
	out.SetEscapeHTML(false)
	for _, p := range predictions {
		for k, probability := range p.Probabilities {
			probabilities[w.schema.Target.Categories[k]] = probability
		}
		if p.Probabilities == nil {
			err = out.Encode(value{p.Value})
		} else {
			err = out.Encode(class{p.Class, probabilities})
		}
		if err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// print spells a value of the column with about eight digits of its spread.
func (c *Column) print(v float64) string {
	digits := 8 + int(math.Log10(max(math.Abs(v)/c.Scale, 1)))
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', min(digits, 16), 64), 64)
	if size := math.Abs(v); size < 1e-4 || size >= 1e21 {
		return strconv.FormatFloat(rounded, 'g', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
