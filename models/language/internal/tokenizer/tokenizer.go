// Package tokenizer turns text into token ids as Hugging Face's tokenizers library does, from its tokenizer.json.
// It knows the byte-pair encodings of the GPT-2 and Llama families, and refuses any other setting by name.
package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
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

// Parse reads the content of a tokenizer.json.
func Parse(content []byte) (*Tokenizer, error) {
	var file struct {
		Added         []addedToken `json:"added_tokens"`
		Normalizer    *stage       `json:"normalizer"`
		PreTokenizer  *stage       `json:"pre_tokenizer"`
		PostProcessor *stage       `json:"post_processor"`
		Model         bpeSettings  `json:"model"`
	}
	// Another model's vocabulary may be of another type, and then its name is the better message.
	err := json.Unmarshal(content, &file)
	if kind := file.Model.Type; kind != "" && kind != "BPE" {
		return nil, unsupported("the model", kind)
	} else if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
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

// A Part is a stretch of one text.
type Part struct {
	Text string
	// Plain keeps what looks like a special token, such as <|endoftext|>, as ordinary text.
	Plain bool
}

// Encode returns the ids of the text that the parts make together, without the Prefix.
func (t *Tokenizer) Encode(parts ...Part) (ids []int, err error) {
	text, plain := join(parts)
	var matches [][]int
	if t.addedFinder != nil {
		matches = t.addedFinder.FindAllStringIndex(text, -1)
	}
	done := 0
	for _, match := range matches {
		start, end := match[0], match[1]
		token := t.added[text[start:end]]
		if start < done || token.Special && slices.ContainsFunc(plain, func(p [2]int) bool { return p[0] < end && start < p[1] }) {
			continue
		}
		if token.SingleWord || token.Normalized && len(t.normalizers) > 0 {
			return nil, fmt.Errorf("the text has the token %q, whose setting single_word or normalized is not implemented", token.Content)
		}
		before := text[done:start]
		if token.StripLeft {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if ids, err = t.appendText(ids, before, done == 0); err != nil {
			return nil, err
		}
		if ids, done = append(ids, token.ID), end; token.StripRight {
			done = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
	}
	return t.appendText(ids, text[done:], done == 0)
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

// appendText encodes a stretch that has no added token. first tells that it begins the whole text.
func (t *Tokenizer) appendText(ids []int, text string, first bool) (_ []int, err error) {
	if text == "" {
		return ids, nil
	}
	for _, normalize := range t.normalizers {
		text = normalize(text)
	}
	words := []string{text}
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
	var text []byte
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
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// byteOf reads a token such as <0x0A>.
func byteOf(token string) (byte, bool) {
	if len(token) != 6 || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}
