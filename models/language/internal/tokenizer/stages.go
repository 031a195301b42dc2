package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"golang.org/x/text/unicode/norm"
)

// A stage has the settings of any normalizer, pre-tokenizer or post-processor.
type stage struct {
	Type string `json:"type"`

	Normalizers   []*stage `json:"normalizers"`
	PreTokenizers []*stage `json:"pretokenizers"`
	Processors    []*stage `json:"processors"`

	Prepend string `json:"prepend"`
	Pattern struct {
		String string `json:"String"`
		Regex  string `json:"Regex"`
	} `json:"pattern"`
	Content string `json:"content"`

	Behavior         string `json:"behavior"`
	IndividualDigits bool   `json:"individual_digits"`
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`

	Single []struct {
		SpecialToken *struct {
			ID string `json:"id"`
		} `json:"SpecialToken"`
	} `json:"single"`
	SpecialTokens map[string]struct {
		IDs []int `json:"ids"`
	} `json:"special_tokens"`
}

// on reads a switch that is on unless the file says otherwise.
func on(setting *bool) bool { return setting == nil || *setting }

func each(stages []*stage, add func(*stage) error) error {
	for _, s := range stages {
		if err := add(s); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tokenizer) addNormalizer(s *stage) error {
	if s == nil {
		return nil
	}
	form, isForm := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[s.Type]
	switch {
	case s.Type == "Sequence":
		return each(s.Normalizers, t.addNormalizer)
	case isForm:
		t.normalizers = append(t.normalizers, form.String)
	case s.Type == "Prepend":
		t.normalizers = append(t.normalizers, func(text string) string { return s.Prepend + text })
	case s.Type == "Replace" && s.Pattern.String != "":
		t.normalizers = append(t.normalizers, strings.NewReplacer(s.Pattern.String, s.Content).Replace)
	case s.Type == "Replace":
		return unsupported("the normalizer Replace with the expression", s.Pattern.Regex)
	default:
		return unsupported("the normalizer", s.Type)
	}
	return nil
}

// A splitter appends the pieces of a word. first tells that the word begins the whole text.
type splitter func(pieces []string, word string, first bool) ([]string, error)

// gpt2Words is the pattern that the ByteLevel pre-tokenizer has built in.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func (t *Tokenizer) addPreTokenizer(s *stage) error {
	switch {
	case s == nil:
		return nil
	case t.byteLevel:
		return unsupported("after ByteLevel, the pre-tokenizer", s.Type)
	case s.Type == "Sequence":
		return each(s.PreTokenizers, t.addPreTokenizer)
	case s.Type == "Digits" && s.IndividualDigits:
		return t.isolate(`\p{N}`)
	case s.Type == "Digits":
		return t.isolate(`\p{N}+`)
	case s.Type == "Split" && s.Behavior == "Isolated": // for which "invert" changes nothing
		return t.isolate(cmp.Or(s.Pattern.Regex, regexp2.Escape(s.Pattern.String)))
	case s.Type == "Split":
		return unsupported("the pre-tokenizer Split with the behavior", s.Behavior)
	case s.Type == "Metaspace" && s.Replacement == "▁":
		t.splitters = append(t.splitters, s.metaspace)
		return nil
	case s.Type != "ByteLevel":
		return unsupported("the pre-tokenizer", s.Type)
	}
	if t.byteLevel = true; on(s.AddPrefixSpace) {
		t.splitters = append(t.splitters, func(pieces []string, word string, _ bool) ([]string, error) {
			return append(pieces, " "+strings.TrimPrefix(word, " ")), nil
		})
	}
	if on(s.UseRegex) {
		return t.isolate(gpt2Words)
	}
	return nil
}

// isolate adds a splitter that makes a piece of each match, and of what lies between matches.
func (t *Tokenizer) isolate(pattern string) error {
	finder, err := regexp2.Compile(pattern) // the standard library has no look-ahead
	if err != nil {
		return fmt.Errorf("the pre-tokenizer's pattern: %w", err)
	}
	finder.MatchTimeout = time.Minute // a file's own pattern may backtrack for ever
	t.splitters = append(t.splitters, func(pieces []string, word string, _ bool) ([]string, error) {
		matches, err := finder.FindAllStringIndex(word, -1)
		if err != nil {
			return nil, errors.New("the pre-tokenizer's pattern takes too long on this text")
		}
		done := 0
		for _, cut := range append(slices.Concat(matches...), len(word)) {
			if cut > done {
				pieces, done = append(pieces, word[done:cut]), cut
			}
		}
		return pieces, nil
	})
	return nil
}

// metaspace writes spaces as SentencePiece does, and may begin a piece at each.
func (s *stage) metaspace(pieces []string, word string, first bool) ([]string, error) {
	word = strings.ReplaceAll(word, " ", s.Replacement)
	if on(s.AddPrefixSpace) && s.PrependScheme != "never" && (first || s.PrependScheme != "first") {
		word = s.Replacement + strings.TrimPrefix(word, s.Replacement)
	}
	for on(s.Split) && word != "" {
		next := strings.Index(word[1:], s.Replacement) + 1
		if next == 0 {
			break
		}
		pieces, word = append(pieces, word[:next]), word[next:]
	}
	return append(pieces, word), nil
}

// addPostProcessor takes what a template puts before the text. What it puts after would end a prompt, and is left out.
func (t *Tokenizer) addPostProcessor(s *stage) error {
	switch {
	case s == nil || s.Type == "ByteLevel": // which only trims offsets
		return nil
	case s.Type == "Sequence":
		return each(s.Processors, t.addPostProcessor)
	case s.Type != "TemplateProcessing":
		return unsupported("the post-processor", s.Type)
	}
	var prefix []int
	for i := 0; i < len(s.Single) && s.Single[i].SpecialToken != nil; i++ {
		prefix = append(prefix, s.SpecialTokens[s.Single[i].SpecialToken.ID].IDs...)
	}
	t.Prefix = append(prefix, t.Prefix...)
	return nil
}
