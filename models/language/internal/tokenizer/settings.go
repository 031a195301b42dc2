package tokenizer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Settings are those of a tokenizer_config.json. The zero value changes nothing.
type Settings struct {
	Class          string             `json:"tokenizer_class"`
	AddBegin       bool               `json:"add_bos_token"` // counts only where there is no tokenizer.json
	AddPrefixSpace *bool              `json:"add_prefix_space"`
	Legacy         bool               `json:"legacy"`
	Added          map[int]addedToken `json:"added_tokens_decoder"`
	Names
}

// Names are the special tokens that have a role. special_tokens_map.json has the same keys.
type Names struct {
	Begin      *Name    `json:"bos_token"`
	End        *Name    `json:"eos_token"`
	Unknown    *Name    `json:"unk_token"`
	Padding    *Name    `json:"pad_token"`
	Additional nameList `json:"additional_special_tokens"`
	Extra      nameList `json:"extra_special_tokens"`
}

// A Name is written as a token's text, or as an object that has it.
type Name addedToken

// UnmarshalJSON reads either form.
func (n *Name) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &n.Content)
	}
	return json.Unmarshal(text, (*addedToken)(n))
}

// String returns the token's text, or "" for nil.
func (n *Name) String() string {
	if n == nil {
		return ""
	}
	return n.Content
}

// A nameList is written as a list, or as an object with a key for each.
type nameList []*Name

func (l *nameList) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*[]*Name)(l))
	}
	var byKey map[string]*Name
	err := json.Unmarshal(text, &byKey)
	*l = slices.Collect(maps.Values(byKey))
	return err
}

// AddTokens takes the content of an added_tokens.json, which older repositories have in place of Added.
func (s *Settings) AddTokens(content []byte) error {
	var ids map[string]int
	err := json.Unmarshal(content, &ids)
	s.Added = make(map[int]addedToken, len(ids))
	for text, id := range ids {
		s.Added[id] = addedToken{Content: text, Special: slices.ContainsFunc(s.all(), func(n *Name) bool { return n.String() == text })}
	}
	return err
}

func (n Names) all() []*Name {
	return slices.Concat([]*Name{n.Begin, n.End, n.Unknown, n.Padding}, n.Additional, n.Extra)
}

const (
	gpt2Class  = "GPT2Tokenizer"
	llamaClass = "LlamaTokenizer"
	qwen2Class = "Qwen2Tokenizer"

	qwen2Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

func (s Settings) class() string { return strings.TrimSuffix(s.Class, "Fast") }

// amend follows transformers 5, in which each of these classes takes only the vocabulary, the merges and the
// post-processor from the file, and builds the other stages itself.
func (s Settings) amend(file *description) {
	bytes := &stage{Type: "ByteLevel", AddPrefixSpace: cmp.Or(s.AddPrefixSpace, new(false))}
	switch s.class() {
	case gpt2Class:
		file.Normalizer, file.PreTokenizer = nil, bytes
	case qwen2Class:
		words := &stage{Type: "Split", Behavior: "Isolated"}
		words.Pattern.Regex, bytes.UseRegex = qwen2Words, new(false)
		file.Normalizer, file.PreTokenizer = &stage{Type: "NFC"}, &stage{Type: "Sequence", PreTokenizers: []*stage{words, bytes}}
	case llamaClass:
		if file.PreTokenizer.splitsBytes() {
			break
		}
		file.Normalizer = nil
		file.PreTokenizer = &stage{Type: "Metaspace", Replacement: "▁", AddPrefixSpace: s.AddPrefixSpace, PrependScheme: "first", Split: new(false)}
		if s.Legacy {
			file.PreTokenizer.PrependScheme = "always"
		}
	}
	s.addTokens(file)
}

func (s *stage) splitsBytes() bool {
	return s != nil && (s.Type == "ByteLevel" || slices.ContainsFunc(s.PreTokenizers, (*stage).splitsBytes))
}

// addTokens adds those that the settings list, and makes a special token of each named one that the vocabulary has.
func (s Settings) addTokens(file *description) {
	places := map[string]int{}
	for i, token := range file.Added {
		places[token.Content] = i
	}
	for _, id := range slices.Sorted(maps.Keys(s.Added)) {
		token := s.Added[id]
		if i, ok := places[token.Content]; ok {
			token.ID = file.Added[i].ID
			file.Added[i] = token
		} else {
			token.ID = id
			places[token.Content], file.Added = len(file.Added), append(file.Added, token)
		}
	}
	for _, name := range s.all() {
		if i, ok := places[name.String()]; ok {
			file.Added[i].Special = true
		} else if id, ok := file.Model.Vocabulary[name.String()]; ok && name != nil {
			token := addedToken(*name)
			token.ID, token.Special = id, true
			places[token.Content], file.Added = len(file.Added), append(file.Added, token)
		}
	}
}
