package finetune

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
)

// A sheet is a file with its rows made into text. All that needs no model has been checked.
type sheet struct {
	*datasets.Text
	layout
	path    string
	records []record
	targets []string // one for each record, for a built-in reward
}

// A record is the text of a row.
type record struct {
	row    int
	prompt []language.Part
	words  [][]language.Part
	answer string
	right  int // the class

	chat  language.Chat
	first int // the first of its messages that may be trained
}

// readSheet reads a file to predict from, in a saved layout or else in that which its columns suggest.
func readSheet(file datasets.File, l layout, notify func(string)) (*sheet, error) {
	s, err := openSheet(file, l.Prompt == "" || l.Kind == plainText, notify)
	if err != nil {
		return nil, err
	}
	if _, err := parseTemplate(l.Prompt, s.find); err != nil && l.Kind == conversation {
		if name := named(s.Text, "messages", "conversations", "prompt"); name != "" {
			l.Prompt = "{" + name + "}"
		}
	}
	return s, s.arrange(l, false, notify)
}

var textFile = regexp.MustCompile(`(?i)\.txt(\.gz)?$`)

func openSheet(file datasets.File, mayBeLines bool, notify func(string)) (_ *sheet, err error) {
	s, read := &sheet{path: file.Path}, file.ReadText
	if mayBeLines && file.Separator == "" && textFile.MatchString(file.Path) {
		read = file.ReadLines
	}
	if s.Text, err = read(); err != nil {
		return nil, err
	}
	for _, notice := range s.Notices {
		notify(file.Path + ": " + notice)
	}
	return s, nil
}

func (s *sheet) find(name string) (field, error) { return findField(s.Text, name) }

func (s *sheet) rowError(row int, err error) error {
	return fmt.Errorf("%s: %s: %w", s.path, s.Place(row), err)
}

// arrange makes the records, with or without their answers. A layout that has no kind yet is inferred.
func (s *sheet) arrange(l layout, answers bool, notify func(string)) (err error) {
	if s.layout, s.records = l, nil; l.Kind == "" {
		s.layout, err = l.infer(s.Text, answers, func(notice string) { notify(s.path + ": " + notice) })
	}
	b := binding{layout: s.layout, answers: answers}
	if err == nil {
		err = b.bind(s)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	for i, cells := range s.Rows {
		if answers && (isBlank(cells...) || s.Kind == plainText && isBlank(b.prompt.fields[0].cells[i])) {
			continue
		}
		r, err := b.record(i)
		if err != nil {
			return s.rowError(i, err)
		}
		s.records = append(s.records, r)
	}
	if len(s.records) == 0 {
		return fmt.Errorf("%s: all its rows are blank", s.path)
	}
	if answers && s.Kind != plainText && len(b.prompt.fields) == 1 {
		s.noticeEmpty(b.prompt.fields[0], notify)
	}
	s.noticeEmpty(b.target, notify)
	return nil
}

// noticeEmpty tells of empty cells, which may be a key that some rows spell otherwise.
func (s *sheet) noticeEmpty(f field, notify func(string)) {
	var rows []int
	for _, r := range s.records {
		if f.cells != nil && f.cells[r.row] == "" {
			rows = append(rows, r.row)
		}
	}
	if rows != nil {
		notify(fmt.Sprintf("%s: %q is empty in %d of %d rows, the first on %s; they are trained as they are.", s.path, f.name, len(rows), len(s.records), s.Place(rows[0])))
	}
}

func isBlank(cells ...string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// A binding is a layout with the cells that it names.
type binding struct {
	layout
	answers  bool
	prompt   template
	words    []template
	target   field
	optional map[string][]string // by column; all empty where the file lacks it
}

func (b *binding) bind(s *sheet) (err error) {
	if b.prompt, err = parseTemplate(b.Prompt, s.find); err != nil {
		return fmt.Errorf("in the prompt, %w", err)
	}
	fields := slices.Clone(b.prompt.fields)
	for _, w := range b.Words {
		word, err := parseTemplate(w.Text, s.find)
		if err != nil {
			return fmt.Errorf("in the word for %q, %w", w.Class, err)
		}
		b.words, fields = append(b.words, word), append(fields, word.fields...)
	}
	if len(fields) == 0 {
		return fmt.Errorf("the prompt %.80q names no column, so all rows would be alike; write one in braces, as in {%s}", b.Prompt, s.Columns[0])
	}
	if b.answers && b.Target != "" {
		if b.target, err = s.find(b.Target); err != nil {
			return fmt.Errorf("File.Target: %w", err)
		} else if slices.ContainsFunc(fields, func(f field) bool { return f.name == b.target.name }) {
			return fmt.Errorf("the prompt or a word has the column %q, which is the target", b.target.name)
		}
	}
	b.optional = map[string][]string{}
	for _, name := range map[kind][]string{conversation: {"tools", "chat_template_kwargs"}, instruction: {"input", "system"}}[b.Kind] {
		f := field{cells: make([]string, len(s.Rows))}
		if named(s.Text, name) != "" {
			if f, err = s.find(name); err != nil {
				return err
			}
		}
		b.optional[name] = f.cells
	}
	return nil
}

func (b *binding) record(row int) (r record, err error) {
	r = record{row: row, prompt: b.prompt.fill(row)}
	for _, word := range b.words {
		r.words = append(r.words, word.fill(row))
	}
	if b.target.cells != nil {
		r.answer = b.target.cells[row]
	}
	switch {
	case b.Kind == conversation:
		err = b.addTurns(&r)
	case b.Kind == instruction:
		r.instruct(b.optional["system"][row], b.optional["input"][row], b.answers)
	case b.answers && len(b.Words) > 0:
		r.right, err = b.class(strings.TrimSpace(r.answer))
	}
	return r, err
}

var zeroFraction = regexp.MustCompile(`^(-?\d+)\.0+$`)

// class finds a label among the words. Programs write the class 1 as 1.0 once its column has been one of floats.
func (b *binding) class(label string) (int, error) {
	whole := func(number string) string { return zeroFraction.ReplaceAllString(number, "$1") }
	i := slices.IndexFunc(b.Words, func(w Word) bool { return w.Class == label })
	if i < 0 {
		i = slices.IndexFunc(b.Words, func(w Word) bool { return whole(w.Class) == whole(label) })
	}
	if label == "" {
		return 0, fmt.Errorf("the target %q is empty", b.target.name)
	} else if i < 0 {
		return 0, fmt.Errorf("the class %.60q has no word; there are words for %.400s", label, fmt.Sprintf("%q", classNames(b.Words)))
	}
	return i, nil
}

func classNames(words []Word) (names []string) {
	for _, w := range words {
		names = append(names, w.Class)
	}
	return names
}

func isReply(m language.Message) bool { return m.Role == language.Assistant }

// addTurns makes a record's conversation. One to predict from loses the replies that end it.
func (b *binding) addTurns(r *record) (err error) {
	c, cell := &r.chat, textOf(r.prompt)
	r.prompt = nil
	if c.Variables, err = templateVariables(b.optional["tools"][r.row], b.optional["chat_template_kwargs"][r.row]); err != nil {
		return err
	}
	if b.answers && b.Target == "" {
		c.Messages, err = parseTurns(cmp.Or(cell, "[]"))
	} else {
		c.Messages, err = turnsOrText(cell, "user")
	}
	for !b.answers && len(c.Messages) > 0 && isReply(c.Messages[len(c.Messages)-1]) {
		c.Messages = c.Messages[:len(c.Messages)-1]
	}
	if err == nil && b.target.cells != nil {
		var more []language.Message
		more, err = turnsOrText(r.answer, language.Assistant)
		r.first, r.answer, c.Messages = len(c.Messages), "", append(c.Messages, more...)
	}
	return err
}

// instruct writes one of Alpaca's rows twice: as a chat, and with headings for a model that has no chat template.
func (r *record) instruct(system, input string, answered bool) {
	cell := func(text string) language.Part { return language.Part{Text: text, Plain: true} }
	request := textOf(r.prompt)
	r.prompt = []language.Part{{Text: "### Instruction:\n"}, cell(request)}
	if !isBlank(input) {
		r.prompt, request = append(r.prompt, language.Part{Text: "\n\n### Input:\n"}, cell(input)), request+"\n\n"+input
	}
	r.prompt = append(r.prompt, language.Part{Text: "\n\n### Response:\n"})
	if !isBlank(system) {
		r.prompt, r.chat.Messages = slices.Insert(r.prompt, 0, cell(system+"\n\n")), []language.Message{{Role: "system", Content: system}}
	}
	if r.chat.Messages = append(r.chat.Messages, language.Message{Role: "user", Content: request}); answered {
		r.chat.Messages = append(r.chat.Messages, language.Message{Role: language.Assistant, Content: r.answer})
	}
}

func textOf(parts []language.Part) string {
	var b strings.Builder
	for _, p := range parts {
		b.WriteString(p.Text)
	}
	return b.String()
}
