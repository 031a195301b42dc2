package finetune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
)

// A sheet is a file with the prompt and the words bound to its columns.
type sheet struct {
	*datasets.Text
	path   string
	prompt template
	words  []template
	target int   // −1 when predicting
	right  []int // each row's class
}

// readSheet finds what is wrong with a file before any model is needed.
func readSheet(file datasets.File, prompt string, words []Word, notify func(string)) (_ *sheet, err error) {
	s := &sheet{path: file.Path, target: -1, words: make([]template, len(words))}
	if s.Text, err = file.ReadText(); err != nil {
		return nil, err
	}
	for _, notice := range s.Notices {
		notify(file.Path + ": " + notice)
	}
	if s.prompt, err = parseTemplate(prompt, s.Text); err != nil {
		return nil, fmt.Errorf("%s: in the prompt, %w", file.Path, err)
	}
	for i, w := range words {
		if s.words[i], err = parseTemplate(w.Text, s.Text); err != nil {
			return nil, fmt.Errorf("%s: in the word for %q, %w", file.Path, w.Class, err)
		}
	}
	if len(s.columns()) == 0 {
		return nil, fmt.Errorf("the prompt %.80q names no column, so all rows would be alike; write one in braces, as in {%s}", prompt, s.Columns[0])
	}
	return s, nil
}

// columns lists those that the prompt and the words read.
func (s *sheet) columns() []int {
	columns := slices.Clone(s.prompt.columns)
	for _, w := range s.words {
		columns = append(columns, w.columns...)
	}
	return columns
}

func (s *sheet) rowError(row int, err error) error {
	return fmt.Errorf("%s: %s: %w", s.path, s.Place(row), err)
}

// readTargets finds the target column, and each row's class.
func (s *sheet) readTargets(column string, words []Word) (err error) {
	if s.target, err = s.Column(column); err != nil {
		return fmt.Errorf("%s: File.Target: %w", s.path, err)
	}
	if slices.Contains(s.columns(), s.target) {
		return fmt.Errorf("%s: the prompt or a word has the column %q, which is the target", s.path, s.Columns[s.target])
	}
	classes := map[string]int{}
	for i, w := range words {
		classes[w.Class] = i
	}
	s.right = make([]int, len(s.Rows))
	for i, row := range s.Rows {
		label := strings.TrimSpace(row[s.target])
		class, known := classes[label]
		if label == "" {
			return s.rowError(i, fmt.Errorf("the target %q is empty", s.Columns[s.target]))
		} else if !known && len(words) > 0 {
			return s.rowError(i, fmt.Errorf("the class %.60q has no word; there are words for %.400s", label, fmt.Sprintf("%q", classNames(words))))
		}
		s.right[i] = class
	}
	return nil
}

func classNames(words []Word) (names []string) {
	for _, w := range words {
		names = append(names, w.Class)
	}
	return names
}

// An encoder turns rows into tokens, and counts those that it has to cut.
type encoder struct {
	*language.Pretrained
	maxLength int
	cut       int
}

func (e *encoder) examples(ctx context.Context, s *sheet, notify func(string)) (_ []language.Example, err error) {
	examples := make([]language.Example, len(s.Rows))
	for i, row := range s.Rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if examples[i], err = e.example(s, row); err != nil {
			return nil, s.rowError(i, err)
		}
		if s.right != nil {
			examples[i].Right = s.right[i]
		}
	}
	if e.cut > 0 {
		notify(fmt.Sprintf("%s: %d of %d rows are longer than %d tokens, and were cut from the left.", s.path, e.cut, len(s.Rows), e.maxLength))
	}
	e.cut = 0
	return examples, nil
}

// example encodes the prompt with each answer as one text, since a token may span the two.
// What those texts have in common is the example's prompt.
func (e *encoder) example(s *sheet, row []string) (example language.Example, err error) {
	prompt := trimEnd(s.prompt.fill(row))
	if len(s.words) == 0 {
		return e.completion(s, prompt, row)
	}
	texts := make([][]int, len(s.words))
	for i, word := range s.words {
		answer := word.fill(row)
		if len(answer) == 0 {
			return example, errors.New("one of its words is empty")
		}
		if texts[i], err = e.Encode(joined(prompt, answer)...); err != nil {
			return example, err
		}
	}
	shared := len(texts[0])
	for _, text := range texts {
		shared = min(shared, commonStart(text, texts[0]), len(text)-1)
	}
	if example, err = e.split(texts, shared); err != nil {
		return example, err
	}
	room := e.maxLength - (example.Length() - len(example.Prompt))
	if room < 1 {
		return example, fmt.Errorf("its words alone take more than the %d tokens that a row may have", e.maxLength)
	}
	example.Prompt = e.shorten(example.Prompt, room)
	return example, nil
}

// completion returns the prompt with the target and the end of the text as its answer, or alone if there is no target.
func (e *encoder) completion(s *sheet, prompt []language.Part, row []string) (example language.Example, err error) {
	alone, err := e.Encode(prompt...)
	if err != nil || s.target < 0 {
		return language.Example{Prompt: e.shorten(alone, e.maxLength)}, err
	}
	text, err := e.Encode(joined(prompt, []language.Part{{Text: row[s.target], Plain: true}})...)
	if err != nil {
		return example, err
	}
	if end, ok := e.End(); ok {
		text = append(text, end)
	}
	if example, err = e.split([][]int{text}, min(commonStart(text, alone), len(text)-1)); err != nil {
		return example, err
	}
	answer := min(len(example.Answers[0]), e.maxLength)
	text = e.shorten(slices.Concat(example.Prompt, example.Answers[0]), e.maxLength+1)
	return e.split([][]int{text}, len(text)-answer)
}

// split makes an example of texts whose first tokens are the same. If none are, the empty text is the prompt.
func (e *encoder) split(texts [][]int, shared int) (example language.Example, err error) {
	if shared < 0 {
		return example, errors.New("its text gives no tokens")
	}
	for _, text := range texts {
		example.Answers = append(example.Answers, slices.Clone(text[shared:]))
	}
	if example.Prompt = texts[0][:shared]; shared == 0 {
		example.Prompt, err = e.Encode()
	}
	if err == nil && len(example.Prompt) == 0 {
		err = errors.New("its prompt is empty")
	}
	return example, err
}

func (e *encoder) shorten(ids []int, most int) []int {
	if len(ids) > most {
		e.cut++
	}
	return e.Cut(ids, most)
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
