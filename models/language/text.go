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

// Encode returns the ids of the text that the parts make together, after any that the tokenizer puts before every text.
// An empty text gives the model's token for a beginning.
func (p *Pretrained) Encode(parts ...Part) ([]int, error) {
	ids, err := p.tokenizer.Encode(parts...)
	if err != nil {
		return nil, err
	}
	if ids = slices.Concat(p.tokenizer.Prefix, ids); len(ids) == 0 && len(p.begin) > 0 {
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

// Cut returns at most n of the ids that Encode gave. It drops tokens from the left, but not those that begin every text.
func (p *Pretrained) Cut(ids []int, n int) []int {
	if len(ids) <= n {
		return ids
	}
	kept := max(0, min(len(p.tokenizer.Prefix), n-1))
	return slices.Concat(ids[:kept], ids[len(ids)-n+kept:])
}

// End returns the token that ends a text, if the model has one.
func (p *Pretrained) End() (id int, ok bool) {
	if len(p.end) == 0 {
		return 0, false
	}
	return p.end[0], true
}
