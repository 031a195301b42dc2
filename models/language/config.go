package language

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// An architecture is what a config.json says, in the terms that both families share.
type architecture struct {
	family
	vocabulary, context int
	blocks, width       int
	heads, keyHeads     int
	headWidth, inner    int
	epsilon             float64
	tied                bool // the output layer is the table of tokens
	attentionBias       bool
	feedForwardBias     bool
	frequencies         []float32 // of rotary positions; nil where positions are learnt
	begin, end          tokenIDs
}

// tokenIDs is one id or a list.
type tokenIDs []int

func (ids *tokenIDs) UnmarshalJSON(text []byte) error {
	if text[0] == '[' || text[0] == 'n' {
		return json.Unmarshal(text, (*[]int)(ids))
	}
	*ids = make(tokenIDs, 1)
	return json.Unmarshal(text, &(*ids)[0])
}

func parseConfig(content []byte) (a *architecture, err error) {
	var c struct {
		Type          string         `json:"model_type"`
		Architectures []string       `json:"architectures"`
		Quantization  map[string]any `json:"quantization_config"`
		OwnCode       map[string]any `json:"auto_map"`
		Begin         tokenIDs       `json:"bos_token_id"`
		End           tokenIDs       `json:"eos_token_id"`
	}
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	switch c.Type {
	case "gpt2":
		a, err = parseGPT2(content)
	case "llama":
		a, err = parseLlama(content)
	default:
		err = fmt.Errorf("the model_type %.60q is not implemented; basin has gpt2 and llama", c.Type)
	}
	switch {
	case err != nil:
		return nil, err
	case len(c.Architectures) > 0 && !slices.Contains(a.classes, c.Architectures[0]):
		return nil, fmt.Errorf("the architecture %.60q is not implemented; basin has %s", c.Architectures[0], a.classes[0])
	case c.Quantization != nil:
		return nil, errors.New("quantization_config is not implemented; use the model that this one was made from")
	case c.OwnCode != nil:
		return nil, errors.New("auto_map, which names Python code of the model's own, is not implemented")
	}
	outside := func(id int) bool { return id < 0 || id >= a.vocabulary }
	a.begin, a.end = slices.DeleteFunc(c.Begin, outside), slices.DeleteFunc(c.End, outside)
	return a, nil
}

func decode(content []byte, into any) error {
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

// only refuses a setting that has none of the values that are implemented.
func only[T comparable](setting string, value T, implemented ...T) error {
	if slices.Contains(implemented, value) {
		return nil
	}
	return fmt.Errorf("%s = %#v is not implemented", setting, value)
}

// Limits far above any real model's, which keep a damaged file from costing time or memory.
const (
	maxBlocks = 1 << 10
	maxSize   = 1 << 24
)

func within(setting string, value, most int) error {
	if value < 1 || value > most {
		return fmt.Errorf("%s must be from 1 to %d, not %d", setting, most, value)
	}
	return nil
}

// parseGPT2 starts from the defaults of transformers, as parseLlama does.
func parseGPT2(content []byte) (*architecture, error) {
	c := struct {
		Vocabulary     int     `json:"vocab_size"`
		Context        int     `json:"n_positions"`
		Width          int     `json:"n_embd"`
		Blocks         int     `json:"n_layer"`
		Heads          int     `json:"n_head"`
		Inner          int     `json:"n_inner"`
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
	c.Inner = cmp.Or(c.Inner, 4*c.Width)
	if err := cmp.Or(
		within("vocab_size", c.Vocabulary, maxSize), within("n_positions", c.Context, maxSize), within("n_embd", c.Width, maxSize),
		within("n_layer", c.Blocks, maxBlocks), within("n_head", c.Heads, c.Width), within("n_inner", c.Inner, maxSize),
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
		family: gpt2(), vocabulary: c.Vocabulary, context: c.Context, blocks: c.Blocks, width: c.Width, inner: c.Inner,
		heads: c.Heads, keyHeads: c.Heads, headWidth: c.Width / c.Heads, epsilon: c.Epsilon, tied: c.Tied,
		attentionBias: true, feedForwardBias: true,
	}, nil
}

func parseLlama(content []byte) (*architecture, error) {
	c := struct {
		Vocabulary      int     `json:"vocab_size"`
		Context         int     `json:"max_position_embeddings"`
		Width           int     `json:"hidden_size"`
		Blocks          int     `json:"num_hidden_layers"`
		Heads           int     `json:"num_attention_heads"`
		KeyHeads        int     `json:"num_key_value_heads"`
		HeadWidth       int     `json:"head_dim"`
		Inner           int     `json:"intermediate_size"`
		Epsilon         float64 `json:"rms_norm_eps"`
		Activation      string  `json:"hidden_act"`
		Tied            bool    `json:"tie_word_embeddings"`
		AttentionBias   bool    `json:"attention_bias"`
		FeedForwardBias bool    `json:"mlp_bias"`
		Interleaved     bool    `json:"rope_interleaved"`
		Theta           float64 `json:"rope_theta"`
		Share           float64 `json:"partial_rotary_factor"`
		Scaling         *rotary `json:"rope_scaling"`
		Rotary          *rotary `json:"rope_parameters"` // its name since transformers 5
	}{Vocabulary: 32000, Context: 2048, Width: 4096, Blocks: 32, Heads: 32, Inner: 11008, Epsilon: 1e-6, Activation: "silu", Theta: 10000, Share: 1}
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	r := cmp.Or(c.Scaling, c.Rotary, new(rotary))
	r.Type, r.Theta = cmp.Or(r.Type, r.OldType, "default"), cmp.Or(r.Theta, c.Theta)
	c.KeyHeads, c.HeadWidth = cmp.Or(c.KeyHeads, c.Heads), cmp.Or(c.HeadWidth, c.Width/max(c.Heads, 1))
	if err := cmp.Or(
		within("vocab_size", c.Vocabulary, maxSize), within("max_position_embeddings", c.Context, maxSize), within("hidden_size", c.Width, maxSize),
		within("num_hidden_layers", c.Blocks, maxBlocks), within("num_attention_heads", c.Heads, 1<<12), within("head_dim", c.HeadWidth, 1<<12),
		within("num_key_value_heads", c.KeyHeads, c.Heads), within("intermediate_size", c.Inner, maxSize),
		only("hidden_act", c.Activation, "silu", "swish"), only("rope_interleaved", c.Interleaved, false),
		only("partial_rotary_factor", cmp.Or(r.Share, c.Share), 1), only("rope_type", r.Type, "default", "linear", "llama3"),
	); err != nil {
		return nil, err
	}
	if c.Heads%c.KeyHeads != 0 || c.HeadWidth%2 != 0 {
		return nil, errors.New("num_key_value_heads must divide num_attention_heads, and head_dim must be even")
	}
	frequencies, err := r.frequencies(c.HeadWidth)
	return &architecture{
		family: llama(), vocabulary: c.Vocabulary, context: c.Context, blocks: c.Blocks, width: c.Width, inner: c.Inner,
		heads: c.Heads, keyHeads: c.KeyHeads, headWidth: c.HeadWidth, epsilon: c.Epsilon, tied: c.Tied,
		attentionBias: c.AttentionBias, feedForwardBias: c.FeedForwardBias, frequencies: frequencies,
	}, err
}

type rotary struct {
	Type       string  `json:"rope_type"`
	OldType    string  `json:"type"`
	Theta      float64 `json:"rope_theta"`
	Share      float64 `json:"partial_rotary_factor"`
	Factor     float64 `json:"factor"`
	Low        float64 `json:"low_freq_factor"`
	High       float64 `json:"high_freq_factor"`
	OldContext float64 `json:"original_max_position_embeddings"`
}

// frequencies returns the angle that each pair of a head's features turns by from one position to the next.
func (r *rotary) frequencies(headWidth int) ([]float32, error) {
	if r.Theta <= 0 || r.Type != "default" && r.Factor <= 0 || r.Type == "llama3" && (r.High <= r.Low || r.OldContext <= 0) {
		return nil, fmt.Errorf("the settings of rope_type %q are missing or out of range", r.Type)
	}
	all := make([]float32, headWidth/2)
	for i := range all {
		f := math.Pow(r.Theta, -2*float64(i)/float64(headWidth))
		switch r.Type {
		case "linear":
			f /= r.Factor
		case "llama3": // slows the waves that are long beside the old context, and blends those between
			kept := min(1, max(0, (r.OldContext*f/(2*math.Pi)-r.Low)/(r.High-r.Low)))
			f *= kept + (1-kept)/r.Factor
		}
		all[i] = float32(f)
	}
	return all, nil
}
