package predict

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models"
)

// A Table predicts the target of a table from its other columns, which it reads as training did.
type Table struct {
	schema  *datasets.Schema
	network network
}

// A Prediction is what a [Table] says of one row.
type Prediction struct {
	datasets.Prediction
	// Notices name the row's categories that training never saw, which count as missing.
	Notices []string
}

// network hides a model's precision.
type network interface {
	rows(rows []datasets.Row) (outputs []float64, notices [][]string, err error)
	file(file datasets.File, notify func(string), write func(outputs []float64) error) error
}

// Open reads a folder that "basin train --out" saved, in this release or an earlier one.
func Open(dir string, opts ...graph.Option) (*Table, error) {
	saved, err := readDescription(dir)
	if err != nil {
		return nil, err
	}
	if saved.Precision == "float64" {
		return open[float64](dir, saved, opts)
	}
	return open[float32](dir, saved, opts)
}

func open[T graph.Float](dir string, saved *description, opts []graph.Option) (*Table, error) {
	const batch = 32 // the most rows that are computed at once
	model, err := models.NewNetwork[T](*saved.Network, batch, 0)
	if err != nil {
		return nil, err
	}
	if err := models.LoadWeights(filepath.Join(dir, weightsFile), model.Weights); err != nil {
		return nil, err
	}
	return NewTable[T](model, saved.Schema, opts...)
}

// NewTable joins a model of your own to the schema that [datasets.Split] fitted for it. The model's Output has
// a logit for each class, or the one standardised value. The caller must not change the schema afterwards.
func NewTable[T graph.Float](model *models.Model, schema *datasets.Schema, opts ...graph.Option) (*Table, error) {
	encoder, err := datasets.NewEncoder[T](schema)
	if err != nil {
		return nil, err
	}
	p, err := New[T](model, opts...)
	if err != nil {
		return nil, err
	}
	if in, outputs := p.own.inputs[0], max(1, len(schema.Target.Categories)); in.size != encoder.Inputs() || p.Outputs() != outputs {
		return nil, fmt.Errorf("predict: the model has %d inputs and %d outputs, but the schema has %d and %d", in.size, p.Outputs(), encoder.Inputs(), outputs)
	}
	return &Table{schema, &typedNetwork[T]{schema: schema, encoder: encoder, predictor: p}}, nil
}

// Columns returns the names of the columns that a row needs.
func (t *Table) Columns() (names []string) {
	for _, c := range t.schema.Features {
		names = append(names, c.Name)
	}
	return names
}

// Target returns the name of the column that is predicted.
func (t *Table) Target() string { return t.schema.Target.Name }

// Classes returns the labels, in the order of a prediction's Probabilities. It is nil if the target is a number.
func (t *Table) Classes() []string { return slices.Clone(t.schema.Target.Categories) }

// Predict returns the prediction for one row. An unknown column, an absent one and a bad cell are errors that name it.
// The target, and columns that training left out, may be in the row and are ignored.
func (t *Table) Predict(row datasets.Row) (Prediction, error) {
	predictions, err := t.PredictRows([]datasets.Row{row})
	if err != nil {
		return Prediction{}, err
	}
	return predictions[0], nil
}

// PredictRows is [Table.Predict] for any number of rows, and faster than a call for each.
// If there are several, an error names the row, counting from 1.
func (t *Table) PredictRows(rows []datasets.Row) ([]Prediction, error) {
	outputs, notices, err := t.network.rows(rows)
	if err != nil {
		return nil, err
	}
	decoded, err := t.schema.Decode(outputs)
	if err != nil {
		return nil, err
	}
	predictions := make([]Prediction, len(rows))
	for i := range predictions {
		predictions[i] = Prediction{decoded[i], notices[i]}
	}
	return predictions, nil
}

// PredictFile writes a prediction for each row of a file, as "basin predict" does. Columns that the model does not
// need are ignored. The whole file is checked, and notify has had each notice of its reading, before anything is written.
func (t *Table) PredictFile(w io.Writer, format datasets.OutputFormat, file datasets.File, notify func(string)) error {
	return t.network.file(file, notify, t.schema.NewPredictionWriter(w, format).Write)
}

type typedNetwork[T graph.Float] struct {
	schema    *datasets.Schema
	encoder   *datasets.Encoder[T]
	predictor *Predictor[T]
}

// partValues bounds the inputs that are held at once, since a short row may have thousands of categories.
const partValues = 1 << 18

func (n *typedNetwork[T]) rows(rows []datasets.Row) (_ []float64, notices [][]string, err error) {
	width := n.encoder.Inputs()
	part := min(len(rows), max(1, partValues/width))
	x, outputs, notices := make([]T, part*width), make([]T, 0, len(rows)*n.predictor.Outputs()), make([][]string, len(rows))
	for i, row := range rows {
		at := i % part
		if notices[i], err = n.encoder.Encode(x[at*width:][:width], row); err != nil && len(rows) > 1 {
			err = fmt.Errorf("row %d: %w", i+1, err)
		} else if err == nil && (at+1 == part || i+1 == len(rows)) {
			outputs, err = n.predictor.Predict(outputs, x[:(at+1)*width])
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return dense.Convert[float64](outputs), notices, nil
}

func (n *typedNetwork[T]) file(file datasets.File, notify func(string), write func([]float64) error) error {
	var outputs []T
	return datasets.EncodeInParts(n.schema, file, notify, func(part *datasets.Set[T]) (err error) {
		if outputs, err = n.predictor.Predict(outputs[:0], part.X); err != nil {
			return err
		}
		return write(dense.Convert[float64](outputs))
	})
}
