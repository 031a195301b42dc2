package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/models"
)

// A placeholder is an input node with a buffer of ours. Its node is nil where the model has no such input.
type placeholder[T graph.Float] struct {
	node  *gorgonia.Node
	value *tensor.Dense
	data  []T
	ints  []int // behind value in place of data, if the node is of type Int
}

func newPlaceholder[T graph.Float](node *gorgonia.Node) placeholder[T] {
	if node == nil {
		return placeholder[T]{}
	}
	p := placeholder[T]{node: node, data: make([]T, node.Shape().TotalSize())}
	backing := tensor.WithBacking(p.data)
	if node.Dtype() == tensor.Int {
		p.ints = make([]int, len(p.data))
		backing = tensor.WithBacking(p.ints)
	}
	p.value = tensor.New(tensor.WithShape(node.Shape()...), backing)
	return p
}

// width returns the number of values in a row.
func (p placeholder[T]) width() int { return len(p.data) / p.node.Shape()[0] }

// setRow writes values to a row, and zeros after them.
func (p placeholder[T]) setRow(row int, values []float64) {
	if n := p.width(); p.ints != nil {
		narrow(p.ints[row*n:][:n], values)
	} else {
		narrow(p.data[row*n:][:n], values)
	}
}

func narrow[E int | float32 | float64](dst []E, values []float64) {
	for i, v := range values {
		dst[i] = E(v)
	}
	clear(dst[len(values):])
}

// whole reports whether v is an integer that float64 holds exactly.
func whole(v float64) bool { return v == math.Trunc(v) && math.Abs(v) < 1<<53 }

// bindData binds the placeholder after a write to data.
func (p placeholder[T]) bindData() error {
	for i := range p.ints {
		if !whole(float64(p.data[i])) {
			return fmt.Errorf("train: a batch has the value %v for %s, which takes integers", p.data[i], p.node.Name())
		}
		p.ints[i] = int(p.data[i])
	}
	return p.bind()
}

// bind is called for every batch, as a callback may have bound something else.
func (p placeholder[T]) bind() error {
	if p.node == nil || p.node.Value() == gorgonia.Value(p.value) {
		return nil
	}
	if err := gorgonia.Let(p.node, p.value); err != nil {
		return fmt.Errorf("train: cannot bind a batch to %s: %w", p.node.Name(), err)
	}
	return nil
}

// A feed carries batches into one graph of a model, and keeps what was compiled for that graph.
type feed[T graph.Float] struct {
	model   *models.Model
	weights gorgonia.Nodes // without repeats
	batch   int

	placeholders  []placeholder[T] // the inputs, then the targets
	inputs        int              // how many of them are inputs
	input, target placeholder[T]   // the first of each
	mask          placeholder[T]
	labels        []T // targets that do not go straight to the node

	passes *tally.Passes
	shares []T                  // of the training loss's samples in their mean
	split  *tally.Split         // set from showStep to the step's end, if the batch is larger than the graph
	pairs  []gorgonia.ValueGrad // weights, for a solver with a Loss
}

func newFeed[T graph.Float](model *models.Model) *feed[T] {
	f := &feed[T]{model: model, weights: joined(nil, model.Weights), mask: newPlaceholder[T](model.Mask)}
	f.passes = tally.Of(model.Loss.Graph())
	for _, node := range fed(model) {
		f.placeholders = append(f.placeholders, newPlaceholder[T](node))
	}
	if f.inputs = len(joined(model.Input, model.Inputs)); f.inputs > 0 {
		f.input = f.placeholders[0]
		f.batch = f.input.node.Shape()[0]
	}
	if len(f.placeholders) > f.inputs {
		f.target = f.placeholders[f.inputs]
	}
	return f
}

func (f *feed[T]) checkFeatures(features int) error {
	if f.inputs > 1 || len(f.placeholders) > f.inputs+1 || f.mask.node != nil {
		return errors.New("a model with several inputs, several targets or a Mask needs datasets.Fields")
	}
	if len(f.input.data) != f.batch*features {
		return fmt.Errorf("the data has %d features, but the model's Input has shape %v", features, f.input.node.Shape())
	}
	return nil
}

// targetsFor checks that rows of this form fit the model, and returns the buffer for a batch's targets.
func (f *feed[T]) targetsFor(features, targets, classes int) ([]T, error) {
	if err := f.checkFeatures(features); err != nil {
		return nil, err
	}
	switch width := len(f.target.data) / f.batch; {
	case f.target.node != nil && width == targets:
		return f.target.data, nil
	case f.target.node == nil || width == classes:
		f.labels = slices.Grow(f.labels[:0], f.batch*targets)[:f.batch*targets]
		return f.labels, nil
	}
	return nil, fmt.Errorf("the data has %d targets a row and %d classes, but the model's Target has shape %v", targets, classes, f.target.node.Shape())
}

// present shows the model the batch whose features are in input.data and whose targets are y.
func (f *feed[T]) present(y []T) error {
	if oneHot := f.target.data; len(y) < len(oneHot) {
		clear(oneHot)
		classes := len(oneHot) / f.batch
		for row, label := range y {
			if label < 0 || label >= T(classes) || label != T(int(label)) {
				return fmt.Errorf("train: a batch has the label %v, but the model has %d classes", label, classes)
			}
			oneHot[row*classes+int(label)] = 1
		}
	}
	if err := f.input.bindData(); err != nil {
		return err
	}
	return f.target.bindData()
}
