package graph

import "github.com/basinopt/basin/graph/internal/backend"

// Verified has the compiler check its instructions after every pass.
func Verified() Option { return func(o *options) { o.Verify = true } }

// OnDevice has programs run on the devices that open returns.
func OnDevice(open func(threads int) backend.Device) Option {
	return func(o *options) { o.open = open }
}

// FewestRows returns the number of rows that a call with one row computes.
func (f *Function[T]) FewestRows() int { return f.sizes[0].Rows }
