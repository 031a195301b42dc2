package language

import (
	"cmp"
	"errors"

	"github.com/basinopt/basin/models/internal/expr"
	"github.com/basinopt/basin/models/layers"
)

// llama has rotary positions, RMSNorm, grouped-query attention and a SwiGLU layer.
func llama() family {
	return family{
		classes: []string{"LlamaForCausalLM", "LlamaModel", "LLaMAForCausalLM"}, prefix: "model.", tokenTable: "embed_tokens.weight",
		block: "layers.%d.", norms: [2]string{"input_layernorm", "post_attention_layernorm"}, finalNorm: "norm", outputsFirst: true, activation: layers.SiLU,
		modules: map[string]string{
			expr.Query: "self_attn.q_proj", expr.Key: "self_attn.k_proj", expr.Value: "self_attn.v_proj", expr.Output: "self_attn.o_proj",
			expr.Gate: "mlp.gate_proj", expr.Up: "mlp.up_proj", expr.Down: "mlp.down_proj",
		},
	}
}

type llamaConfig struct {
	Vocabulary      int           `json:"vocab_size"`
	Context         int           `json:"max_position_embeddings"`
	Width           int           `json:"hidden_size"`
	Blocks          int           `json:"num_hidden_layers"`
	Heads           int           `json:"num_attention_heads"`
	KVHeads         int           `json:"num_key_value_heads"`
	HeadWidth       int           `json:"head_dim"`
	Intermediate    int           `json:"intermediate_size"`
	Epsilon         float64       `json:"rms_norm_eps"`
	Activation      string        `json:"hidden_act"`
	Tied            bool          `json:"tie_word_embeddings"`
	AttentionBias   bool          `json:"attention_bias"`
	FeedForwardBias bool          `json:"mlp_bias"`
	Interleaved     bool          `json:"rope_interleaved"`
	Theta           float64       `json:"rope_theta"`
	Share           float64       `json:"partial_rotary_factor"`
	Scaling         *ropeSettings `json:"rope_scaling"`
	Rotary          *ropeSettings `json:"rope_parameters"` // its name since transformers 5
}

// llamaDefaults are those of transformers.
func llamaDefaults() llamaConfig {
	return llamaConfig{Vocabulary: 32000, Context: 2048, Width: 4096, Blocks: 32, Heads: 32, Intermediate: 11008, Epsilon: 1e-6, Activation: "silu", Theta: 10000, Share: 1}
}

func parseLlama(content []byte) (*architecture, error) {
	c := llamaDefaults()
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	return c.architecture()
}

func (c llamaConfig) architecture() (*architecture, error) {
	r := cmp.Or(c.Scaling, c.Rotary, new(ropeSettings))
	r.Type, r.Theta = cmp.Or(r.Type, r.OldType, "default"), cmp.Or(r.Theta, c.Theta)
	c.KVHeads, c.HeadWidth = cmp.Or(c.KVHeads, c.Heads), cmp.Or(c.HeadWidth, c.Width/max(c.Heads, 1))
	if err := cmp.Or(
		within("vocab_size", c.Vocabulary, maxSize), within("max_position_embeddings", c.Context, maxSize), within("hidden_size", c.Width, maxSize),
		within("num_hidden_layers", c.Blocks, maxBlocks), within("num_attention_heads", c.Heads, 1<<12), within("head_dim", c.HeadWidth, 1<<12),
		within("num_key_value_heads", c.KVHeads, c.Heads), within("intermediate_size", c.Intermediate, maxSize),
		only("hidden_act", c.Activation, "silu", "swish"), only("rope_interleaved", c.Interleaved, false),
		only("partial_rotary_factor", cmp.Or(r.Share, c.Share), 1), only("rope_type", r.Type, "default", "linear", "llama3"),
	); err != nil {
		return nil, err
	}
	if c.Heads%c.KVHeads != 0 || c.HeadWidth%2 != 0 {
		return nil, errors.New("num_key_value_heads must divide num_attention_heads, and head_dim must be even")
	}
	frequencies, err := r.frequencies(c.HeadWidth)
	return &architecture{
		family: llama(), vocabulary: c.Vocabulary, context: c.Context, blocks: c.Blocks, width: c.Width, tableWidth: c.Width, intermediate: c.Intermediate,
		heads: c.Heads, kvHeads: c.KVHeads, headWidth: c.HeadWidth, epsilon: c.Epsilon, tied: c.Tied,
		qkvBias: c.AttentionBias, outputBias: c.AttentionBias, feedForwardBias: c.FeedForwardBias, frequencies: frequencies,
	}, err
}
