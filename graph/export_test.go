package graph

import (
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/program"
)

// Verified has the compiler check its instructions after every pass.
func Verified() Option { return func(o *options) { o.Verify = true } }

// OnDevice has programs run on the devices that open returns.
func OnDevice(open func(threads int) backend.Device) Option {
	return func(o *options) { o.open = open }
}

// FewestRows returns the number of rows that a call with one row computes.
func (f *Function[T]) FewestRows() int { return f.sizes[0].Rows }

// GroupLosses evaluates the vectors as one group, whether or not that pays.
func (o *Objective[T]) GroupLosses(vectors []T) ([]T, error) {
	size := len(vectors) / o.dim
	compiled, err := program.CompileGroup[T](o.loss, o.weights, size, o.config)
	if err != nil {
		return nil, err
	}
	return compiled.Losses, compiled.StartGroup(vectors, size, o.seed, false)
}
