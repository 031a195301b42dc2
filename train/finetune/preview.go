package finetune

import (
	"fmt"
	"strings"

	"github.com/basinopt/basin/models/language"
)

// preview shows a row as the model sees it, with brackets around what is trained.
func (p *Problem) preview(s *sheet) string {
	place := fmt.Sprintf("%s: %s, as the model sees it", s.path, s.Place(s.records[0].row))
	if p.rows == nil {
		return fmt.Sprintf("%s: %q", place, abridge(p.pretrained.Decode(p.prompts[0].Tokens)))
	}
	e := p.rows[0]
	text := abridge(p.pretrained.Decode(e.Prompt))
	for i, ids := range stretches(e) {
		if stretch := abridge(p.pretrained.Decode(ids)); i%2 == 0 {
			text += "⟦" + stretch + "⟧"
		} else {
			text += stretch
		}
	}
	return fmt.Sprintf("%s, with the trained part in ⟦ ⟧:\n  %q", place, text)
}

// stretches divides the right answer into tokens that are trained and tokens that are given, by turns.
func stretches(e language.Example) (all [][]int) {
	answer, start := e.Answers[e.Right], 0
	for i := 1; i < len(e.Given); i++ {
		if e.Given[i] != e.Given[i-1] {
			all, start = append(all, answer[start:i]), i
		}
	}
	return append(all, answer[start:])
}

func abridge(text string) string {
	const half = 200
	if len(text) <= 3*half {
		return text
	}
	return strings.ToValidUTF8(text[:half]+" … "+text[len(text)-half:], "")
}
