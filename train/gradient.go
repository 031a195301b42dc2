package train

import (
	"fmt"
	"sync/atomic"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/sparse"
)

// A weightGradient shows a solver a weight with a gradient that we computed, so the graph needs no call of Grad.
type weightGradient struct {
	weight   *gorgonia.Node
	gradient gorgonia.Value
	read     *atomic.Bool
}

func (w *weightGradient) Grad() (gorgonia.Value, error) {
	w.read.Store(true)
	return w.gradient, nil
}

func (w *weightGradient) Value() gorgonia.Value { return w.weight.Value() }
func (w *weightGradient) Node() *gorgonia.Node  { return w.weight }
func (w *weightGradient) Name() string          { return w.weight.Name() }

// A gradient is a flat vector, and each weight with its part of that.
type gradient[T graph.Float] struct {
	flat  []T
	pairs []gorgonia.ValueGrad // of *weightGradient
}

func newGradient[T graph.Float](weights gorgonia.Nodes, read *atomic.Bool) *gradient[T] {
	size := 0
	for _, w := range weights {
		size += len(memory[T](w))
	}
	g := &gradient[T]{flat: kernel.Allocate[T](size)}
	rest := g.flat
	for _, w := range weights {
		size := len(memory[T](w))
		g.pairs, rest = append(g.pairs, &weightGradient{w, dense.Like(rest[:size], w.Value()), read}), rest[size:]
	}
	return g
}

// compute takes the objective's gradient, and returns its losses. Of a table it touches only the rows of this batch and the last.
func (g *gradient[T]) compute(objective *graph.Objective[T], shares []T) ([]T, error) {
	for i, pair := range g.pairs {
		w := pair.(*weightGradient)
		_, table := objective.Rows(i)
		switch listed := sparse.Of[T](w.gradient); {
		case table && listed != nil:
			if err := listed.Reset(); err != nil {
				return nil, fmt.Errorf("the gradient of %q %w", w.Name(), err)
			}
		case table || listed != nil: // the first step, or a graph that reads the weight otherwise than the last did
			data := dense.Memory[T](w.gradient)
			clear(data)
			if w.gradient = dense.Like(data, w.Value()); table {
				sparse.Track[T](w.gradient.(*tensor.Dense), len(data)/w.weight.Shape()[0])
			}
		}
	}
	losses, err := objective.Backpropagate(g.flat, shares)
	if err != nil {
		return nil, err
	}
	for i, pair := range g.pairs {
		if rows, table := objective.Rows(i); table {
			sparse.Of[T](pair.(*weightGradient).gradient).List(rows)
		}
	}
	return losses, nil
}
