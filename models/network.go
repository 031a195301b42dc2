package models

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Network describes a feed-forward network: convolutions, then hidden dense layers, then a dense output layer.
// With neither Filters nor Hidden it is linear regression or, with Classes, logistic regression.
type Network struct {
	// Shape is that of one sample: {features}, or {channels, height, width}, which Filters needs.
	Shape []int `json:"shape"`
	// Filters has, for each stage, the channels of a 3×3 convolution (padded by 1, no bias)
	// that is followed by ReLU and 2×2 max pooling.
	Filters []int `json:"filters,omitempty"`
	// Hidden has the width of each dense ReLU layer.
	Hidden []int `json:"hidden,omitempty"`
	// Classes is the number of logits, trained by cross-entropy. With 0 there is one output, trained by squared error.
	Classes int `json:"classes,omitempty"`
	// Dropout is the probability of dropping a unit after each hidden layer and after the last convolution.
	Dropout float64 `json:"dropout,omitempty"`
	// BatchNorm normalises before each ReLU, and takes the place of that layer's bias.
	BatchNorm bool `json:"batch_norm,omitempty"`
}

// NewNetwork builds the network for batches of the given size. The start depends on the seed alone.
//
// Its weights are named conv1.weight (filters, channels, 3, 3), dense1.weight (inputs, outputs), dense1.bias (1, outputs)
// and so on, ending in output.weight and output.bias; BatchNorm adds dense1.scale and dense1.shift.
// A classifier's Target is one-hot. One row has no statistics of its own, so with a batch of 1 BatchNorm always uses its
// running statistics and leaves them as they are.
func NewNetwork[T Float](net Network, batch int, seed uint64) (*Model, error) {
	if err := net.check(); err != nil {
		return nil, fmt.Errorf("models: %w", err)
	}
	b := network{newBuilder[T](seed), net, batch}
	b.rebatch = func(batch int) (*Model, error) { return NewNetwork[T](net, batch, seed) }
	width := tensor.Shape(net.Shape).TotalSize()
	var input, x *gorgonia.Node
	if len(net.Filters) == 0 {
		input = b.input("input", batch, width)
		x = input
	} else {
		input = b.input("input", append([]int{batch}, net.Shape...)...)
		x, width = b.convolutions(input)
	}
	for i, units := range net.Hidden {
		name := fmt.Sprint("dense", i+1)
		x = b.product(name, x, 2, width, units)
		if net.BatchNorm {
			x = b.normalise(name, x, 1, units)
		} else {
			x = b.addBias(name, x, units)
		}
		x, width = b.dropout(b.Unary(gorgonia.Rectify, x)), units
	}
	outputs := max(net.Classes, 1)
	output := b.addBias("output", b.product("output", x, 1, width, outputs), outputs)
	target := b.input("target", batch, outputs)
	if net.Classes == 0 {
		return b.model(input, target, output, b.Reshape(b.squaredError(output, target), batch))
	}
	logProbability := b.Do(func() (*gorgonia.Node, error) { return gorgonia.LogSoftMax(output) })
	return b.model(input, target, output, b.Unary(gorgonia.Neg, b.Sum(b.Mul(logProbability, target), 1)))
}

func (net Network) check() error {
	switch stages := len(net.Filters); {
	case len(net.Shape) == 0:
		return fmt.Errorf("the network has no Shape; for a table it is {features}")
	case net.Classes < 0 || net.Classes == 1:
		return fmt.Errorf("a classifier needs at least 2 classes, not %d", net.Classes)
	case !(net.Dropout >= 0 && net.Dropout < 1):
		return fmt.Errorf("dropout must be at least 0 and below 1, not %v", net.Dropout)
	case (net.BatchNorm || net.Dropout > 0) && stages+len(net.Hidden) == 0:
		return fmt.Errorf("dropout and batch norm need a hidden layer or a convolution")
	case stages > 0 && len(net.Shape) != 3:
		return fmt.Errorf("convolutions need images of shape (channels, height, width), not %v", net.Shape)
	case stages > 0 && min(net.Shape[1], net.Shape[2])>>stages < 1:
		return fmt.Errorf("images of %d×%d cannot be halved %d times; use fewer convolutions", net.Shape[1], net.Shape[2], stages)
	}
	var sample builder
	sample.fits("a sample", net.Shape...)
	return sample.Err
}

// network builds the parts of a Network.
type network struct {
	*builder
	net   Network
	batch int
}

// convolutions returns the flattened result of all stages, and its width.
func (b network) convolutions(x *gorgonia.Node) (*gorgonia.Node, int) {
	channels, height, width := b.net.Shape[0], b.net.Shape[1], b.net.Shape[2]
	for i, filters := range b.net.Filters {
		name := fmt.Sprint("conv", i+1)
		b.fits(name, b.batch, filters, height, width)
		w := b.weight(name+".weight", 0, math.Sqrt(2/float64(9*channels)), filters, channels, 3, 3)
		x = b.Do(func() (*gorgonia.Node, error) {
			return gorgonia.Conv2d(x, w, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1})
		})
		if b.net.BatchNorm {
			x = b.normalise(name, x, 1, filters, 1, 1)
		}
		x = b.Unary(gorgonia.Rectify, x)
		x = b.Do(func() (*gorgonia.Node, error) {
			return gorgonia.MaxPool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2})
		})
		channels, height, width = filters, height/2, width/2
	}
	return b.dropout(b.Reshape(x, b.batch, channels*height*width)), channels * height * width
}

// product multiplies x by a new weight of variance gain/inputs.
func (b network) product(name string, x *gorgonia.Node, gain float64, inputs, outputs int) *gorgonia.Node {
	b.fits(name, b.batch, outputs)
	return b.MatMul(x, b.weight(name+".weight", 0, math.Sqrt(gain/float64(inputs)), inputs, outputs))
}

func (b network) addBias(name string, x *gorgonia.Node, outputs int) *gorgonia.Node {
	bias := b.weight(name+".bias", 0, 0, 1, outputs)
	return b.Do(func() (*gorgonia.Node, error) { return gorgonia.BroadcastAdd(x, bias, nil, []byte{0}) })
}

func (b network) normalise(name string, x *gorgonia.Node, shape ...int) *gorgonia.Node {
	scale, shift := b.weight(name+".scale", 1, 0, shape...), b.weight(name+".shift", 0, 0, shape...)
	return b.Do(func() (*gorgonia.Node, error) {
		y, _, _, op, err := gorgonia.BatchNorm(x, scale, shift, 0.1, 1e-5)
		if err == nil && b.batch == 1 {
			err = op.SetTraining(false)
		}
		return y, err
	})
}

func (b network) dropout(x *gorgonia.Node) *gorgonia.Node {
	if b.net.Dropout == 0 {
		return x
	}
	return b.Do(func() (*gorgonia.Node, error) { return gorgonia.Dropout(x, b.net.Dropout) })
}
