package layers

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// AveragePool1D returns the mean of each window along the last axis of x, after adding pad zeros at both ends.
// The zeros count in the mean. It takes the place of gorgonia.AveragePool1D, which builds a max pool.
func AveragePool1D(x *gorgonia.Node, kernel, pad, stride int) (*gorgonia.Node, error) {
	b := begin("AveragePool1D", x)
	if b.Err != nil || !b.Require(kernel > 0 && pad >= 0 && stride > 0 && kernel <= width(x)+2*pad,
		"a window of %d with padding %d and stride %d does not fit %d values", kernel, pad, stride, width(x)) {
		return b.result(nil)
	}
	rows, windows := x.Shape().TotalSize()/width(x), (width(x)+2*pad-kernel)/stride+1
	image := b.reshape(x, rows, 1, 1, width(x))
	patches := b.Do(func() (*gorgonia.Node, error) {
		return gorgonia.Im2Col(image, tensor.Shape{1, kernel}, tensor.Shape{0, pad}, tensor.Shape{1, stride}, tensor.Shape{1, 1})
	})
	return b.result(b.reshape(b.meanRows(b.rows(patches)), withWidth(x, windows)...))
}
