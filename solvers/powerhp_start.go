package solvers

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/scaling"
)

// A network is the state of PowerHP's network rule.
type network[T kernel.Float] struct {
	trained  bool            // the start was not random
	evenness scaling.Average // of the batches' losses
	layers   []layer[T]

	planned bool
	matrices[T]
}

// A layer is the state of one weight.
type layer[T kernel.Float] struct {
	rows   int // of a matrix; 0 for a vector
	scale  float64
	square scaling.Average // of a matrix's whitened steps
	memory []T             // a matrix's state for its whitener, or a vector's mean of g²

	whitener *matrix.Whitener[T] // nil for a vector
}

const (
	// trainedStructure is a level of matrix.Structure that a random matrix does not reach.
	trainedStructure = 8
	searchedTensors  = 2
)

// readStart returns the state for a network with these starting weights,
// or nil if they are one or two random tensors and there is a horizon to search within.
func readStart[T kernel.Float](w *flat.Weights[T], steps int) *network[T] {
	n, random := &network[T]{layers: make([]layer[T], len(w.Parts))}, 0
	for i, p := range w.Parts {
		if n.layers[i].scale = rms(p.Data); unequal(p.Data) {
			random++
		} else {
			// A constant, such as a bias of 0 or 0.01, does not tell how large it will be.
			n.layers[i].scale = max(n.layers[i].scale, w.Scale)
		}
		if shape, ok := matrix.ShapeOf(p.Weight.Value().Shape()); ok && matrix.Structure(p.Data, shape) > trainedStructure {
			n.trained = true
		}
	}
	if steps > 0 && !n.trained && random == len(w.Parts) && random <= searchedTensors {
		return nil
	}
	return n
}

func unequal[T kernel.Float](x []T) bool {
	return slices.ContainsFunc(x, func(v T) bool { return v != x[0] })
}

// plan prepares the layers for the weights' shapes, at the first step and after a checkpoint was loaded.
func (n *network[T]) plan(w *flat.Weights[T]) error {
	if n.planned {
		return nil
	}
	whiteners := map[matrix.Shape]*matrix.Whitener[T]{}
	for i := range w.Parts {
		p, l := &w.Parts[i], &n.layers[i]
		size, rows := len(p.Data), 0
		fresh := func() []T { return make([]T, size) }
		if shape, ok := matrix.ShapeOf(p.Weight.Value().Shape()); ok {
			if whiteners[shape] == nil {
				whiteners[shape] = matrix.NewWhitener[T](shape)
			}
			l.whitener = whiteners[shape]
			fresh, size, rows = l.whitener.NewState, l.whitener.StateSize(), shape.Rows
			n.scratch = flat.Resize(n.scratch, max(len(n.scratch), l.whitener.Scratch()))
		}
		if len(l.memory) == 0 {
			l.memory, l.rows = fresh(), rows
		} else if len(l.memory) != size || l.rows != rows {
			return fmt.Errorf("%v has the shape %v, but the checkpoint is for another", p, p.Weight.Value().Shape())
		}
	}
	n.planned = true
	return nil
}

func (n *network[T]) largestScale() (scale float64) {
	for i := range n.layers {
		scale = max(scale, n.layers[i].scale)
	}
	return scale
}

func (n *network[T]) fields(c *checkpoint.Codec, tensors int) {
	n.trained = c.Section("trained start", n.trained)
	n.evenness.Fields(c)
	checkpoint.List(c, &n.layers, func(l *layer[T]) {
		c.Int(&l.rows)
		c.Float(&l.scale)
		l.square.Fields(c)
		checkpoint.Numbers(c, &l.memory)
	})
	c.Require(len(n.layers) == tensors)
}
