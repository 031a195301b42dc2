package finetune

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
)

// A template is text in which {column} stands for a cell, and {{ and }} for braces.
type template struct {
	texts   []string // before each cell, and after the last
	columns []int
}

func parseTemplate(text string, file *datasets.Text) (t template, err error) {
	var literal strings.Builder
	for rest := text; rest != ""; {
		switch name, after, closed := strings.Cut(rest[1:], "}"); {
		case strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "}}"):
			literal.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '}' || rest[0] == '{' && (!closed || name == "" || strings.Contains(name, "{")):
			return t, fmt.Errorf("%.80q has a brace that encloses no column; for the brace itself, write it twice", text)
		case rest[0] == '{':
			column, err := file.Column(name)
			if err != nil {
				return t, fmt.Errorf("{%.60s}: %w", name, err)
			}
			t.texts, t.columns, rest = append(t.texts, literal.String()), append(t.columns, column), after
			literal.Reset()
		default:
			literal.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	t.texts = append(t.texts, literal.String())
	return t, nil
}

// fill puts a row's cells in. They are not searched for braces, nor for special tokens.
func (t template) fill(row []string) (parts []language.Part) {
	for i, text := range t.texts {
		if parts = append(parts, language.Part{Text: text}); i < len(t.columns) {
			parts = append(parts, language.Part{Text: row[t.columns[i]], Plain: true})
		}
	}
	return slices.DeleteFunc(parts, func(p language.Part) bool { return p.Text == "" })
}

// trimEnd takes one space off the end of a prompt. A tokenizer gives a space to the word after it, so the answer must have it.
func trimEnd(prompt []language.Part) []language.Part {
	if last := len(prompt) - 1; last >= 0 {
		prompt[last].Text = strings.TrimSuffix(prompt[last].Text, " ")
	}
	return prompt
}

// joined returns a prompt that has been through trimEnd and then an answer, with a space between them
// unless the prompt ends a line or the answer begins with white space.
func joined(prompt, answer []language.Part) []language.Part {
	gap := language.Part{Text: " "}
	if len(prompt) == 0 || strings.HasSuffix(prompt[len(prompt)-1].Text, "\n") || len(answer) == 0 || strings.IndexFunc(answer[0].Text, unicode.IsSpace) == 0 {
		gap.Text = ""
	}
	return slices.Concat(prompt, []language.Part{gap}, answer)
}
