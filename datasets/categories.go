package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

const maxClasses = 1000

// categories returns the distinct values of column j: numbers in order, then words in order.
// Spellings that differ by letter case or a final period become the most common one.
func (s *sheet) categories(j int) ([]string, error) {
	if err := s.checkText(j); err != nil {
		return nil, err
	}
	column, counts := &s.Columns[j], map[string]int{}
	words, _ := s.words(j)
	for w, word := range column.Words {
		missing := table.Missing(spelling.Clean(word)) || words == 0
		if n := s.profiles[j].words[w]; n > 0 && !missing {
			counts[spelling.Clean(word)] += n
		}
	}
	var names []string
	for _, v := range slices.Sorted(maps.Keys(s.distinctNumbers(j, table.MaxColumns))) {
		names = append(names, column.Text(table.Cell(v)))
	}
	if words > 0 && len(names) > 0 {
		s.notice("column %q mixes numbers with words, and all are taken as categories", s.name(j))
	}
	distinct, merged := mergeSpellings(counts)
	if len(merged) > 0 {
		s.notice("column %q: taken as other spellings of a more common value: %s", s.name(j), some(merged))
	}
	if names = append(names, distinct...); len(names) > table.MaxColumns {
		return nil, fmt.Errorf("column %q has more than %d distinct values", s.name(j), table.MaxColumns)
	}
	return names, column.Err
}

// mergeSpellings sorts words into those that stand for themselves and those that misspell another.
func mergeSpellings(counts map[string]int) (distinct, merged []string) {
	words := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	first := map[string]string{}
	for _, word := range words {
		key := spelling.Fold(word)
		common, known := first[key]
		// Where both A and a are frequent, or AA and Aa, the case is the point.
		code := utf8.RuneCountInString(word) <= 2 && key != "no" && 5*counts[word] >= counts[common]
		if !known {
			first[key] = word
		}
		if !known || code {
			distinct = append(distinct, word)
		} else {
			merged = append(merged, word)
		}
	}
	slices.Sort(distinct)
	return distinct, merged
}

// The results of matching a cell that is none of the categories.
const (
	missingCell = -1
	unknownCell = -2
)

// A matcher finds the cells of one column in a list of categories.
type matcher struct {
	words   []int
	numbers map[float64]int
}

func newMatcher(column *table.Column, categories []string) matcher {
	m := matcher{words: make([]int, len(column.Words)), numbers: map[float64]int{}}
	exact, folded := map[string]int{}, map[string]int{}
	for k, name := range slices.Backward(categories) {
		exact[name], folded[spelling.Fold(name)] = k, k
		if v, err := strconv.ParseFloat(name, 64); err == nil {
			m.numbers[v] = k
		}
	}
	for w, word := range column.Words {
		word = spelling.Clean(word)
		k, ok := exact[word]
		if !ok && table.Missing(word) {
			k, ok = exact[""]
		} else if !ok {
			k, ok = folded[spelling.Fold(word)]
		}
		switch {
		case ok:
			m.words[w] = k
		case table.MissingNumber(word):
			m.words[w] = missingCell
		default:
			m.words[w] = unknownCell
		}
	}
	return m
}

// match returns the index of the cell's category, or missingCell or unknownCell.
func (m matcher) match(c table.Cell) int {
	if w, ok := c.Word(); ok {
		return m.words[w]
	}
	if !c.IsNumber() {
		return missingCell
	}
	if k, ok := m.numbers[float64(c)]; ok {
		return k
	}
	return unknownCell
}
