package language

import (
	"errors"
	"slices"
)

// parseQwen2 reads a Llama whose queries, keys and values have biases.
func parseQwen2(content []byte) (*architecture, error) {
	a, err := parseQwen(content, 0)
	if err != nil {
		return nil, err
	}
	a.classes, a.qkvBias, a.outputBias = []string{"Qwen2ForCausalLM", "Qwen2Model"}, true, false
	return a, nil
}

// parseQwen reads what Qwen2 and Qwen3 share, from the defaults of transformers.
func parseQwen(content []byte, headWidth int) (*architecture, error) {
	c := struct {
		llamaConfig
		Sliding    bool     `json:"use_sliding_window"`
		FullBlocks int      `json:"max_window_layers"` // those above them slide
		Attention  []string `json:"layer_types"`
	}{llamaConfig: llamaDefaults(), FullBlocks: 28}
	c.Vocabulary, c.Context, c.Intermediate, c.HeadWidth = 151936, 32768, 22016, headWidth
	if err := decode(content, &c); err != nil {
		return nil, err
	}
	if c.Sliding && c.FullBlocks < c.Blocks || slices.ContainsFunc(c.Attention, func(kind string) bool { return kind != "full_attention" }) {
		return nil, errors.New("sliding attention, which use_sliding_window or layer_types asks for, is not implemented")
	}
	c.FeedForwardBias = false
	return c.architecture()
}
