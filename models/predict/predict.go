// Package predict serves trained models.
//
// [New] makes a [Predictor] of any model, which takes numbers. [Open] opens the folder that "basin train --out" saved,
// and its [Table] takes rows by column names. Both take any number of rows, and are safe for concurrent use: make one
// when the program starts, and share it.
package predict

import (
	"errors"
	"fmt"
	"slices"

	gonumgraph "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/traverse"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

// A Predictor computes a model's Output, with Dropout off and BatchNorm on its running statistics.
// All goroutines share its one copy of the weights, which later training does not change.
type Predictor[T graph.Float] struct {
	own     *compiled[T]
	resized resizer[T]
}

// New compiles a model at its present weights. It needs only the model's Output and inputs, and the batch size
// that the graph was built for does not matter. Nothing may train the model until New has returned.
//
// A call with many rows uses all cores, unless [graph.Threads] is among the options.
func New[T graph.Float](model *models.Model, opts ...graph.Option) (*Predictor[T], error) {
	own, err := compile(model, func(output *gorgonia.Node, inputs gorgonia.Nodes) (*graph.Function[T], error) {
		return graph.NewFunction[T](output, inputs, append([]graph.Option{graph.On(model.Device)}, opts...)...)
	})
	if err != nil {
		return nil, fmt.Errorf("predict: %w", err)
	}
	return &Predictor[T]{own: own, resized: resizer[T]{build: model.Resize, weights: signatures(model.Weights)}}, nil
}

// Outputs returns the number of values in a row's output.
func (p *Predictor[T]) Outputs() int { return p.own.outputs }

// Predict appends the output of each row of x to dst, which may be nil and must not overlap x. For one row or a few
// it allocates nothing if dst has room. A model with several inputs, or with a Mask, needs [Predictor.PredictFields].
func (p *Predictor[T]) Predict(dst, x []T) ([]T, error) {
	if len(p.own.inputs) > 1 || p.own.masked {
		return dst, errors.New("predict: a model with several inputs or a Mask needs PredictFields")
	}
	dst, err := p.own.Append(dst, x)
	if err != nil {
		err = fmt.Errorf("predict: %w", err)
	}
	return dst, err
}

// compiled is one graph of a model.
type compiled[T graph.Float] struct {
	*graph.Function[T]
	inputs  []input
	masked  bool // the Function takes a mask after the inputs
	length  int  // of the mask
	batch   int
	outputs int
}

// An input is what a graph's node says of one row.
type input struct {
	name  string
	shape tensor.Shape
	size  int
}

func compile[T graph.Float](m *models.Model, function func(*gorgonia.Node, gorgonia.Nodes) (*graph.Function[T], error)) (*compiled[T], error) {
	if m == nil || m.Output == nil {
		return nil, errors.New("the model needs an Output")
	}
	for _, target := range append(gorgonia.Nodes{m.Target}, m.Targets...) {
		if target != nil && reads(m.Output, target) {
			return nil, fmt.Errorf("the model's Output depends on its target %q", target.Name())
		}
	}
	var nodes gorgonia.Nodes
	for _, n := range append(gorgonia.Nodes{m.Input}, m.Inputs...) {
		if n != nil && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	c, count := &compiled[T]{masked: m.Mask != nil}, len(nodes)
	switch {
	case count == 0:
		return nil, errors.New("the model needs an Input")
	case c.masked && m.Mask.Shape().Dims() != 2:
		return nil, errors.New("the model's Mask must have shape (batch, length)")
	case c.masked:
		nodes, c.length = append(nodes, m.Mask), m.Mask.Shape()[1]
	}
	var err error
	if c.Function, err = function(m.Output, nodes); err != nil {
		return nil, err
	}
	c.batch = nodes[0].Shape()[0]
	for _, n := range nodes[:count] {
		c.inputs = append(c.inputs, input{n.Name(), n.Shape()[1:].Clone(), n.Shape().TotalSize() / c.batch})
	}
	c.outputs = max(1, tensor.Shape(c.Shape()).TotalSize())
	return c, nil
}

// reads reports whether n is computed from an input.
func reads(n, input *gorgonia.Node) bool {
	var walk traverse.DepthFirst
	return walk.Walk(n.Graph(), n, func(found gonumgraph.Node) bool { return found == input }) != nil
}
