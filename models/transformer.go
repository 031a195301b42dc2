package models

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

// A Transformer describes a small language model. It has learned positions, and blocks like GPT-2's:
// causal attention and then a GELU layer four times as wide, each after a layer norm and added to its input.
type Transformer struct {
	Vocabulary int // distinct tokens
	Length     int // tokens in a sample
	Width      int // features of each token
	Heads      int // of attention; they divide Width
	Blocks     int
}

// NewTransformer builds the model for batches of the given size. The start depends on the seed alone.
//
// Its Input "tokens" and Target "next" are of type Int and shape (batch, Length). Output has the logits of each
// next token, and a sample's loss is its mean cross-entropy. The weights are named tokens.weight, positions.weight,
// block1.query.weight (inputs, outputs), block1.query.bias, block1.norm1.scale and so on, ending in output.bias.
func NewTransformer[T Float](t Transformer, batch int, seed uint64) (*Model, error) {
	if t.Blocks < 1 || t.Heads < 1 || t.Width%t.Heads != 0 {
		return nil, fmt.Errorf("models: a transformer needs at least one block, and heads that divide its width; got %+v", t)
	}
	b := transformer[T]{newBuilder[T](seed), t}
	b.fits("the attention", batch, t.Heads, t.Length, t.Length)
	b.fits("the widest layer", batch, t.Length, max(4*t.Width, t.Vocabulary))
	b.fits("the blocks' weights", t.Blocks, 12, t.Width, t.Width)
	tokens, next := b.variable("tokens", tensor.Int, batch, t.Length), b.variable("next", tensor.Int, batch, t.Length)
	x := b.binary(layers.Embedding, b.weight("tokens.weight", 0, embeddingDeviation, t.Vocabulary, t.Width), tokens)
	positions := b.weight("positions.weight", 0, embeddingDeviation, t.Length, t.Width)
	x = b.do(func() (*gorgonia.Node, error) { return gorgonia.BroadcastAdd(x, positions, nil, []byte{0}) })
	for i := 1; i <= t.Blocks && b.err == nil; i++ {
		x = b.block(fmt.Sprintf("block%d.", i), x)
	}
	logits := b.linear("output", b.norm("norm", x), 1, t.Width, t.Vocabulary)
	return b.model(tokens, next, logits, b.do(func() (*gorgonia.Node, error) { return layers.CrossEntropy(logits, next, nil) }))
}

const embeddingDeviation = 0.1

// transformer builds the parts of a Transformer.
type transformer[T Float] struct {
	*builder[T]
	Transformer
}

func (b transformer[T]) block(name string, x *gorgonia.Node) *gorgonia.Node {
	// Two branches a block add to x, so each starts smaller the more blocks there are.
	width, branch := b.Width, 1/float64(2*b.Blocks)
	h := b.norm(name+"norm1", x)
	query, key, value := b.linear(name+"query", h, 1, width, width), b.linear(name+"key", h, 1, width, width), b.linear(name+"value", h, 1, width, width)
	h = b.do(func() (*gorgonia.Node, error) { return layers.CausalAttention(query, key, value, b.Heads) })
	x = b.binary(gorgonia.Add, x, b.linear(name+"mix", h, branch, width, width))

	h = b.unary(layers.GELU, b.linear(name+"expand", b.norm(name+"norm2", x), 1, width, 4*width))
	return b.binary(gorgonia.Add, x, b.linear(name+"contract", h, branch, 4*width, width))
}

// linear applies a new weight of variance gain/(3·inputs), which at a gain of 1 is PyTorch's.
func (b transformer[T]) linear(name string, x *gorgonia.Node, gain float64, inputs, outputs int) *gorgonia.Node {
	weight, bias := b.weight(name+".weight", 0, math.Sqrt(gain/float64(3*inputs)), inputs, outputs), b.weight(name+".bias", 0, 0, outputs)
	return b.do(func() (*gorgonia.Node, error) { return layers.Linear(x, weight, bias) })
}

func (b transformer[T]) norm(name string, x *gorgonia.Node) *gorgonia.Node {
	scale, shift := b.weight(name+".scale", 1, 0, b.Width), b.weight(name+".shift", 0, 0, b.Width)
	return b.do(func() (*gorgonia.Node, error) { return layers.LayerNorm(x, scale, shift, 1e-5) })
}
