package language

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/models/language/internal/tokenizer"
)

// A Part is a stretch of one text:
//
//	Text  string
//	Plain bool // keeps what looks like a special token, such as <|endoftext|>, as ordinary text
type Part = tokenizer.Part

// Encode returns the ids of the text that the parts make together, after any that the tokenizer puts before every text,
// unless the text begins with those itself. An empty text gives the model's token for a beginning.
func (p *Pretrained) Encode(parts ...Part) ([]int, error) {
	ids, err := p.tokenizer.Encode(parts...)
	if err != nil {
		return nil, err
	}
	if prefix := p.tokenizer.Prefix; !slices.Equal(prefix, ids[:min(len(prefix), len(ids))]) {
		ids = slices.Concat(prefix, ids)
	}
	if len(ids) == 0 && len(p.begin) > 0 {
		ids = append(ids, p.begin[0])
	}
	return ids, p.checkTokens(ids)
}

func (p *Pretrained) checkTokens(ids []int) error {
	if i := slices.IndexFunc(ids, func(id int) bool { return id < 0 || id >= p.vocabulary }); i >= 0 {
		return fmt.Errorf("the token %d is outside the model's vocabulary of %d", ids[i], p.vocabulary)
	}
	return nil
}

// Decode returns the text of ids.
func (p *Pretrained) Decode(ids []int) string { return p.tokenizer.Decode(ids) }

// Specials returns the special tokens that a text spells.
func (p *Pretrained) Specials(text string) (tokens []string) {
	for _, match := range p.tokenizer.Specials(text) {
		tokens = append(tokens, text[match[0]:match[1]])
	}
	return tokens
}

// End returns the token that ends a text, if the model has one.
func (p *Pretrained) End() (id int, ok bool) {
	if len(p.endings) == 0 {
		return 0, false
	}
	return p.endings[0], true
}

// Stops returns the tokens that end an answer: each that one of the model's files names, and the one with which
// its chat template ends a reply. Do not change the list.
func (p *Pretrained) Stops() []int { return p.stops() }

// Ends reports whether a token is among the Stops.
func (p *Pretrained) Ends(id int) bool { return slices.Contains(p.stops(), id) }
