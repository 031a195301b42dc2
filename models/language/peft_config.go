package language

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A peftConfig is an adapter_config.json.
type peftConfig struct {
	Type       string `json:"peft_type"`
	Task       string `json:"task_type"`
	Base       string `json:"base_model_name_or_path"`
	Revision   string `json:"revision"`
	Bias       string `json:"bias"`
	Rank       int    `json:"r"`
	Stabilised bool   `json:"use_rslora"`

	Alpha    float64      `json:"lora_alpha"`
	Ranks    modulePairs  `json:"rank_pattern"`
	Alphas   modulePairs  `json:"alpha_pattern"`
	Targets  moduleFilter `json:"target_modules"`
	Excluded moduleFilter `json:"exclude_modules"`
	Blocks   tokenIDs     `json:"layers_to_transform"` // one or a list, as ids are
}

// understood reports whether a setting is one of peftConfig's, or leaves the result of a saved adapter alone.
func understood(setting string, value json.RawMessage) bool {
	switch setting {
	case "peft_type", "task_type", "base_model_name_or_path", "revision", "bias", "r", "use_rslora", "lora_alpha",
		"rank_pattern", "alpha_pattern", "target_modules", "exclude_modules", "layers_to_transform":
		return true
	case "auto_mapping", "peft_version", "inference_mode", "lora_dropout", "fan_in_fan_out", "layers_pattern",
		"megatron_core", "qalora_group_size", "eva_config", "runtime_config", "ensure_weight_tying":
		return true
	case "init_lora_weights": // others, such as PiSSA, also change the pretrained weights
		return slices.Contains([]string{"true", "false", `"gaussian"`, `"eva"`, `"orthogonal"`}, string(value))
	}
	return slices.Contains([]string{"null", "false", "{}", "[]"}, string(value))
}

// parsePEFT starts from the defaults of peft. It refuses any setting that is on and unknown, as each variant of LoRA adds one.
func parsePEFT(content []byte) (*peftConfig, error) {
	c, settings := &peftConfig{Rank: 8, Alpha: 8, Bias: "none"}, map[string]json.RawMessage{}
	if err := cmp.Or(decode(content, &settings), decode(content, c)); err != nil {
		return nil, err
	}
	if err := cmp.Or(only("peft_type", c.Type, "LORA"), only("task_type", c.Task, "CAUSAL_LM", ""), only("bias", c.Bias, "none")); err != nil {
		return nil, err
	}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		var value bytes.Buffer
		if _ = json.Compact(&value, settings[setting]); !understood(setting, value.Bytes()) { // it has been parsed
			return nil, fmt.Errorf("%.60s = %.60s is not implemented; merge_and_unload in peft makes a model that basin opens", setting, &value)
		}
	}
	return c, nil
}

// adapts reports whether peft gives an adapter to a module of a block.
func (c *peftConfig) adapts(block int, module string) bool {
	inBlocks := len(c.Blocks) == 0 || slices.Contains(c.Blocks, block) || slices.Contains(c.Targets.names, module)
	return c.Targets.matches(module) && !c.Excluded.matches(module) && inBlocks
}

// sizes returns the rank of a module's adapter, and the factor of its B·A.
func (c *peftConfig) sizes(module string) (rank int, scale float64) {
	r, alpha := c.Ranks.find(module, float64(c.Rank)), c.Alphas.find(module, c.Alpha)
	if c.Stabilised {
		return int(r), alpha / math.Sqrt(r)
	}
	return int(r), alpha / r
}

// A moduleFilter is a list of the ends of modules' names, or one pattern for the whole name.
type moduleFilter struct {
	names   []string
	pattern *regexp.Regexp
}

func (f *moduleFilter) UnmarshalJSON(text []byte) (err error) {
	var pattern string
	if text[0] != '"' {
		return json.Unmarshal(text, &f.names)
	} else if err := json.Unmarshal(text, &pattern); err != nil {
		return err
	} else if pattern == "all-linear" {
		pattern = ".*"
	}
	if f.pattern, err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
		return fmt.Errorf("target_modules or exclude_modules has a pattern that basin cannot read; list the names instead: %w", err)
	}
	return nil
}

func (f moduleFilter) matches(module string) bool {
	return f.pattern != nil && f.pattern.MatchString(module) ||
		slices.ContainsFunc(f.names, func(name string) bool { return strings.HasSuffix("."+module, "."+name) })
}

// modulePairs give a value to the modules whose names end in a pattern. The first that matches counts.
type modulePairs []modulePair

type modulePair struct {
	pattern *regexp.Regexp
	value   float64
}

func (pairs *modulePairs) UnmarshalJSON(text []byte) error {
	in := json.NewDecoder(bytes.NewReader(text))
	if first, _ := in.Token(); first != nil && first != json.Delim('{') {
		return errors.New("rank_pattern and alpha_pattern must be objects")
	}
	for in.More() {
		var pair modulePair
		key, err := in.Token()
		if err == nil {
			pair.pattern, err = regexp.Compile(fmt.Sprintf(`^(.*\.)?(%s)$`, key))
		}
		if err = cmp.Or(err, in.Decode(&pair.value)); err != nil {
			return fmt.Errorf("rank_pattern or alpha_pattern: %w", err)
		}
		*pairs = append(*pairs, pair)
	}
	return nil
}

func (pairs modulePairs) find(module string, otherwise float64) float64 {
	if i := slices.IndexFunc(pairs, func(p modulePair) bool { return p.pattern.MatchString(module) }); i >= 0 {
		return pairs[i].value
	}
	return otherwise
}
