package models

import (
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

// A Recurrent describes a small language model: an embedding, one LSTM and a dense output layer.
type Recurrent struct {
	Vocabulary int // distinct tokens
	Length     int // tokens in a sample
	Width      int // features of a token, and units of the LSTM
}

// NewRecurrent builds the model for batches of the given size, with the nodes and the loss of [NewTransformer].
// Each sample starts from a state of zeros. The weights are named tokens.weight, lstm.input, lstm.recurrent,
// lstm.bias, output.weight and output.bias, and are drawn with PyTorch's variances.
func NewRecurrent[T Float](r Recurrent, batch int, seed uint64) (*Model, error) {
	b := newBuilder[T](seed)
	b.rebatch = func(batch int) (*Model, error) { return NewRecurrent[T](r, batch, seed) }
	b.fits("the widest layer", batch, r.Length, max(4*r.Width, r.Vocabulary))
	tokens, next := b.variable("tokens", tensor.Int, batch, r.Length), b.variable("next", tensor.Int, batch, r.Length)
	x := b.Binary(layers.Embedding, b.weight("tokens.weight", 0, 1, r.Vocabulary, r.Width), tokens)
	deviation := 1 / math.Sqrt(float64(3*r.Width))
	lstm := layers.LSTM{
		Input:     b.weight("lstm.input", 0, deviation, r.Width, 4*r.Width),
		Recurrent: b.weight("lstm.recurrent", 0, deviation, r.Width, 4*r.Width),
		Bias:      b.weight("lstm.bias", 0, deviation, 4*r.Width),
	}
	x = b.Do(func() (*gorgonia.Node, error) {
		hidden, _, err := lstm.Run(x, layers.State{})
		return hidden, err
	})
	weight, bias := b.weight("output.weight", 0, deviation, r.Width, r.Vocabulary), b.weight("output.bias", 0, deviation, r.Vocabulary)
	logits := b.Do(func() (*gorgonia.Node, error) { return layers.Linear(x, weight, bias) })
	return b.model(tokens, next, logits, b.Do(func() (*gorgonia.Node, error) { return layers.CrossEntropy(logits, next, nil) }))
}
