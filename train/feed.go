package train

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models"
)

// A port is an input node with a buffer of ours. Its node is nil where the model has no such input.
type port[T graph.Float] struct {
	node  *gorgonia.Node
	value *tensor.Dense
	data  []T
}

func newPort[T graph.Float](node *gorgonia.Node) port[T] {
	if node == nil {
		return port[T]{}
	}
	data := make([]T, node.Shape().TotalSize())
	return port[T]{node, tensor.New(tensor.WithShape(node.Shape()...), tensor.WithBacking(data)), data}
}

// bind is called for every batch, as a callback may have bound something else.
func (p port[T]) bind() error {
	if p.node == nil || p.node.Value() == gorgonia.Value(p.value) {
		return nil
	}
	if err := gorgonia.Let(p.node, p.value); err != nil {
		return fmt.Errorf("train: cannot bind a batch to %s: %w", p.node.Name(), err)
	}
	return nil
}

// A feed carries batches into a model.
type feed[T graph.Float] struct {
	input, target port[T]
	batch         int
	labels        []T // class indices on their way to a one-hot target
}

func newFeed[T graph.Float](model *models.Model) *feed[T] {
	f := &feed[T]{input: newPort[T](model.Input), target: newPort[T](model.Target)}
	if model.Input != nil {
		f.batch = model.Input.Shape()[0]
		f.labels = make([]T, f.batch)
	}
	return f
}

func (f *feed[T]) checkFeatures(features int) error {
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
	case f.target.node == nil:
		return make([]T, f.batch*targets), nil
	case width == targets:
		return f.target.data, nil
	case width == classes:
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
	if err := f.input.bind(); err != nil {
		return err
	}
	return f.target.bind()
}

// checkModel reports whether the model is in float64, or what is wrong with it.
func checkModel(m *models.Model) (double bool, err error) {
	if m == nil || m.Loss == nil {
		return false, errors.New("train: the task needs a Model with a Loss")
	}
	dtype := m.Loss.Dtype()
	if dtype != tensor.Float32 && dtype != tensor.Float64 {
		return false, fmt.Errorf("train: the loss is of type %v; it must be float32 or float64", dtype)
	}
	if m.Input == nil && m.Target != nil {
		return false, errors.New("train: the model has a Target but no Input")
	}
	for _, n := range []*gorgonia.Node{m.Input, m.Target} {
		switch {
		case n == nil:
		case !n.IsVar() || n.Graph() != m.Loss.Graph() || n.Dtype() != dtype:
			return false, fmt.Errorf("train: %s must be an input node of type %v in the loss's graph", n.Name(), dtype)
		case n.Shape().Dims() == 0 || n.Shape().TotalSize() < 1 || n.Shape()[0] != m.Input.Shape()[0]:
			return false, fmt.Errorf("train: %s has shape %v; the first dimension of Input and Target must be the batch", n.Name(), n.Shape())
		case n == m.Target && n == m.Input:
			return false, errors.New("train: Input and Target are one node; Gorgonia merges inputs of one shape unless they have different names")
		}
	}
	for _, w := range m.Weights {
		switch {
		case w == nil || w.Value() == nil:
			return false, errors.New("train: a weight is nil or has no starting value")
		case w == m.Input || w == m.Target:
			return false, fmt.Errorf("train: %s is both a weight and an input; Gorgonia merges nodes of one shape unless they have different names", w.Name())
		case dtype == tensor.Float32 && memory[float32](w) == nil, dtype == tensor.Float64 && memory[float64](w) == nil:
			return false, fmt.Errorf("train: weight %s must be a scalar or a contiguous dense tensor of type %v", w.Name(), dtype)
		}
	}
	return dtype == tensor.Float64, nil
}

// memory returns the elements of a weight themselves, or nil if they are not a plain run of T.
func memory[T graph.Float](w *gorgonia.Node) []T {
	data, _ := dense.Writable[T](w.Value())
	return data
}

// asSet returns data as a set in precision T, or nil if it is a generator or nil.
func asSet[T graph.Float](data datasets.Source) *datasets.Set[T] {
	switch set := data.(type) {
	case *datasets.Set[float32]:
		return datasets.Convert[T](set)
	case *datasets.Set[float64]:
		return datasets.Convert[T](set)
	}
	return nil
}
