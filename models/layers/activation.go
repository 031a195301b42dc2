package layers

import (
	"math"

	"gorgonia.org/gorgonia"
)

// GELU returns ½x(1 + tanh(√(2/π)(x + 0.044715x³))), the form that GPT-2 uses and PyTorch calls approximate="tanh".
func GELU(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("GELU", x)
	root := math.Sqrt(2 / math.Pi)
	slope := b.Add(b.Mul(b.Square(x), b.Scalar(0.044715*root)), b.Scalar(root))
	gate := b.Add(b.Mul(b.Unary(gorgonia.Tanh, b.Mul(slope, x)), b.Scalar(0.5)), b.Scalar(0.5))
	return b.result(b.Mul(gate, x))
}

// SiLU returns x·sigmoid(x), which gates the feed-forward layers of Llama.
func SiLU(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("SiLU", x)
	return b.result(b.Mul(b.Unary(gorgonia.Sigmoid, x), x))
}
