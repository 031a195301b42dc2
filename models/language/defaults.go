package language

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Decoding returns what the model's generation_config.json asks for, as transformers reads it. The Limit is 0 if it
// names none. ignored lists its settings that would change an answer there, and that are not implemented.
func (p *Pretrained) Decoding() (d Decoding, ignored []string, err error) {
	c := struct {
		Sample      bool    `json:"do_sample"`
		Temperature float64 `json:"temperature"`
		TopK        int     `json:"top_k"`
		TopP        float64 `json:"top_p"`
		MinP        float64 `json:"min_p"`
		Penalty     float64 `json:"repetition_penalty"`
		Limit       int     `json:"max_new_tokens"`
	}{Temperature: 1, TopK: 50}
	var all map[string]json.RawMessage
	if err := cmp.Or(p.files.decode(generationFile, &c), p.files.decode(generationFile, &all)); err != nil {
		return d, nil, fmt.Errorf("the model %s: %w", p.Name, err)
	}
	d = Decoding{Limit: max(0, c.Limit), Sampling: Sampling{RepetitionPenalty: c.Penalty, TopK: max(0, c.TopK), TopP: c.TopP, MinP: c.MinP}}
	if c.Sample {
		d.Temperature = c.Temperature
	}
	if err := d.Check(); err != nil {
		return d, nil, fmt.Errorf("the model %s: %s: %w", p.Name, generationFile, err)
	}
	for name, off := range map[string]float64{
		"num_beams": 1, "typical_p": 1, "no_repeat_ngram_size": 0, "min_length": 0, "min_new_tokens": 0, "penalty_alpha": 0, "epsilon_cutoff": 0, "eta_cutoff": 0,
		"bad_words_ids": 0, "suppress_tokens": 0, "begin_suppress_tokens": 0, "sequence_bias": 0, "stop_strings": 0, "forced_eos_token_id": 0,
	} {
		if value := off; all[name] != nil && (json.Unmarshal(all[name], &value) != nil || value != off) {
			ignored = append(ignored, name)
		}
	}
	slices.Sort(ignored)
	return d, ignored, nil
}
