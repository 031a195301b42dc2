package program

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// An output is a result as a Gorgonia value.
type output[T kernel.Float] struct {
	data     *[]T
	box      *gorgonia.Value // instead, where the result is boxed
	template *tensor.Dense   // a header of the right shape that no user has seen; nil for a scalar
	last     gorgonia.Value
	cloned   bool // the box is overwritten by each run, and its value may be kept
}

// output gives a result its memory, unless another that shares its slot has.
func (p *Program[T]) output(r lower.Result) *output[T] {
	if box := p.boxes[r.Value]; box != nil {
		return &output[T]{box: box}
	}
	o := &output[T]{data: p.slot(r.Slot)}
	if *o.data == nil {
		p.own(r.Slot, ir.Size(r.Shape))
	}
	if !r.Scalar {
		o.template = p.template(r.Shape, *o.data)
	}
	return o
}

// template returns the header for a shape. Making one is slow, and graphs repeat their shapes.
func (p *Program[T]) template(shape []int, data []T) *tensor.Dense {
	for _, t := range p.templates[len(data)] {
		if slices.Equal(t.Shape(), shape) {
			return t
		}
	}
	t := dense.Over(data, slices.Clone(shape), false).(*tensor.Dense)
	if p.engine != nil {
		tensor.WithEngine(p.engine)(t)
	}
	p.templates[len(data)] = append(p.templates[len(data)], t)
	return t
}

// value returns the same value after each run, unless the memory is new, or the user
// has reshaped the tensor or handed it to Gorgonia's pool.
func (o *output[T]) value() gorgonia.Value {
	switch {
	case o.cloned:
		clone, err := gorgonia.CloneValue(*o.box)
		if err != nil {
			panic(err) // Run recovers
		}
		return clone
	case o.box != nil:
		return *o.box
	case o.intact():
	case o.template == nil:
		o.last = dense.Over(*o.data, nil, true)
	default:
		o.last = dense.WithData(o.template, *o.data)
	}
	return o.last
}

func (o *output[T]) intact() bool {
	data := dense.Memory[T](o.last)
	if len(data) == 0 || &data[0] != &(*o.data)[0] {
		return false
	}
	t, ok := o.last.(*tensor.Dense)
	return !ok || slices.Equal(t.Shape(), o.template.Shape()) && slices.Equal(t.Strides(), o.template.Strides())
}
