package language

import (
	"cmp"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models/internal/expr"
)

// opt has learnt positions that count from 2, LayerNorm and a ReLU layer.
func opt() family {
	return family{
		classes: []string{"OPTForCausalLM", "OPTModel"}, prefix: "model.", tokenTable: "decoder.embed_tokens.weight",
		positionTable: "decoder.embed_positions.weight", firstPosition: 2,
		block: "decoder.layers.%d.", norms: [2]string{"self_attn_layer_norm", "final_layer_norm"}, finalNorm: "decoder.final_layer_norm",
		layerNorm: true, outputsFirst: true, activation: gorgonia.Rectify, tokenizerClass: "GPT2Tokenizer",
		modules: map[string]string{
			expr.Query: "self_attn.q_proj", expr.Key: "self_attn.k_proj", expr.Value: "self_attn.v_proj", expr.Output: "self_attn.out_proj",
			expr.Up: "fc1", expr.Down: "fc2",
		},
	}
}

// parseOPT starts from the defaults of transformers. In opt-350m the norms follow the sums, and the table of tokens is
// narrower than the blocks.
func parseOPT(content []byte) (*architecture, error) {
	c := struct {
		Vocabulary   int    `json:"vocab_size"`
		Context      int    `json:"max_position_embeddings"`
		Width        int    `json:"hidden_size"`
		TableWidth   int    `json:"word_embed_proj_dim"`
		Blocks       int    `json:"num_hidden_layers"`
		Heads        int    `json:"num_attention_heads"`
		Intermediate int    `json:"ffn_dim"`
		Activation   string `json:"activation_function"`
		Tied         bool   `json:"tie_word_embeddings"`
		PreNorm      bool   `json:"do_layer_norm_before"`
		NoFinalNorm  bool   `json:"_remove_final_layer_norm"`
		Biased       bool   `json:"enable_bias"`
		Affine       bool   `json:"layer_norm_elementwise_affine"`
	}{Vocabulary: 50272, Context: 2048, Width: 768, Blocks: 12, Heads: 12, Intermediate: 3072, Activation: "relu", Tied: true, PreNorm: true, Biased: true, Affine: true}
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	c.TableWidth = cmp.Or(c.TableWidth, c.Width)
	if err := cmp.Or(
		within("vocab_size", c.Vocabulary, maxSize), within("max_position_embeddings", c.Context, maxSize), within("hidden_size", c.Width, maxSize),
		within("word_embed_proj_dim", c.TableWidth, maxSize), within("num_hidden_layers", c.Blocks, maxBlocks),
		within("num_attention_heads", c.Heads, c.Width), within("ffn_dim", c.Intermediate, maxSize),
		only("activation_function", c.Activation, "relu"), only("layer_norm_elementwise_affine", c.Affine, true),
	); err != nil {
		return nil, err
	}
	if c.Width%c.Heads != 0 {
		return nil, fmt.Errorf("num_attention_heads = %d does not divide hidden_size = %d", c.Heads, c.Width)
	}
	a := &architecture{
		family: opt(), vocabulary: c.Vocabulary, context: c.Context, blocks: c.Blocks, width: c.Width, tableWidth: c.TableWidth,
		intermediate: c.Intermediate, heads: c.Heads, kvHeads: c.Heads, headWidth: c.Width / c.Heads, epsilon: 1e-5, tied: c.Tied,
		qkvBias: c.Biased, outputBias: c.Biased, feedForwardBias: c.Biased, postNorm: !c.PreNorm,
	}
	if a.postNorm || c.NoFinalNorm {
		a.finalNorm = ""
	}
	if c.TableWidth != c.Width {
		a.projectIn, a.projectOut = "decoder.project_in", "decoder.project_out"
	}
	return a, nil
}
