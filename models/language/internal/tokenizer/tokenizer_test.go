package tokenizer

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// A reference is a tokenizer with the ids that Python's gives, from scripts/language_reference.py.
type reference struct {
	Tokenizer  json.RawMessage
	Texts      []string
	IDs, Plain [][]int
}

func references(t testing.TB) (all map[string]reference) {
	t.Helper()
	content, err := os.ReadFile("testdata/cases.json")
	if err == nil {
		err = json.Unmarshal(content, &all)
	}
	if err != nil || len(all) == 0 {
		t.Fatal(err)
	}
	return all
}

func parsed(t testing.TB, r reference) *Tokenizer {
	t.Helper()
	tokenizer, err := Parse(r.Tokenizer, Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestIDsEqualPythons(t *testing.T) {
	for name, r := range references(t) {
		tokenizer := parsed(t, r)
		for i, text := range r.Texts {
			for plain, want := range map[bool][]int{false: r.IDs[i], true: r.Plain[i]} {
				ids, err := tokenizer.Encode(Part{text, plain})
				if ids = slices.Concat(tokenizer.Prefix, ids); err != nil || !slices.Equal(ids, want) {
					t.Errorf("%s, %q, plain %t: got %v, %v; want %v", name, text, plain, ids, err, want)
				}
			}
		}
	}
}

func TestDecodeUndoesEncode(t *testing.T) {
	all := references(t)
	for name, prefix := range map[string]string{"gpt2": "", "llama3": "", "llama2": " "} {
		tokenizer := parsed(t, all[name])
		for _, text := range []string{"the  film\n", "café 日本語 🙂\u00ad\x7f\x00", strings.Repeat("the", 50_000)} {
			if ids, err := tokenizer.Encode(Part{Text: text}); err != nil || tokenizer.Decode(ids) != prefix+text {
				t.Errorf("%s: %.40q became %.40q, %v", name, text, tokenizer.Decode(ids), err)
			}
		}
	}
}

func TestASpecialTokenNeedsNoPlainPart(t *testing.T) {
	tokenizer := parsed(t, references(t)["gpt2"])
	for _, plain := range []bool{false, true} {
		ids, err := tokenizer.Encode(Part{Text: "<|endof"}, Part{"text|>", plain})
		if err != nil || slices.Equal(ids, []int{0}) == plain {
			t.Errorf("plain %t: %v, %v", plain, ids, err)
		}
	}
}

func TestOtherSettingsAreRefusedByName(t *testing.T) {
	const model = `"model": {"type": "BPE", "vocab": {"a": 0}}`
	for file, want := range map[string]string{
		`{"model": {"type": "Unigram", "vocab": [["a", 0]]}}`:                        `"Unigram" is not implemented`,
		`{"model": {"vocab": {"a": 0}, "dropout": 0.1}}`:                             `"dropout" is not implemented`,
		`{"model": {"vocab": {"a": 0}, "merges": ["a b"]}}`:                          "damaged",
		`{"normalizer": {"type": "Lowercase"}, ` + model + `}`:                       `"Lowercase" is not implemented`,
		`{"pre_tokenizer": {"type": "Whitespace"}, ` + model + `}`:                   `"Whitespace" is not implemented`,
		`{"pre_tokenizer": {"type": "Split", "behavior": "Removed"}, ` + model + `}`: `"Removed" is not implemented`,
		`{"post_processor": {"type": "RobertaProcessing"}, ` + model + `}`:           `"RobertaProcessing" is not implemented`,
		`{` + model: "damaged",
		`{}`:        "no vocabulary",
	} {
		if _, err := Parse([]byte(file), Settings{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}
