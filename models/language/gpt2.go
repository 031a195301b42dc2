package language

import (
	"cmp"
	"fmt"

	"github.com/basinopt/basin/models/internal/expr"
	"github.com/basinopt/basin/models/layers"
)

// gpt2 has learnt positions, LayerNorm and a GELU layer. One module holds its query, key and value.
func gpt2() family {
	return family{
		classes: []string{"GPT2LMHeadModel", "GPT2Model"}, prefix: "transformer.", tokenTable: "wte.weight", positionTable: "wpe.weight",
		block: "h.%d.", norms: [2]string{"ln_1", "ln_2"}, finalNorm: "ln_f", layerNorm: true, activation: layers.GELU,
		tokenizerClass: "GPT2Tokenizer",
		modules: map[string]string{
			expr.Query: "attn.c_attn", expr.Key: "attn.c_attn", expr.Value: "attn.c_attn", expr.Output: "attn.c_proj", expr.Up: "mlp.c_fc", expr.Down: "mlp.c_proj",
		},
	}
}

// parseGPT2 starts from the defaults of transformers.
func parseGPT2(content []byte) (*architecture, error) {
	c := struct {
		Vocabulary     int     `json:"vocab_size"`
		Context        int     `json:"n_positions"`
		Width          int     `json:"n_embd"`
		Blocks         int     `json:"n_layer"`
		Heads          int     `json:"n_head"`
		Intermediate   int     `json:"n_inner"`
		Epsilon        float64 `json:"layer_norm_epsilon"`
		Activation     string  `json:"activation_function"`
		Tied           bool    `json:"tie_word_embeddings"`
		Scaled         bool    `json:"scale_attn_weights"`
		ScaledByDepth  bool    `json:"scale_attn_by_inverse_layer_idx"`
		CrossAttention bool    `json:"add_cross_attention"`
	}{Vocabulary: 50257, Context: 1024, Width: 768, Blocks: 12, Heads: 12, Epsilon: 1e-5, Activation: "gelu_new", Tied: true, Scaled: true}
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	c.Intermediate = cmp.Or(c.Intermediate, 4*c.Width)
	if err := cmp.Or(
		within("vocab_size", c.Vocabulary, maxSize), within("n_positions", c.Context, maxSize), within("n_embd", c.Width, maxSize),
		within("n_layer", c.Blocks, maxBlocks), within("n_head", c.Heads, c.Width), within("n_inner", c.Intermediate, maxSize),
		only("activation_function", c.Activation, "gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
		only("scale_attn_weights", c.Scaled, true), only("scale_attn_by_inverse_layer_idx", c.ScaledByDepth, false),
		only("add_cross_attention", c.CrossAttention, false),
	); err != nil {
		return nil, err
	}
	if c.Width%c.Heads != 0 {
		return nil, fmt.Errorf("n_head = %d does not divide n_embd = %d", c.Heads, c.Width)
	}
	return &architecture{
		family: gpt2(), vocabulary: c.Vocabulary, context: c.Context, blocks: c.Blocks, width: c.Width, tableWidth: c.Width, intermediate: c.Intermediate,
		heads: c.Heads, kvHeads: c.Heads, headWidth: c.Width / c.Heads, epsilon: c.Epsilon, tied: c.Tied,
		qkvBias: true, outputBias: true, feedForwardBias: true,
	}, nil
}
