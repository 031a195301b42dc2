package finetune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/basinopt/basin/models/language"
)

// An encoder turns records into tokens.
type encoder struct {
	*language.Pretrained
	*summary
	rules rules
	now   time.Time // for a chat template; zero is the present
	cut   int       // rows of the sheet in hand
}

// rules are the encoder's own, unless a saved run had others.
type rules interface {
	example(record) (language.Example, error)
	prompt(record) (Prompt, error)
}

// newEncoder returns the encoder of a run.
func newEncoder(pretrained *language.Pretrained, s summary) (_ *encoder, err error) {
	e := &encoder{Pretrained: pretrained, summary: &s}
	e.rules, err = rulesFor(e)
	return e, err
}

// plainEncoder returns that of a model which basin did not train.
func plainEncoder(pretrained *language.Pretrained) (*encoder, error) {
	s := summary{layout: layout{Kind: completion}, MaxLength: pretrained.Context()}
	if pretrained.HasChatTemplate() {
		s.Kind = conversation
	}
	return newEncoder(pretrained, s)
}

// each visits a sheet's records, and then tells what a user should know about them.
func (e *encoder) each(ctx context.Context, s *sheet, notify func(string), visit func(record) error) error {
	e.cut = 0
	for _, r := range s.records {
		if err := ctx.Err(); err != nil {
			return err
		} else if err := visit(r); err != nil {
			return s.rowError(r.row, err)
		}
	}
	if e.cut > 0 {
		notify(fmt.Sprintf("%s: %d of %d rows are longer than %d tokens, and were cut.", s.path, e.cut, len(s.records), e.MaxLength))
	}
	if i := slices.IndexFunc(s.records, func(r record) bool { return !e.Rendered && e.spelled(r) != nil }); i >= 0 {
		notify(fmt.Sprintf("%s: %s has %q, which in a cell is ordinary text; to train on such as special tokens, use Job.Rendered.",
			s.path, s.Place(s.records[i].row), e.spelled(s.records[i])[0]))
	}
	return nil
}

// spelled returns the special tokens that a record's cells spell.
func (e *encoder) spelled(r record) []string {
	cells := []string{r.answer}
	for _, part := range slices.Concat(r.prompt, slices.Concat(r.words...)) {
		if part.Plain {
			cells = append(cells, part.Text)
		}
	}
	for _, m := range r.chat.Messages {
		cells = append(cells, m.Content)
	}
	return e.Specials(strings.Join(cells, "\n"))
}

func (e *encoder) examples(ctx context.Context, s *sheet, notify func(string)) (examples []language.Example, err error) {
	err = e.each(ctx, s, notify, func(r record) error {
		example, err := e.rules.example(r)
		example.Right = r.right
		examples = append(examples, example)
		return err
	})
	return examples, err
}

// chats reports whether records go through the chat template.
func (e *encoder) chats() bool {
	return e.Kind == conversation || e.Kind == instruction && e.HasChatTemplate()
}

func (e *encoder) chatOf(r record) language.Chat {
	r.chat.Specials, r.chat.Now = e.Rendered, e.now
	return r.chat
}

func (e *encoder) encode(parts ...language.Part) ([]int, error) {
	if e.Rendered {
		return e.Encode(language.Part{Text: textOf(parts)})
	}
	return e.Encode(parts...)
}

func (e *encoder) example(r record) (language.Example, error) {
	switch {
	case e.chats():
		return e.conversation(r)
	case e.Kind == plainText:
		ids, err := e.encodeEnded(r.prompt)
		if err == nil && len(ids) < 2 {
			err = errors.New("its text is one token, which leaves nothing to predict")
		}
		if err != nil {
			return language.Example{}, err
		}
		return e.truncated(language.Example{Prompt: ids[:1], Answers: [][]int{ids[1:]}})
	case len(r.words) > 0:
		return e.choice(r)
	}
	return e.completion(r)
}

// conversation trains all the assistant's turns. What follows the last of them is left out.
func (e *encoder) conversation(r record) (example language.Example, err error) {
	ids, replies, err := e.EncodeChat(e.chatOf(r), r.first)
	if err != nil {
		return example, err
	}
	start := 1 + slices.Index(replies[1:], true)
	if start == 0 {
		return example, errors.New("the conversation has no reply from the assistant, so there is nothing to train on")
	}
	example = language.Example{Prompt: ids[:start], Answers: [][]int{ids[start:]}}
	for _, trained := range replies[start:] {
		example.Given = append(example.Given, !trained)
	}
	return e.truncated(example)
}

// truncated cuts the end off an example that is too long.
func (e *encoder) truncated(example language.Example) (language.Example, error) {
	if len(example.Prompt) > e.MaxLength {
		return example, cannotFit(e.MaxLength, e.Context(), "its text before the answer takes", len(example.Prompt))
	}
	answer := example.Answers[0]
	n := min(len(answer), e.MaxLength+1-len(example.Prompt))
	if n < len(answer) && (example.Given == nil || slices.Contains(example.Given[n:], false)) {
		e.cut++
	}
	if example.Given != nil {
		for example.Given[n-1] {
			n--
		}
		example.Given = example.Given[:n]
	}
	example.Answers = [][]int{slices.Clone(answer[:n])}
	return example, nil
}

func cannotFit(most, context int, what string, tokens int) error {
	advice := "raise Job.MaxLength, or shorten the row"
	if tokens >= context {
		advice = fmt.Sprintf("the model takes %d at most, so shorten the row", context)
	}
	return fmt.Errorf("the row cannot fit in %d tokens, since %s %d; %s", most, what, tokens, advice)
}

// encodeEnded returns the tokens of a text and of its end, unless the text has that already.
func (e *encoder) encodeEnded(parts []language.Part) ([]int, error) {
	ids, err := e.encode(parts...)
	if end, ok := e.End(); ok && (!e.Rendered || !strings.HasSuffix(parts[len(parts)-1].Text, e.Decode([]int{end}))) {
		ids = append(ids, end)
	}
	return ids, err
}

// completion encodes the prompt with its answer as one text, since a token may span the two.
// A row that is too long loses from the cells of the user's prompt, down to their least room, and then from the answer.
func (e *encoder) completion(r record) (language.Example, error) {
	example, err := e.answered(r.prompt, r.answer)
	if err != nil {
		return example, err
	} else if e.Kind != prompted || example.Length() <= e.MaxLength {
		return e.truncated(example)
	}
	own, err := e.ownTokens(r.prompt, 0)
	if err != nil {
		return example, err
	}
	prompt, err := e.shortened(r.prompt, max(e.MaxLength+1-len(example.Answers[0]), e.leastRoom(own)))
	if err == nil {
		example, err = e.answered(prompt, r.answer)
	}
	if err != nil {
		return example, err
	} else if example.Length() <= e.MaxLength {
		e.cut++
	}
	return e.truncated(example)
}

func (e *encoder) answered(prompt []language.Part, answer string) (example language.Example, err error) {
	head, gap := e.joint(prompt, answer)
	if e.Kind != prompted { // as in TRL, the space is the prompt's unless a token spans it
		head, gap = prompt, ""
	}
	alone, err := e.encode(head...)
	if err != nil {
		return example, err
	}
	text, err := e.encodeEnded(slices.Concat(head, []language.Part{{Text: gap}, {Text: answer, Plain: true}}))
	if err != nil {
		return example, err
	}
	shared := commonStart(text, alone)
	e.Spaced = e.Spaced || gap != "" || shared < len(alone) && strings.HasSuffix(textOf(head), " ")
	return split([][]int{text}, min(shared, len(text)-1), e.Encode)
}

// choice encodes the prompt with each word. What those texts have in common is the example's prompt.
func (e *encoder) choice(r record) (language.Example, error) {
	example, err := e.offered(r.prompt, r.words)
	if err != nil || example.Length() <= e.MaxLength {
		return example, err
	}
	e.cut++
	head, _ := trimSpace(r.prompt)
	alone, err := e.encode(head...)
	for words := example.Length() - len(alone); err == nil && example.Length() > e.MaxLength; words++ {
		var prompt []language.Part
		if _, err = e.ownTokens(r.prompt, words); err == nil {
			prompt, err = e.shortened(r.prompt, e.MaxLength-words)
		}
		if err == nil {
			example, err = e.offered(prompt, r.words)
		}
	}
	return example, err
}

func (e *encoder) offered(prompt []language.Part, words [][]language.Part) (_ language.Example, err error) {
	texts := make([][]int, len(words))
	for i, word := range words {
		if len(word) == 0 {
			return language.Example{}, errors.New("one of its words is empty")
		}
		head, gap := e.joint(prompt, textOf(word))
		if texts[i], err = e.encode(slices.Concat(head, []language.Part{{Text: gap}}, word)...); err != nil {
			return language.Example{}, err
		}
	}
	return split(texts, sharedStart(texts), e.Encode)
}

// sharedStart counts the tokens that begin all the texts, and end none.
func sharedStart(texts [][]int) int {
	shared := len(texts[0])
	for _, text := range texts {
		shared = min(shared, commonStart(text, texts[0]), len(text)-1)
	}
	return shared
}

// split makes an example of texts whose first tokens are the same. If none are, the empty text is the prompt.
func split(texts [][]int, shared int, encode func(...language.Part) ([]int, error)) (example language.Example, err error) {
	if shared < 0 {
		return example, errors.New("its text gives no tokens")
	}
	for _, text := range texts {
		example.Answers = append(example.Answers, slices.Clone(text[shared:]))
	}
	if example.Prompt = texts[0][:shared]; shared == 0 {
		example.Prompt, err = encode()
	}
	if err == nil && len(example.Prompt) == 0 {
		err = errors.New("its prompt is empty")
	}
	return example, err
}

func commonStart(a, b []int) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// checkWords refuses a word whose tokens begin another's in every row. The longer could never be the likelier.
func checkWords(words []Word, examples []language.Example) error {
	for i, short := range words {
		for j, long := range words {
			apart := func(e language.Example) bool { return commonStart(e.Answers[i], e.Answers[j]) < len(e.Answers[i]) }
			if i != j && !slices.ContainsFunc(examples, apart) {
				return fmt.Errorf("the word %q for %q is the same as %q for %q, or its start, so the second could never win; change one, or end each with a full stop",
					short.Text, short.Class, long.Text, long.Class)
			}
		}
	}
	return nil
}
