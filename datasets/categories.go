package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

const maxClasses = 1000

// categories returns the distinct values of column j: numbers in order, then words in order. Unless they are wanted
// as written, spellings of a word that differ by letter case or a final period become the most common one.
func (s *sheet) categories(j int, asWritten bool) ([]string, error) {
	if err := s.checkText(j); err != nil {
		return nil, err
	}
	names, counts := s.numberCategories(j), map[string]int{}
	words, _ := s.words(j)
	for word, n := range s.nonNumbers(j) {
		if text := spelling.Clean(word.Text); text == "NA" && s.profiles[j].naIsCode {
			counts[text] += n
			s.Notice(`column %s: "NA" is taken as a code like the others; File.Missing = "NA" makes it missing`, s.quote(j))
		} else if !s.missing.has(text, words == 0) {
			counts[text] += n
		}
	}
	distinct, merged := mergeSpellings(counts)
	switch {
	case asWritten:
		distinct = slices.Sorted(maps.Keys(counts))
	case len(merged) > 0:
		s.Notice("column %s: taken as other spellings of a more common value: %s (File.Categories keeps them apart)", s.quote(j), some(merged))
	}
	if words > 0 && len(names) > 0 && !asWritten {
		s.Notice("column %s mixes numbers with words, and all are taken as categories", s.quote(j))
	}
	if names = append(names, distinct...); len(names) > table.MaxColumns {
		return nil, fmt.Errorf("column %s has more than %d distinct values", s.quote(j), table.MaxColumns)
	} else if asWritten {
		return names, nil // whatever their decimal marks
	}
	return names, s.Columns[j].Err
}

// exactWhole bounds the whole numbers that a float64 tells apart.
const exactWhole = 1 << 53

var padded = regexp.MustCompile(`^[+0]\d+$`)

// numberCategories returns the numbers of column j as they are written, so that 2.1 and 2.10 are two.
// If all are whole and none has two spellings, they lose their dress: 1.0 is named 1.
func (s *sheet) numberCategories(j int) (names []string) {
	spelled, whole := map[float64][]string{}, !s.profiles[j].fractional
	for w, word := range s.Columns[j].Words {
		v := s.number(j, word.Value)
		byValue := s.profiles[j].unspelled || s.Sparse && math.Abs(v) < exactWhole // LIBSVM's +1 is its 1
		if s.profiles[j].words[w] > 0 && !math.IsNaN(v) && (!byValue || spelled[v] == nil) {
			spelled[v] = append(spelled[v], spelling.Clean(word.Text))
			whole = whole && len(spelled[v]) == 1 && math.Abs(v) < exactWhole
		}
	}
	var alike []string
	for _, v := range slices.Sorted(maps.Keys(s.distinctNumbers(j, table.MaxColumns))) {
		texts, plain := slices.Compact(slices.Sorted(slices.Values(spelled[v]))), s.Columns[j].Text(table.Cell(v))
		if short := s.Columns[j].Shortest(v); short != v && s.rules.Revised() {
			plain = s.Columns[j].Text(table.Cell(short))
		}
		switch {
		case len(texts) > 1:
			alike = append(alike, texts...)
		case len(texts) == 1 && padded.MatchString(texts[0]):
		case len(texts) == 0 || whole:
			texts = []string{plain}
		}
		names = append(names, texts...)
	}
	if alike != nil {
		s.Notice("column %s: these are kept apart as they are written, although as numbers some are equal: %s", s.quote(j), some(alike))
	}
	return names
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
