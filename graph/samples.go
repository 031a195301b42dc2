package graph

import (
	"math"

	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/kernel"
)

// SampleGradients sets dst, a row-major matrix of Samples × Dim, to the gradient
// of each loss at the last call of Losses.
//
// That takes one forward and one backward pass where the samples stay apart and
// all ops are native, as in dense, bias and convolution layers. Otherwise, as
// with BatchNorm in training, it takes a backward pass a sample.
func (o *Objective[T]) SampleGradients(dst []T) error {
	return o.alone(func() error { return o.sampleGradients(dst) })
}

func (o *Objective[T]) sampleGradients(dst []T) error {
	if done, err := o.inOnePass(program.SampleGradients, dst, o.Samples()*o.dim); done || err != nil {
		return err
	}
	c := make([]T, o.Samples())
	for j := range c {
		if err := o.sampleGradient(dst[j*o.dim:][:o.dim], c, j); err != nil {
			return err
		}
	}
	return nil
}

// SampleGradientNorms sets dst to the Euclidean norms of the rows of
// [Objective.SampleGradients]. For dense layers it does not form those rows.
func (o *Objective[T]) SampleGradientNorms(dst []T) error {
	return o.alone(func() error { return o.sampleGradientNorms(dst) })
}

func (o *Objective[T]) sampleGradientNorms(dst []T) error {
	if done, err := o.inOnePass(program.SampleNorms, dst, o.Samples()); done || err != nil {
		return err
	}
	row, c := make([]T, o.dim), make([]T, o.Samples())
	for j := range c {
		if err := o.sampleGradient(row, c, j); err != nil {
			return err
		}
		dst[j] = T(math.Sqrt(kernel.SumSquares(row)))
	}
	return nil
}

func (o *Objective[T]) inOnePass(goal program.Goal, dst []T, size int) (done bool, err error) {
	if err := o.ready(dst, size); err != nil {
		return false, err
	}
	compiled, err := o.other(goal)
	if compiled == nil {
		return false, err
	}
	if err := compiled.Start(o.last.w, o.last.seed, o.held); err != nil {
		return false, wrap(err)
	}
	o.passes.Backward.Add(1)
	return true, wrap(compiled.Finish(dst, nil, true))
}

// sampleGradient takes one sample's gradient, with c, all zero, as scratch.
func (o *Objective[T]) sampleGradient(dst, c []T, j int) error {
	c[j] = 1
	err := o.gradient(dst, c, true)
	c[j] = 0
	return err
}
