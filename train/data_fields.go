package train

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
)

// fieldExamples feeds each of datasets.Fields to the node of its name.
type fieldExamples[T graph.Float] struct {
	fields datasets.Fields
	base   *feed[T]
	parts  []datasets.Field // for each placeholder; nil for a target that is absent
	widths []int            // of a row of each part, or of a step if it is a sequence
	steps  []int            // in each row; nil without sequences
	first  int              // the first part that is a sequence
	row    []float64        // scratch
}

func newFieldExamples[T graph.Float](fields datasets.Fields, f *feed[T], targets bool) (examples[T], error) {
	if err := fields.Check(); err != nil {
		return nil, err
	}
	e := &fieldExamples[T]{fields: fields, base: f, parts: make([]datasets.Field, len(f.placeholders)), widths: make([]int, len(f.placeholders))}
	unused := maps.Clone(fields)
	for i, p := range f.placeholders {
		name := p.node.Name()
		e.parts[i] = unused[name]
		delete(unused, name)
		switch {
		case e.parts[i] != nil:
			if err := e.measure(i); err != nil {
				return nil, fmt.Errorf("the field %q: %w", name, err)
			}
		case fields[name] != nil:
			return nil, fmt.Errorf("two of the model's inputs and targets are named %q", name)
		case targets || i < f.inputs:
			return nil, fmt.Errorf("the model takes %q, but the data has only the fields %q", name, slices.Sorted(maps.Keys(fields)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if f.mask.node != nil && name == f.mask.node.Name() {
			return nil, fmt.Errorf("the field %q is named as the model's Mask, which follows from the lengths; list a mask of your own in Inputs or Targets", name)
		}
		if slices.ContainsFunc(f.model.Loss.Graph().ByName(name), (*gorgonia.Node).IsVar) {
			return nil, fmt.Errorf("the graph has a node for the field %q, but the model lists it in neither Inputs nor Targets", name)
		}
	}
	return e, e.checkLengths()
}

// measure checks every row of a part against its node, and records its width and lengths.
func (e *fieldExamples[T]) measure(i int) error {
	part, p := e.parts[i], e.base.placeholders[i]
	shape := p.node.Shape()
	e.widths[i] = p.width()
	if part.IsSequence() {
		if len(shape) < 2 {
			return fmt.Errorf("it holds sequences, but its node has shape %v and not (batch, length, …)", shape)
		}
		if e.widths[i] /= shape[1]; e.steps == nil {
			e.steps, e.first = make([]int, part.Rows()), i
		}
	}
	for row := range part.Rows() {
		e.row = part.AppendRow(e.row[:0], row)
		steps := len(e.row) / e.widths[i]
		switch {
		case steps == 0 || len(e.row)%e.widths[i] != 0 || steps > 1 && !part.IsSequence():
			return fmt.Errorf("row %d has %d values, which do not fit a node of shape %v", row, len(e.row), shape)
		case p.ints != nil && slices.ContainsFunc(e.row, func(v float64) bool { return !whole(v) }):
			return fmt.Errorf("row %d has a value that is no integer below 2⁵³, and its node is of type int", row)
		case !part.IsSequence():
		case i == e.first:
			e.steps[row] = steps
		case steps != e.steps[row]:
			return fmt.Errorf("row %d has %d steps, but %d in %q", row, steps, e.steps[row], e.base.placeholders[e.first].node.Name())
		}
	}
	return nil
}

// checkLengths makes sure that there is a graph for every row.
func (e *fieldExamples[T]) checkLengths() error {
	model, length := e.base.model, e.length(e.base)
	if e.steps == nil && model.Mask != nil {
		return errors.New("the model has a Mask, but none of its fields is datasets.Sequences")
	}
	for row, steps := range e.steps {
		switch {
		case model.Resize != nil:
		case steps > length:
			return fmt.Errorf("row %d has %d steps, but the model takes %d; give it a Resize", row, steps, length)
		case steps < length && model.Mask == nil:
			return fmt.Errorf("row %d has %d steps, but the model takes %d; give it a Resize, or a Mask to allow padding", row, steps, length)
		}
	}
	return e.fits(e.base)
}

// fits checks that all of a graph's nodes are built for one length, and for the widths of the data.
func (e *fieldExamples[T]) fits(f *feed[T]) error {
	length := e.length(f)
	for i, part := range e.parts {
		want := e.widths[i]
		if part != nil && part.IsSequence() {
			want *= length
		}
		if p := f.placeholders[i]; part != nil && p.width() != want {
			return fmt.Errorf("%s has shape %v, but a row of length %d has %d values for it", p.node.Name(), p.node.Shape(), length, want)
		}
	}
	if f.mask.node != nil && f.mask.width() != length {
		return fmt.Errorf("the Mask has shape %v, but the sequences have length %d", f.mask.node.Shape(), length)
	}
	return nil
}

func (e *fieldExamples[T]) source() datasets.Source { return e.fields }
func (e *fieldExamples[T]) rows() int               { return e.fields.Rows() }
func (e *fieldExamples[T]) lengths() []int          { return e.steps }

func (e *fieldExamples[T]) length(f *feed[T]) int {
	if e.steps == nil {
		return 0
	}
	return f.placeholders[e.first].width() / e.widths[e.first]
}

func (e *fieldExamples[T]) show(f *feed[T], rows []int) error {
	if err := e.fits(f); err != nil {
		return fmt.Errorf("train: in a model from Resize, %w", err)
	}
	for i, part := range e.parts {
		if part == nil {
			continue
		}
		for at, row := range rows {
			e.row = part.AppendRow(e.row[:0], row)
			f.placeholders[i].setRow(at, e.row)
		}
		if err := f.placeholders[i].bind(); err != nil {
			return err
		}
	}
	if f.mask.node != nil {
		clear(f.mask.data)
		for at, row := range rows {
			kernel.Fill(f.mask.data[at*f.mask.width():][:e.steps[row]], 1)
		}
	}
	return f.mask.bind()
}

func (e *fieldExamples[T]) appendTarget(dst []float64, row int) []float64 {
	if first := e.base.inputs; first < len(e.parts) && e.parts[first] != nil {
		return e.parts[first].AppendRow(dst, row)
	}
	return dst
}

func (e *fieldExamples[T]) fingerprint() string {
	var sum uint32
	for _, part := range e.parts {
		for row := range part.Rows() {
			e.row = part.AppendRow(e.row[:0], row)
			sum = checksum(sum, append(e.row, float64(len(e.row))))
		}
	}
	text := fmt.Sprintf("%d rows of %d fields with checksum %08x", e.rows(), len(e.parts), sum)
	if e.base.model.Resize != nil {
		text += ", resized"
	}
	if e.base.mask.node != nil {
		text += ", padded"
	}
	return text
}
