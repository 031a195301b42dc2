package datasets

import (
	"cmp"
	"fmt"
	"io"

	"github.com/basinopt/basin/datasets/internal/table"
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
	return newEncoder[T](schema).encodeRows(s, s.matchers(schema), upTo(s.Rows), schema.Shape), s.Notices, nil
}

// Predict does what [Encode], a model and [Schema.WritePredictions] do, but for some rows at a time, so that it never
// holds all the inputs or outputs. model returns the outputs for a set, as train.Evaluator's Predict does.
// The whole file is checked, and notify has had each notice, before anything is written.
func Predict[T Float](w io.Writer, schema *Schema, f File, model func(Source) ([]float64, error), notify func(string)) error {
	out := schema.NewPredictionWriter(w, CSV)
	return EncodeInParts(schema, f, notify, func(part *Set[T]) error {
		outputs, err := model(part)
		if err != nil {
			return err
		}
		return out.Write(outputs)
	})
}

// EncodeInParts is [Encode] for a file whose inputs may not fit in memory at once. It checks the whole file, gives
// each notice to notify unless that is nil, and then calls use with some rows at a time, until that returns an error.
func EncodeInParts[T Float](schema *Schema, f File, notify func(string), use func(*Set[T]) error) error {
	s, err := schema.read(f)
	if err != nil {
		return err
	}
	for i := 0; notify != nil && i < len(s.Notices); i++ {
		notify(s.Notices[i])
	}
	const batch, values = 32, 1 << 18 // whole batches waste no work
	step := batch * max(1, values/batch/max(schema.inputs(), len(schema.Target.Categories)))
	encoder, matchers, rows := newEncoder[T](schema), s.matchers(schema), make([]int, 0, step)
	for first := 0; first < s.Rows && err == nil; first += step {
		for rows = rows[:0]; len(rows) < min(step, s.Rows-first); {
			rows = append(rows, first+len(rows))
		}
		err = use(encoder.encodeRows(s, matchers, rows, schema.Shape))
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
	missing := newMissingValues(s.Missing)
	if len(f.Missing) > 0 {
		missing = newMissingValues(f.missingWords())
	}
	o.Predicting, o.Sentinels = true, missing.sentinels
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, err
	}
	rows := newSheet(raw, missing, nil)
	if err := rows.bind(s, false); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return rows, nil
}
