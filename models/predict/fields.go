package predict

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
)

// PredictFields returns the output of each row. Each of the model's inputs takes the field of its name, and other
// fields are ignored. Sequences may be shorter than the model's if it has a Mask, and of any length if it has a Resize.
// An Output of shape (batch, length, …) is cut to the length of each row's sequences.
func (p *Predictor[T]) PredictFields(fields datasets.Fields) ([][]T, error) {
	outputs, err := p.predictFields(fields)
	if err != nil {
		return nil, fmt.Errorf("predict: %w", err)
	}
	return outputs, nil
}

func (p *Predictor[T]) predictFields(fields datasets.Fields) ([][]T, error) {
	r, err := readRows(fields, p.own.inputs)
	if err != nil {
		return nil, err
	}
	if p.own.masked && r.length == 0 {
		return nil, errors.New("the model has a Mask, but none of its fields is datasets.Sequences")
	}
	byLength := map[int][]int{} // the rows that go to the graph of each length
	for row, steps := range r.steps {
		if p.own.masked && steps < r.length {
			steps = r.length
		}
		if steps != r.length && p.resized.build == nil {
			return nil, fmt.Errorf("row %d has %d steps, but the model takes %d; give it a Resize", row, steps, r.length)
		}
		byLength[steps] = append(byLength[steps], row)
	}
	outputs := make([][]T, len(r.steps))
	for _, length := range slices.Sorted(maps.Keys(byLength)) {
		c := p.own
		if length != r.length {
			if c, err = p.resized.get(p.own, length); err != nil {
				return nil, err
			}
		}
		if err := c.predict(outputs, r, byLength[length], length); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// rows are fields that have been checked against a model's inputs.
type rows struct {
	fields []datasets.Field // for each input
	widths []int            // of a row of each field, or of a step if it holds sequences
	steps  []int            // in each row; 0 without sequences
	length int              // that the model's own graph was built for; 0 without sequences
}

func readRows(fields datasets.Fields, inputs []input) (*rows, error) {
	r := &rows{}
	for i, in := range inputs {
		field := fields[in.name]
		switch {
		case field == nil:
			return nil, fmt.Errorf("the model takes %q, but the data has only the fields %q", in.name, slices.Sorted(maps.Keys(fields)))
		case slices.ContainsFunc(inputs[:i], func(other input) bool { return other.name == in.name }):
			return nil, fmt.Errorf("two of the model's inputs are named %q", in.name)
		case i == 0:
			r.steps = make([]int, field.Rows())
		case field.Rows() != len(r.steps):
			return nil, fmt.Errorf("the field %q has %d rows, but %q has %d", in.name, field.Rows(), inputs[0].name, len(r.steps))
		}
		if err := r.add(field, in); err != nil {
			return nil, fmt.Errorf("the field %q: %w", in.name, err)
		}
	}
	return r, nil
}

// add checks each row of a field.
func (r *rows) add(field datasets.Field, in input) error {
	width, sequence := in.size, field.IsSequence()
	if sequence {
		if len(in.shape) == 0 {
			return errors.New("it holds sequences, but its node has no axis for their length")
		}
		width, r.length = in.size/in.shape[0], in.shape[0]
	}
	r.fields, r.widths = append(r.fields, field), append(r.widths, width)
	var values []float64
	for row := range r.steps {
		values = field.AppendRow(values[:0], row)
		switch steps := len(values) / width; {
		case steps == 0 || len(values)%width != 0 || steps > 1 && !sequence:
			return fmt.Errorf("row %d has %d values, which do not fit the shape %v", row, len(values), in.shape)
		case sequence && r.steps[row] != 0 && r.steps[row] != steps:
			return fmt.Errorf("row %d has %d steps, but %d in another field", row, steps, r.steps[row])
		case sequence:
			r.steps[row] = steps
		}
	}
	return nil
}

// predict fills in the outputs of the chosen rows, which it pads to the graph's length.
func (c *compiled[T]) predict(outputs [][]T, r *rows, chosen []int, length int) error {
	var inputs [][]T
	var values []float64
	for i, field := range r.fields {
		width := r.widths[i]
		if field.IsSequence() {
			width *= length
		}
		if c.inputs[i].size != width || c.masked && c.length != length {
			return fmt.Errorf("%q and any Mask must be built for sequences of length %d", c.inputs[i].name, length)
		}
		x := make([]T, len(chosen)*width)
		for at, row := range chosen {
			values = field.AppendRow(values[:0], row)
			for j, v := range values {
				x[at*width+j] = T(v)
			}
		}
		inputs = append(inputs, x)
	}
	if c.masked {
		mask := make([]T, len(chosen)*length)
		for at, row := range chosen {
			kernel.Fill(mask[at*length:][:r.steps[row]], 1)
		}
		inputs = append(inputs, mask)
	}
	all, err := c.Append(nil, inputs...)
	if err != nil {
		return err
	}
	shape := c.Shape()
	for at, row := range chosen {
		size := c.outputs
		if len(shape) > 1 && shape[0] == length {
			size = size / length * r.steps[row]
		}
		outputs[row] = all[at*c.outputs:][:size:size]
	}
	return nil
}
