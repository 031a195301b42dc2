package language

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/models/language/internal/tokenizer"
)

// A FirstTokenizer gives the tokens of version 1 of finetune.json, which knew only tokenizer.json and config.json.
type FirstTokenizer struct {
	// Prefix goes before every text, and End after an answer. Either may be empty.
	Prefix, End []int

	model     *Pretrained
	tokenizer *tokenizer.Tokenizer
}

// FirstTokenizer is for package finetune, to keep what was trained with those tokens working.
func (p *Pretrained) FirstTokenizer() (*FirstTokenizer, error) {
	if p.files[tokenizerFile] == nil {
		return nil, errors.New("the model has no " + tokenizerFile)
	}
	t, err := tokenizer.Parse(p.files[tokenizerFile], tokenizer.Settings{})
	if err != nil {
		return nil, err
	}
	return &FirstTokenizer{t.Prefix, p.end[:min(1, len(p.end))], p, t}, nil
}

// Encode is as Pretrained's, but always adds the Prefix.
func (t *FirstTokenizer) Encode(parts ...Part) ([]int, error) {
	ids, err := t.tokenizer.Encode(parts...)
	if ids = slices.Concat(t.Prefix, ids); len(ids) == 0 && len(t.model.begin) > 0 {
		ids = append(ids, t.model.begin[0])
	}
	return ids, errors.Join(err, t.model.checkTokens(ids))
}
