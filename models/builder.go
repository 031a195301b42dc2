package models

import (
	"fmt"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models/internal/expr"
)

// maxValues bounds any one weight or activation, so that an absurd size is an error and not a crash.
const maxValues = 1 << 28

// A builder adds the nodes of one model, and draws and lists its weights.
type builder struct {
	expr.Builder
	rng     *rand.Rand
	weights gorgonia.Nodes
	rebatch func(batch int) (*Model, error) // the model's
	hidden  gorgonia.Nodes                  // set by a model that begins with two tables
}

func newBuilder[T Float](seed uint64) *builder {
	return builderIn(gorgonia.NewGraph(), dense.Dtype[T](), seed)
}

func builderIn(graph *gorgonia.ExprGraph, dtype tensor.Dtype, seed uint64) *builder {
	return &builder{Builder: expr.Builder{Graph: graph, Dtype: dtype, Alone: true}, rng: rand.New(rand.NewPCG(seed, 0x94d049bb133111eb))}
}

// fits reports whether a node of this shape can be made.
func (b *builder) fits(name string, shape ...int) bool {
	size := 1.0
	for _, n := range shape {
		size *= float64(max(n, 0))
	}
	return b.Require(size >= 1 && size <= maxValues, "%s would have shape %v; sizes must be positive, and their product at most %d", name, shape, maxValues)
}

func (b *builder) input(name string, shape ...int) *gorgonia.Node {
	return b.variable(name, b.Dtype, shape...)
}

func (b *builder) variable(name string, dtype tensor.Dtype, shape ...int) *gorgonia.Node {
	if !b.fits(name, shape...) {
		return nil
	}
	return b.Variable(name, dtype, shape...)
}

// weight adds a weight drawn from a normal distribution.
func (b *builder) weight(name string, mean, deviation float64, shape ...int) *gorgonia.Node {
	if !b.fits(name, shape...) {
		return nil
	}
	w := b.Bind(name, b.Tensor(shape, func(int) float64 { return mean + deviation*b.rng.NormFloat64() }))
	b.weights = append(b.weights, w)
	return w
}

func (b *builder) squaredError(prediction, target *gorgonia.Node) *gorgonia.Node {
	return b.Square(b.Sub(prediction, target))
}

func (b *builder) model(input, target, output, loss *gorgonia.Node) (*Model, error) {
	if b.Err != nil {
		return nil, fmt.Errorf("models: %w", b.Err)
	}
	return &Model{Input: input, Target: target, Output: output, Loss: loss, Weights: b.weights, Hidden: b.hidden, Rebatch: b.rebatch}, nil
}
