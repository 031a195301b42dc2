package finetune

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/basinopt/basin/models/language"
)

// A Prompt is what a model is given to answer.
type Prompt struct {
	Tokens []int
	// Row has the cells that it was made from, as an object.
	Row json.RawMessage

	model  *language.Pretrained
	lead   string // what comes before every answer, and is not part of it
	spaced bool   // a space comes before an answer that begins with no white space
}

// Answer returns the text of the tokens that followed the prompt, without any space that was put before them in training.
func (p Prompt) Answer(tokens []int) string {
	text := strings.TrimPrefix(p.model.Decode(tokens), p.lead)
	if rest, ok := strings.CutPrefix(text, " "); ok && p.spaced && !beginsWithSpace(rest) {
		return rest
	}
	return text
}

func (e *encoder) prompts(ctx context.Context, s *sheet, notify func(string)) (prompts []Prompt, err error) {
	err = e.each(ctx, s, notify, func(r record) error {
		if e.chats() && r.chat.Messages == nil { // a plain model's, from text
			r.chat.Messages = []language.Message{{Role: "user", Content: textOf(r.prompt)}}
		}
		p, err := e.rules.prompt(r)
		p.Row = s.JSON(r.row)
		prompts = append(prompts, p)
		return err
	})
	return prompts, err
}

// ask makes a prompt of a text, as training did of a row. The text is the user's turn or instruction, or the cell of a
// prompt that has one, or else the whole prompt.
func (e *encoder) ask(text string) (Prompt, error) {
	r := record{prompt: []language.Part{{Text: text}}}
	t, err := parseTemplate(e.Prompt, func(string) (field, error) { return field{cells: []string{text}}, nil })
	if err == nil && len(t.fields) == 1 && e.Kind == prompted {
		r.prompt = t.fill(0)
	}
	if r.chat.Messages = []language.Message{{Role: "user", Content: text}}; e.Kind == instruction {
		r.instruct("", "", false)
	}
	return e.rules.prompt(r)
}

// askChat makes a prompt for the assistant's next turn.
func (e *encoder) askChat(messages []language.Message) (Prompt, error) {
	return e.chatPrompt(record{chat: language.Chat{Messages: messages}})
}

func (e *encoder) chatPrompt(r record) (p Prompt, err error) {
	p.model = e.Pretrained
	if p.Tokens, p.lead, err = e.ChatPrompt(e.chatOf(r)); err != nil {
		return p, err
	}
	return p, e.checkPrompt(p)
}

func (e *encoder) checkPrompt(p Prompt) error {
	if len(p.Tokens) == 0 {
		return errors.New("its prompt is empty")
	} else if len(p.Tokens) > e.Context() {
		return cannotFit(e.Context(), e.Context(), "its prompt takes", len(p.Tokens))
	}
	return nil
}

// promptRoom returns the most tokens of a prompt whose cells can be cut. The answer needs room too.
func (e *encoder) promptRoom() int {
	return min(e.MaxLength, max(e.Context()/2, e.Context()-e.LongestAnswer))
}

func (e *encoder) prompt(r record) (p Prompt, err error) {
	if e.chats() || r.prompt == nil && r.chat.Messages != nil {
		return e.chatPrompt(r)
	}
	p.model = e.Pretrained
	head, own := r.prompt, false
	if e.Kind == prompted {
		if head, err = e.fitted(head); err != nil {
			return p, err
		}
	}
	if e.Kind == prompted || e.Spaced {
		head, own = trimSpace(head)
	}
	if p.Tokens, err = e.encode(head...); err != nil {
		return p, err
	}
	if own {
		p.lead = " "
	} else if e.Kind == prompted && e.wantsSpace(head) {
		p.spaced = e.Spaced
	} else { // SentencePiece may put a space at the start, and after a special token
		ids, _ := e.encode(append(slices.Clip(head), language.Part{Text: "x"})...)
		p.spaced = e.Decode(ids[commonStart(ids, p.Tokens):]) == " x" && !strings.HasSuffix(textOf(head), " ")
	}
	return p, e.checkPrompt(p)
}

// fitted cuts the cells of a prompt that leaves no room for an answer.
func (e *encoder) fitted(prompt []language.Part) ([]language.Part, error) {
	if n, err := e.count(prompt); err != nil || n <= e.promptRoom() {
		return prompt, err
	}
	own, err := e.ownTokens(prompt, 0)
	if err != nil {
		return nil, err
	}
	e.cut++
	return e.shortened(prompt, max(e.promptRoom(), e.leastRoom(own)))
}

// trimSpace takes one space off the end of a prompt. A tokenizer gives a space to the word after it, so the answer must have it.
func trimSpace(prompt []language.Part) (head []language.Part, trimmed bool) {
	if head = slices.Clone(prompt); len(head) > 0 {
		head[len(head)-1].Text, trimmed = strings.CutSuffix(head[len(head)-1].Text, " ")
	}
	return head, trimmed
}

// joint returns a prompt without its last space, and what comes between that and an answer: the same space, or one
// that keeps two words apart, or nothing.
func (e *encoder) joint(prompt []language.Part, answer string) (head []language.Part, gap string) {
	head, own := trimSpace(prompt)
	if own || e.wantsSpace(head) && answer != "" && !beginsWithSpace(answer) {
		gap = " "
	}
	return head, gap
}

// wantsSpace reports whether a prompt ends in something other than white space or a special token.
func (e *encoder) wantsSpace(prompt []language.Part) bool {
	if textOf(prompt) == "" {
		return false
	}
	last := prompt[len(prompt)-1]
	if tokens := e.Specials(last.Text); len(tokens) > 0 && (e.Rendered || !last.Plain) && strings.HasSuffix(last.Text, tokens[len(tokens)-1]) {
		return false
	}
	return strings.TrimRightFunc(last.Text, unicode.IsSpace) == last.Text
}

func beginsWithSpace(text string) bool { return strings.IndexFunc(text, unicode.IsSpace) == 0 }

// count returns the tokens of a prompt, but for its last space.
func (e *encoder) count(prompt []language.Part) (int, error) {
	head, _ := trimSpace(prompt)
	ids, err := e.encode(head...)
	return len(ids), err
}

// ownTokens counts those of a prompt with empty cells, and refuses a row in which they and some others leave the cells no room.
func (e *encoder) ownTokens(prompt []language.Part, others int) (int, error) {
	own, err := e.count(cutCells(prompt, 0))
	if err == nil && own+others >= e.MaxLength {
		err = cannotFit(e.MaxLength, e.Context(), "the prompt's own text and any words take", own+others)
	}
	return own, err
}

// leastRoom returns the tokens that a prompt keeps however long its answer is: its own, and a quarter of the rest for its cells.
func (e *encoder) leastRoom(own int) int { return own + (e.MaxLength-own+3)/4 }

// shortened cuts the longest cells of a prompt until it has at most so many tokens.
func (e *encoder) shortened(prompt []language.Part, tokens int) (_ []language.Part, err error) {
	tooMany := sort.Search(len(textOf(prompt))+1, func(bytes int) bool {
		n, countErr := e.count(cutCells(prompt, bytes))
		err = errors.Join(err, countErr)
		return n > tokens
	})
	return cutCells(prompt, max(0, tooMany-1)), err
}

// cutCells keeps at most so many bytes at the end of each cell, where they lead to the answer.
func cutCells(prompt []language.Part, bytes int) (kept []language.Part) {
	for _, part := range prompt {
		if start := len(part.Text) - bytes; part.Plain && start > 0 {
			for start < len(part.Text) && !utf8.RuneStart(part.Text[start]) {
				start++
			}
			part.Text = part.Text[start:]
		}
		if part.Text != "" {
			kept = append(kept, part)
		}
	}
	return kept
}
