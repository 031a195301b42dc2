package layers

import (
	"math"

	"gorgonia.org/gorgonia"
)

// GELU returns ½x(1 + tanh(√(2/π)(x + 0.044715x³))), the form that GPT-2 uses and PyTorch calls approximate="tanh".
func GELU(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("GELU", x)
	root := math.Sqrt(2 / math.Pi)
	slope := b.add(b.mul(b.unary(gorgonia.Square, x), b.scalar(0.044715*root)), b.scalar(root))
	gate := b.add(b.mul(b.unary(gorgonia.Tanh, b.mul(slope, x)), b.scalar(0.5)), b.scalar(0.5))
	return b.result(b.mul(gate, x))
}

// SiLU returns x·sigmoid(x), which gates the feed-forward layers of Llama.
func SiLU(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("SiLU", x)
	return b.result(b.mul(b.unary(gorgonia.Sigmoid, x), x))
}
