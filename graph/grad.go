package graph

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/program"
)

// Grad returns the gradient of a scalar cost in each of the given nodes, as nodes that can be
// differentiated again, to any order. Use it for a gradient penalty, or for the derivatives in a
// differential equation. [gorgonia.Grad] is wrong on its own results.
//
// The given nodes need not be inputs, and Grad does not set their Grad. It may be called any number
// of times on one graph. To train on a cost that holds its results, call [gorgonia.Grad] on
// that cost as usual, or give it to a solver as its Loss. The graph runs only on this package's machines.
func Grad(cost *gorgonia.Node, wrt ...*gorgonia.Node) (gorgonia.Nodes, error) {
	gradients, err := lower.Grad(cost, wrt)
	return gradients, wrap(err)
}

// HessianProduct sets dst to Σ c[j]·∇²loss[j]·v at the last call of Losses: the exact derivative
// of [Objective.Gradient] along v. It takes the time of two or three gradients, and forms no matrix.
func (o *Objective[T]) HessianProduct(dst, c, v []T) error {
	return o.alone(func() error { return o.hessianProduct(dst, c, v) })
}

func (o *Objective[T]) hessianProduct(dst, c, v []T) error {
	switch err := o.ready(dst, o.dim); {
	case err != nil:
		return err
	case len(c) != o.samples:
		return lengthError("c", len(c), o.samples)
	case len(v) != o.dim:
		return lengthError("v", len(v), o.dim)
	case o.dim > 0 && &dst[0] == &v[0]:
		return errors.New("graph: dst must not be v")
	}
	compiled, err := o.other(program.HessianProduct)
	if err != nil {
		return err
	}
	if err := compiled.Start(o.last.w, o.last.seed, o.held); err != nil {
		return wrap(err)
	}
	o.passes.Backward.Add(2)
	compiled.Along(v)
	return wrap(compiled.Finish(dst, c, true))
}
