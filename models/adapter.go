package models

import (
	"errors"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/models/internal/expr"
)

// An Adapter is a low-rank change to the frozen weight W of a dense layer, which then computes x·W + (x·Down)·Up.
// Up starts at zero, so the layer starts as it was. Train Down and Up, and leave W out of the solver's list.
type Adapter struct {
	// Down has shape (inputs, rank), and Up (rank, outputs). They are named after W, with ".down" and ".up".
	Down, Up *gorgonia.Node

	weight *gorgonia.Node
}

// NewAdapter adds an adapter of the given rank to the graph of a weight of shape (inputs, outputs).
func NewAdapter(weight *gorgonia.Node, rank int, seed uint64) (*Adapter, error) {
	if weight == nil || !weight.IsVar() || weight.Shape().Dims() != 2 {
		return nil, errors.New("models: an adapter needs a weight of shape (inputs, outputs)")
	}
	if most := min(weight.Shape()[0], weight.Shape()[1]); rank < 1 || rank > most {
		return nil, fmt.Errorf("models: the rank of an adapter for %q must be from 1 to %d, not %d", weight.Name(), most, rank)
	}
	if len(weight.Graph().ByName(weight.Name()+".down")) > 0 {
		return nil, fmt.Errorf("models: a weight named %q already has an adapter; give each weight its own name", weight.Name())
	}
	if weight.Dtype() != tensor.Float32 && weight.Dtype() != tensor.Float64 {
		return nil, fmt.Errorf("models: %q is of type %v; an adapter needs float32 or float64", weight.Name(), weight.Dtype())
	}
	b := builderIn(weight.Graph(), weight.Dtype(), seed)
	inputs, outputs := weight.Shape()[0], weight.Shape()[1]
	down := b.weight(weight.Name()+".down", 0, 1/math.Sqrt(float64(inputs)), inputs, rank)
	up := b.weight(weight.Name()+".up", 0, 0, rank, outputs)
	if b.Err != nil {
		return nil, fmt.Errorf("models: %w", b.Err)
	}
	return &Adapter{Down: down, Up: up, weight: weight}, nil
}

// Apply returns x·W + (x·Down)·Up for a batch x. It takes the place of gorgonia.Mul(x, W).
func (a *Adapter) Apply(x *gorgonia.Node) (*gorgonia.Node, error) {
	if x == nil {
		return nil, errors.New("models: the adapter's input is nil")
	}
	b := expr.Builder{Alone: true}
	change := b.LowRank(expr.Adapter{Down: a.Down, Up: a.Up}, x)
	sum := b.Add(b.MatMul(x, a.weight), change)
	if b.Err != nil {
		return nil, fmt.Errorf("models: adapter for %q: %w", a.weight.Name(), b.Err)
	}
	return sum, nil
}

// Merge adds Down·Up to W and sets Up to zero. The layer computes what it did, and W alone now does too.
func (a *Adapter) Merge() error {
	if a.weight.Dtype() == tensor.Float32 {
		return merge[float32](a)
	}
	return merge[float64](a)
}

func merge[T Float](a *Adapter) error {
	var data [3][]T
	for i, n := range []*gorgonia.Node{a.weight, a.Down, a.Up} {
		t, ok := n.Value().(*tensor.Dense)
		if !ok || t.RequiresIterator() || t.DataOrder().IsColMajor() {
			return fmt.Errorf("models: %q must be bound to a contiguous, row-major tensor", n.Name())
		}
		if data[i], ok = t.Data().([]T); !ok {
			return fmt.Errorf("models: %q is bound to values of type %T", n.Name(), t.Data())
		}
	}
	w, down, up := data[0], data[1], data[2]
	rank, outputs := a.Up.Shape()[0], a.Up.Shape()[1]
	for i, factor := range down {
		row := w[i/rank*outputs:][:outputs]
		kernel.AddScaled(row, row, factor, up[i%rank*outputs:][:outputs])
	}
	clear(up)
	return nil
}
