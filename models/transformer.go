package models

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/internal/expr"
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
	b := transformer{newBuilder[T](seed), t}
	b.rebatch = func(batch int) (*Model, error) { return NewTransformer[T](t, batch, seed) }
	b.fits("the attention", batch, t.Heads, t.Length, t.Length)
	b.fits("the widest layer", batch, t.Length, max(4*t.Width, t.Vocabulary))
	b.fits("the blocks' weights", t.Blocks, 12, t.Width, t.Width)
	tokens, next := b.variable("tokens", tensor.Int, batch, t.Length), b.variable("next", tensor.Int, batch, t.Length)
	x := b.Binary(layers.Embedding, b.weight("tokens.weight", 0, embeddingDeviation, t.Vocabulary, t.Width), tokens)
	positions := b.weight("positions.weight", 0, embeddingDeviation, t.Length, t.Width)
	x = b.Do(func() (*gorgonia.Node, error) { return gorgonia.BroadcastAdd(x, positions, nil, []byte{0}) })
	for i := 1; i <= t.Blocks && b.Err == nil; i++ {
		x = b.block(fmt.Sprintf("block%d.", i), x)
	}
	b.hidden = b.weights[min(2, len(b.weights)):]
	logits := b.linear("output", b.norm("norm", x), 1, t.Width, t.Vocabulary)
	return b.model(tokens, next, logits, b.Do(func() (*gorgonia.Node, error) { return layers.CrossEntropy(logits, next, nil) }))
}

const embeddingDeviation = 0.1

// transformer builds the parts of a Transformer.
type transformer struct {
	*builder
	Transformer
}

func (b transformer) block(name string, x *gorgonia.Node) *gorgonia.Node {
	// Two branches a block add to x, so each starts smaller the more blocks there are.
	width, branch := b.Width, 1/float64(2*b.Blocks)
	linear := func(layer string, x *gorgonia.Node) *gorgonia.Node {
		switch layer {
		case expr.Output:
			return b.linear(name+"mix", x, branch, width, width)
		case expr.Up:
			return b.linear(name+"expand", x, 1, width, 4*width)
		case expr.Down:
			return b.linear(name+"contract", x, branch, 4*width, width)
		}
		return b.linear(name+layer, x, 1, width, width)
	}
	return b.Block(expr.Block{
		Norm:   func(which int, x *gorgonia.Node) *gorgonia.Node { return b.norm(fmt.Sprint(name, "norm", which+1), x) },
		Linear: linear,
		Attend: func(x, h *gorgonia.Node) (_, _ *gorgonia.Node) {
			query, key, value := linear(expr.Query, h), linear(expr.Key, h), linear(expr.Value, h)
			return x, b.Do(func() (*gorgonia.Node, error) { return layers.CausalAttention(query, key, value, b.Heads) })
		},
		Activation: layers.GELU,
	}, x)
}

// linear applies a new weight of variance gain/(3·inputs), which at a gain of 1 is PyTorch's.
func (b transformer) linear(name string, x *gorgonia.Node, gain float64, inputs, outputs int) *gorgonia.Node {
	weight, bias := b.weight(name+".weight", 0, math.Sqrt(gain/float64(3*inputs)), inputs, outputs), b.weight(name+".bias", 0, 0, outputs)
	return b.Do(func() (*gorgonia.Node, error) { return layers.Linear(x, weight, bias) })
}

func (b transformer) norm(name string, x *gorgonia.Node) *gorgonia.Node {
	scale, shift := b.weight(name+".scale", 1, 0, b.Width), b.weight(name+".shift", 0, 0, b.Width)
	return b.Do(func() (*gorgonia.Node, error) { return layers.LayerNorm(x, scale, shift, 1e-5) })
}
