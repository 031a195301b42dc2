package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
		if text := spelling.Clean(word.Text); text == "NA" && s.profiles[j].namibia {
			counts[text] += n
			s.Notice(`column %s: "NA" is taken as a code like the others; File.Missing = "NA" makes it missing`, s.quote(j))
		} else if !s.isMissing(text, words == 0) {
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
		switch {
		case len(texts) > 1:
			alike = append(alike, texts...)
		case len(texts) == 1 && padded.MatchString(texts[0]):
		case len(texts) == 0 || whole:
			texts = []string{plain}
		default:
			s.plain[texts[0]] = plain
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

// The results of matching a cell that is none of the categories.
const (
	missingCell = -1
	unknownCell = -2
)

// A matcher finds the cells of one column in a list of categories: by their text, and else by their number.
type matcher struct {
	*sheet
	j       int
	known   []int // for each of the column's Words
	exact   map[string]int
	numbers map[float64]int
}

func (s *sheet) matcher(j int, categories []string) *matcher {
	m, folded := &matcher{sheet: s, j: j, exact: map[string]int{}, numbers: map[float64]int{}}, map[string]int{}
	for k, name := range slices.Backward(categories) {
		m.exact[name], folded[spelling.Fold(name)] = k, k
		v, err := strconv.ParseFloat(strings.Replace(name, ",", ".", 1), 64)
		if _, ambiguous := m.numbers[v]; err == nil && ambiguous {
			m.numbers[v] = unknownCell
		} else if err == nil && (math.Abs(v) < exactWhole || name == strconv.FormatFloat(v, 'f', -1, 64)) {
			m.numbers[v] = k
		}
	}
	for _, word := range s.Columns[j].Words {
		text := spelling.Clean(word.Text)
		k, ok := m.exact[text]
		switch {
		case ok:
		case !math.IsNaN(s.Columns[j].Number(word.Value)):
			k, ok = m.match(word.Value), true
		case s.isMissing(text, false):
			k, ok = m.exact[""]
		default:
			k, ok = folded[spelling.Fold(text)]
		}
		if !ok {
			if k = unknownCell; s.isMissing(text, true) {
				k = missingCell
			}
		}
		m.known = append(m.known, k)
	}
	return m
}

// match returns the index of the cell's category, or missingCell or unknownCell.
func (m *matcher) match(c table.Cell) int {
	if w, ok := c.Word(); ok {
		return m.known[w]
	}
	v := m.number(m.j, c)
	k, ok := m.numbers[v]
	if math.IsNaN(v) {
		if k, ok = m.exact[""]; !ok {
			return missingCell
		}
	} else if !ok {
		return unknownCell
	}
	return k
}
