package language

import (
	"fmt"

	"github.com/basinopt/basin/models/language/internal/tokenizer"
)

// parseText reads the tokenizer from the model's files.
func (p *Pretrained) parseText() (err error) {
	if p.tokenizer, err = tokenizer.Parse(p.files[tokenizerFile]); err != nil {
		return fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	return nil
}
