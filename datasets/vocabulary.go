package datasets

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// The results of matching a cell that is none of the categories.
const (
	missingCell = -1
	unknownCell = -2
)

// A vocabulary finds values in a list of categories: by their text, and else by their number.
type vocabulary struct {
	exact, folded map[string]int
	numbers       map[float64]int
}

func newVocabulary(categories []string) *vocabulary {
	l := &vocabulary{exact: map[string]int{}, folded: map[string]int{}, numbers: map[float64]int{}}
	for k, name := range slices.Backward(categories) {
		l.exact[name], l.folded[spelling.Fold(name)] = k, k
		v, err := strconv.ParseFloat(strings.Replace(name, ",", ".", 1), 64)
		if _, ambiguous := l.numbers[v]; err == nil && ambiguous {
			l.numbers[v] = unknownCell
		} else if err == nil && (math.Abs(v) < exactWhole || name == strconv.FormatFloat(v, 'f', -1, 64)) {
			l.numbers[v] = k
		}
	}
	return l
}

// word returns the category of a text, whose value is v or NaN, or else missingCell or unknownCell.
func (l *vocabulary) word(text string, v float64, missing missingValues) int {
	text = spelling.Clean(text)
	k, ok := l.exact[text]
	switch {
	case ok:
	case !math.IsNaN(v):
		return l.number(missing.filter(v))
	case missing.has(text, false):
		k, ok = l.exact[""]
	default:
		k, ok = l.folded[spelling.Fold(text)]
	}
	if ok {
		return k
	} else if missing.has(text, true) {
		return missingCell
	}
	return unknownCell
}

// number is word for a value that has no text. NaN is missing.
func (l *vocabulary) number(v float64) int {
	k, ok := l.numbers[v]
	if math.IsNaN(v) {
		if k, ok = l.exact[""]; !ok {
			return missingCell
		}
	} else if !ok {
		return unknownCell
	}
	return k
}

// A matcher is a vocabulary for one column of a sheet, which looks each distinct word up once.
type matcher struct {
	sheet      *sheet
	j          int
	vocabulary *vocabulary
	known      []int // for each of the column's Words
}

func (s *sheet) matcher(j int, categories []string) *matcher {
	column := &s.Columns[j]
	m := &matcher{sheet: s, j: j, vocabulary: newVocabulary(categories)}
	for _, word := range column.Words {
		m.known = append(m.known, m.vocabulary.word(word.Text, column.Number(word.Value), s.missing))
	}
	return m
}

// match returns the index of the cell's category, or missingCell or unknownCell.
func (m *matcher) match(c table.Cell) int {
	if w, ok := c.Word(); ok {
		return m.known[w]
	}
	v := m.sheet.number(m.j, c)
	k := m.vocabulary.number(v)
	if column := &m.sheet.Columns[m.j]; k == unknownCell && column.Bits != 0 {
		return m.vocabulary.number(column.Shortest(v))
	}
	return k
}

// matchers returns one for each feature that has categories, and nil for the others.
func (s *sheet) matchers(schema *Schema) []*matcher {
	matchers := make([]*matcher, len(s.features))
	for k, j := range s.features {
		if categories := schema.Features[k].Categories; categories != nil && j >= 0 {
			matchers[k] = s.matcher(j, categories)
		}
	}
	return matchers
}
