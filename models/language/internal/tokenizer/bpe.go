package tokenizer

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type bpeSettings struct {
	Type         string         `json:"type"`
	Vocabulary   map[string]int `json:"vocab"`
	Merges       []pair         `json:"merges"`
	Unknown      string         `json:"unk_token"`
	FuseUnknown  bool           `json:"fuse_unk"`
	ByteFallback bool           `json:"byte_fallback"`
	IgnoreMerges bool           `json:"ignore_merges"`
	Dropout      float64        `json:"dropout"`
	Continuing   string         `json:"continuing_subword_prefix"`
	Ending       string         `json:"end_of_word_suffix"`
}

// A pair is written "a b" in older files, and ["a", "b"] in newer ones.
type pair [2]string

func (p *pair) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[2]string)(p))
	}
	err := json.Unmarshal(text, &p[0])
	p[0], p[1], _ = strings.Cut(p[0], " ")
	return err
}

// bpe is byte-pair encoding: a word starts as its characters, and the neighbours whose merge ranks first are joined
// until none can be.
type bpe struct {
	bpeSettings
	merges map[[2]int32]merge
}

type merge struct{ rank, id int32 }

func newBPE(s bpeSettings) (*bpe, error) {
	switch _, known := s.Vocabulary[s.Unknown]; {
	case len(s.Vocabulary) == 0:
		return nil, errors.New("it has no vocabulary")
	case s.Dropout != 0:
		return nil, unsupported("the setting", "dropout")
	case s.Continuing != "":
		return nil, unsupported("the setting", "continuing_subword_prefix")
	case s.Ending != "":
		return nil, unsupported("the setting", "end_of_word_suffix")
	case s.Unknown != "" && !known:
		return nil, fmt.Errorf("it is damaged: the vocabulary lacks the unknown token %.60q", s.Unknown)
	}
	b := &bpe{s, make(map[[2]int32]merge, len(s.Merges))}
	for rank, p := range s.Merges {
		left, hasLeft := s.Vocabulary[p[0]]
		right, hasRight := s.Vocabulary[p[1]]
		both, hasBoth := s.Vocabulary[p[0]+p[1]]
		if !hasLeft || !hasRight || !hasBoth {
			return nil, fmt.Errorf("it is damaged: the vocabulary lacks a token of the merge %.60q", p)
		}
		b.merges[[2]int32{int32(left), int32(right)}] = merge{int32(rank), int32(both)}
	}
	b.Merges = nil
	return b, nil
}

// A symbol is a token in a linked list. One that was merged into its left neighbour has the id −1.
type symbol struct{ id, previous, next int32 }

// appendWord takes time n log n, since a word may be a whole document.
func (b *bpe) appendWord(ids []int, word string) []int {
	if id, ok := b.Vocabulary[word]; ok && b.IgnoreMerges {
		return append(ids, id)
	}
	symbols := b.characters(word)
	queue := make(candidates, 0, len(symbols))
	mergeAt := func(left int32) (m merge, ok bool) {
		if left >= 0 && int(symbols[left].next) < len(symbols) {
			m, ok = b.merges[[2]int32{symbols[left].id, symbols[symbols[left].next].id}]
		}
		return m, ok
	}
	consider := func(left int32) {
		if m, ok := mergeAt(left); ok {
			queue = append(queue, candidate{m, left})
			heap.Fix(&queue, len(queue)-1)
		}
	}
	for i := range symbols {
		consider(int32(i))
	}
	for len(queue) > 0 {
		first := queue[0]
		heap.Pop(&queue)
		if m, ok := mergeAt(first.left); !ok || m.id != first.id {
			continue // one of the two has changed since
		}
		left := &symbols[first.left]
		right := &symbols[left.next]
		if left.id, left.next, right.id = first.id, right.next, -1; int(left.next) < len(symbols) {
			symbols[left.next].previous = first.left
		}
		consider(left.previous)
		consider(first.left)
	}
	for _, s := range symbols {
		if s.id >= 0 {
			ids = append(ids, int(s.id))
		}
	}
	return ids
}

// characters returns a word's first symbols. A character that the vocabulary lacks becomes its bytes,
// or else the unknown token, or else nothing.
func (b *bpe) characters(word string) []symbol {
	symbols := make([]symbol, 0, len(word))
	add := func(token string) bool {
		id, known := b.Vocabulary[token]
		if n := int32(len(symbols)); known {
			symbols = append(symbols, symbol{int32(id), n - 1, n + 1})
		}
		return known
	}
	afterUnknown := false
	for character := range strings.SplitSeq(word, "") {
		before := len(symbols)
		known := add(character)
		if !known && b.ByteFallback {
			known = true
			for _, c := range []byte(character) {
				known = known && add(fmt.Sprintf("<0x%02X>", c))
			}
		}
		if !known {
			if symbols = symbols[:before]; b.Unknown != "" && (!afterUnknown || !b.FuseUnknown) {
				add(b.Unknown)
			}
		}
		afterUnknown = !known
	}
	return symbols
}

// A candidate is a merge of the symbol at left with the next.
type candidate struct {
	merge
	left int32
}

// candidates is a heap with the best rank on top, and of equal ranks the leftmost.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return cmp.Or(c[i].rank-c[j].rank, c[i].left-c[j].left) < 0
}
func (c *candidates) Push(x any) { *c = append(*c, x.(candidate)) }

// Pop returns nothing: the caller has read the top, and boxing it would allocate.
func (c *candidates) Pop() any {
	*c = (*c)[:len(*c)-1]
	return nil
}
