// Package tokenizer turns text into token ids as Hugging Face's tokenizers library does, from its tokenizer.json
// and what transformers takes from tokenizer_config.json.
// It knows the byte-pair encodings of the GPT-2 and Llama families, and refuses any other setting by name.
package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	// Prefix is what goes before every text, such as Llama's <s>.
	Prefix []int

	added       map[string]addedToken
	addedFinder *regexp.Regexp // nil if there are none
	normalizers []func(string) string
	splitters   []splitter
	byteLevel   bool
	model       *bpe
	spellings   map[int]string
}

// An addedToken is matched as a whole before the rest of the text is split.
type addedToken struct {
	ID         int    `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	Normalized bool   `json:"normalized"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
}

// A description is the content of a tokenizer.json.
type description struct {
	Added         []addedToken `json:"added_tokens"`
	Normalizer    *stage       `json:"normalizer"`
	PreTokenizer  *stage       `json:"pre_tokenizer"`
	PostProcessor *stage       `json:"post_processor"`
	Model         bpeSettings  `json:"model"`
}

// Parse reads a tokenizer.json, as the settings amend it.
func Parse(content []byte, s Settings) (*Tokenizer, error) {
	var file description
	// Another model's vocabulary may be of another type, and then its name is the better message.
	err := json.Unmarshal(content, &file)
	if kind := file.Model.Type; kind != "" && kind != "BPE" {
		return nil, unsupported("the model", kind)
	} else if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return build(file, s)
}

// ParsePair reads a vocab.json and a merges.txt, which older repositories have in place of a tokenizer.json.
func ParsePair(vocabulary, merges []byte, s Settings) (*Tokenizer, error) {
	var file description
	if err := json.Unmarshal(vocabulary, &file.Model.Vocabulary); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	for line := range strings.Lines(string(merges)) {
		if left, right, ok := strings.Cut(strings.TrimRight(line, "\r\n"), " "); ok && left != "#version:" {
			file.Model.Merges = append(file.Model.Merges, pair{left, right})
		}
	}
	if s.class() != qwen2Class {
		s.Class = gpt2Class
	}
	if s.Begin == nil && s.Class == gpt2Class {
		s.Begin = &Name{Content: "<|endoftext|>"}
	}
	if s.End == nil {
		s.End = &Name{Content: "<|endoftext|>"}
	}
	t, err := build(file, s)
	if err != nil {
		return nil, err
	}
	if id, ok := t.ID(s.Begin.String()); ok && s.AddBegin {
		t.Prefix = []int{id}
	}
	return t, nil
}

func build(file description, s Settings) (_ *Tokenizer, err error) {
	s.amend(&file)
	t := &Tokenizer{added: map[string]addedToken{}, spellings: make(map[int]string, len(file.Model.Vocabulary))}
	t.model, err = newBPE(file.Model)
	if err = cmp.Or(err, t.addNormalizer(file.Normalizer), t.addPreTokenizer(file.PreTokenizer), t.addPostProcessor(file.PostProcessor)); err != nil {
		return nil, err
	}
	for token, id := range t.model.Vocabulary {
		t.spellings[id] = token
	}
	var patterns []string
	for _, token := range file.Added {
		if token.Content != "" {
			t.added[token.Content], t.spellings[token.ID] = token, token.Content
			patterns = append(patterns, regexp.QuoteMeta(token.Content))
		}
	}
	if len(patterns) > 0 {
		if t.addedFinder, err = regexp.Compile(strings.Join(patterns, "|")); err != nil {
			return nil, fmt.Errorf("its added tokens: %w", err)
		}
		t.addedFinder.Longest()
	}
	return t, nil
}

func unsupported(what, name string) error {
	return fmt.Errorf("%s %.60q is not implemented", what, name)
}

// ID returns the id of a token.
func (t *Tokenizer) ID(token string) (id int, ok bool) {
	if added, ok := t.added[token]; ok {
		return added.ID, true
	}
	id, ok = t.model.Vocabulary[token]
	return id, ok
}

// Specials returns where each special token in a text begins and ends.
func (t *Tokenizer) Specials(text string) [][]int {
	return slices.DeleteFunc(t.findAdded(text), func(match []int) bool { return !t.added[text[match[0]:match[1]]].Special })
}

func (t *Tokenizer) findAdded(text string) [][]int {
	if t.addedFinder == nil {
		return nil
	}
	return t.addedFinder.FindAllStringIndex(text, -1)
}

// A Part is a stretch of one text.
type Part struct {
	Text string
	// Plain keeps what looks like a special token, such as <|endoftext|>, as ordinary text.
	Plain bool
}

// Encode returns the ids of the text that the parts make together, without the Prefix.
func (t *Tokenizer) Encode(parts ...Part) ([]int, error) {
	ids, _, err := t.EncodeSpans(parts, nil)
	return ids, err
}

// EncodeSpans also tells which tokens overlap a span. The spans are offsets in the whole text, in order.
func (t *Tokenizer) EncodeSpans(parts []Part, spans [][2]int) (ids []int, within []bool, err error) {
	text, plain := join(parts)
	stretch := func(from, to int) error {
		before := len(ids)
		if ids, err = t.appendText(ids, text[from:to], from == 0); err == nil {
			within, err = t.appendWithin(within, ids[before:], text[:to], from, spans)
		}
		return err
	}
	done := 0
	for _, match := range t.findAdded(text) {
		start, end := match[0], match[1]
		token := t.added[text[start:end]]
		if start < done || token.Special && len(overlapping(plain, start, end)) > 0 {
			continue
		}
		if token.SingleWord || token.Normalized && t.normalize(token.Content) != token.Content {
			return nil, nil, fmt.Errorf("the text has the token %q, whose setting single_word or normalized is not implemented", token.Content)
		}
		before := text[done:start]
		if token.StripLeft {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if err := stretch(done, done+len(before)); err != nil {
			return nil, nil, err
		}
		if start = done + len(before); token.StripRight {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		ids, within, done = append(ids, token.ID), append(within, len(overlapping(spans, start, end)) > 0), end
	}
	err = stretch(done, len(text))
	return ids, within, err
}

// join returns the whole text, and where its plain parts begin and end.
func join(parts []Part) (text string, plain [][2]int) {
	var b strings.Builder
	for _, p := range parts {
		if b.WriteString(p.Text); p.Plain && p.Text != "" {
			plain = append(plain, [2]int{b.Len() - len(p.Text), b.Len()})
		}
	}
	return b.String(), plain
}

// overlapping returns those of the ordered spans that overlap the one from start to end.
func overlapping(spans [][2]int, start, end int) [][2]int {
	spans = spans[sort.Search(len(spans), func(i int) bool { return spans[i][1] > start }):]
	return spans[:sort.Search(len(spans), func(i int) bool { return spans[i][0] >= end })]
}

// appendWithin tells which of the ids of text[from:] overlap a span. Normalizing moves the offsets, so it finds each
// anew, as the bytes in the tokens of the text up to there.
func (t *Tokenizer) appendWithin(within []bool, ids []int, text string, from int, spans [][2]int) ([]bool, error) {
	spans = slices.Clone(overlapping(spans, from, len(text)))
	for i := range spans {
		for side, offset := range spans[i] {
			head, err := ids, error(nil)
			if offset < len(text) {
				head, err = t.appendText(nil, text[from:max(from, offset)], from == 0)
			}
			if err != nil {
				return nil, err
			}
			spans[i][side] = len(t.spell(head))
		}
	}
	start := 0
	for i := range ids {
		end := start
		if len(spans) > 0 {
			end += len(t.spell(ids[i : i+1]))
		}
		within, start = append(within, len(overlapping(spans, start, end)) > 0), end
	}
	return within, nil
}

func (t *Tokenizer) normalize(text string) string {
	for _, normalize := range t.normalizers {
		text = normalize(text)
	}
	return text
}

// appendText encodes a stretch that has no added token. first tells that it begins the whole text.
func (t *Tokenizer) appendText(ids []int, text string, first bool) (_ []int, err error) {
	if text == "" {
		return ids, nil
	}
	words := []string{t.normalize(text)}
	for _, split := range t.splitters {
		var finer []string
		for i, word := range words {
			if finer, err = split(finer, word, first && i == 0); err != nil {
				return nil, err
			}
		}
		words = finer
	}
	for _, word := range words {
		if t.byteLevel {
			word = toPrintable(word)
		}
		ids = t.model.appendWord(ids, word)
	}
	return ids, nil
}

// Decode returns the text of ids, with every space that they hold. Bytes that are not UTF-8 become U+FFFD.
func (t *Tokenizer) Decode(ids []int) string {
	return strings.ToValidUTF8(string(t.spell(ids)), "\uFFFD")
}

func (t *Tokenizer) spell(ids []int) (text []byte) {
	for _, id := range ids {
		token := t.spellings[id]
		if _, added := t.added[token]; added {
			text = append(text, token...)
		} else if t.byteLevel {
			text = appendFromPrintable(text, token)
		} else if b, ok := byteOf(token); ok && t.model.ByteFallback {
			text = append(text, b)
		} else {
			text = append(text, strings.ReplaceAll(token, "▁", " ")...)
		}
	}
	return text
}

// byteOf reads a token such as <0x0A>.
func byteOf(token string) (byte, bool) {
	if len(token) != 6 || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}
