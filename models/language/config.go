package language

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// An architecture is what a config.json says, in the terms that all families share.
type architecture struct {
	family
	vocabulary, context     int
	blocks, width           int
	tableWidth              int // of the table of tokens and the output layer
	heads, kvHeads          int
	headWidth, intermediate int
	epsilon                 float64
	tied                    bool // the output layer is the table of tokens
	postNorm                bool // each norm follows its sum
	qkvBias, outputBias     bool
	feedForwardBias         bool
	frequencies             []float32 // of rotary positions; nil where positions are learnt
	begin, end              tokenIDs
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
	case "opt":
		a, err = parseOPT(content)
	case "qwen2":
		a, err = parseQwen2(content)
	case "qwen3":
		a, err = parseQwen3(content)
	default:
		err = fmt.Errorf("the model_type %.60q is not implemented; basin has gpt2, llama, opt, qwen2 and qwen3", c.Type)
	}
	switch {
	case err != nil:
		return nil, err
	case len(c.Architectures) > 0 && !slices.Contains(a.classes, c.Architectures[0]):
		return nil, fmt.Errorf("the architecture %.60q is not implemented; basin has %s", c.Architectures[0], a.classes[0])
	case c.Quantization != nil:
		return nil, errors.New("quantization_config is not implemented; use the model that this one was made from")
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
