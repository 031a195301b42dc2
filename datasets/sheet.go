package datasets

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// largest bounds a cell so that sums of squares stay finite.
const largest = 1e140

// A sheet is a parsed file, with the place in it of each column of a schema.
type sheet struct {
	header
	profiles []profile
	missing  missingValues
	rules    *table.Rules

	features []int // a column for each feature; -1 for one that a sparse file never mentions
	target   int
	rows     []int     // those that have a target
	targets  []float64 // for each of rows, its value or class
}

// A profile counts what a column holds.
type profile struct {
	extent
	numbers   int
	unspelled bool  // some of the numbers are not among the column's Words
	words     []int // how often each of those occurs
	naIsCode  bool  // NA is a code like the column's others
}

func newSheet(t *table.Table, missing missingValues, rules *table.Rules) *sheet {
	s := &sheet{header: newHeader(t), missing: missing, rules: rules}
	s.profile()
	return s
}

func (s *sheet) profile() {
	s.profiles = make([]profile, len(s.Columns))
	for j, c := range s.Columns {
		s.profiles[j].words = make([]int, len(c.Words))
	}
	buffer := s.Buffer()
	for i := range s.Rows {
		for j, c := range s.Row(buffer, i) {
			p := &s.profiles[j]
			w, spelled := c.Word()
			if spelled {
				p.words[w]++
			}
			if v := s.number(j, c); !math.IsNaN(v) {
				p.include(v, p.numbers == 0)
				p.numbers, p.unspelled = p.numbers+1, p.unspelled || !spelled
			}
		}
	}
	for j := range s.Columns {
		s.profiles[j].naIsCode = s.missing.words == nil && s.countNA(j) > 0 && (s.holdsCodes(j) || s.holdsRegions(j) && s.rules.Revised())
	}
}

// number returns the value of a cell of column j, or NaN if it is a word or is missing.
func (s *sheet) number(j int, c table.Cell) float64 {
	v := float64(c)
	if math.IsNaN(v) {
		v = s.Columns[j].Number(c)
	}
	return s.missing.filter(v)
}

// nonNumbers yields the words of column j that are not numbers, and how often each occurs.
func (s *sheet) nonNumbers(j int) iter.Seq2[table.Word, int] {
	return func(yield func(table.Word, int) bool) {
		for w, word := range s.Columns[j].Words {
			if n := s.profiles[j].words[w]; n > 0 && math.IsNaN(s.Columns[j].Number(word.Value)) && !yield(word, n) {
				return
			}
		}
	}
}

// texts yields those of nonNumbers that would not be missing among numbers.
func (s *sheet) texts(j int) iter.Seq2[table.Word, int] {
	return func(yield func(table.Word, int) bool) {
		for word, n := range s.nonNumbers(j) {
			if (!s.missing.has(word.Text, true) || word.Text == "NA" && s.profiles[j].naIsCode) && !yield(word, n) {
				return
			}
		}
	}
}

// words returns how many cells of column j are texts, and how many of those differ.
func (s *sheet) words(j int) (cells, distinct int) {
	for _, n := range s.texts(j) {
		cells, distinct = cells+n, distinct+1
	}
	return cells, distinct
}

// column yields the cells of column j.
func (s *sheet) column(j int) iter.Seq2[int, table.Cell] {
	return func(yield func(int, table.Cell) bool) {
		for i, buffer := 0, s.Buffer(); i < s.Rows && yield(i, s.Row(buffer, i)[j]); {
			i++
		}
	}
}

// distinctNumbers counts the occurrences of each number in column j, until it has seen more than most.
func (s *sheet) distinctNumbers(j, most int) map[float64]int {
	counts := map[float64]int{}
	for _, c := range s.column(j) {
		if len(counts) > most || s.profiles[j].numbers == 0 {
			break
		} else if v := s.number(j, c); !math.IsNaN(v) {
			counts[v]++
		}
	}
	return counts
}

// checkNumbers refuses column j unless every cell is a usable number or is missing.
func (s *sheet) checkNumbers(j int) error {
	if err := s.Columns[j].Err; err != nil {
		return fmt.Errorf("column %s: %w", s.quote(j), err)
	}
	for word := range s.texts(j) {
		advice := "correct it, or name it in File.Missing"
		if word.Row == 0 && s.Header {
			advice = "correct it, or remove the line if it holds units or a second header"
		} else if word.Row == 0 {
			advice = `correct it, or give File.Header = "yes" if the line holds names`
		}
		err := table.CheckText(word.Text)
		if err == nil {
			err = fmt.Errorf("%.40q is not a number; %s", word.Text, advice)
		}
		return s.errorAt(word.Row, j, err)
	}
	if p := s.profiles[j]; max(-p.low, p.high) > largest {
		for i, c := range s.column(j) {
			if v := s.number(j, c); math.Abs(v) > largest {
				return s.errorAt(i, j, fmt.Errorf("%g is too large to compute with", v))
			}
		}
	}
	return nil
}

// checkText refuses column j if a word of it could not be decoded.
func (s *sheet) checkText(j int) error {
	for word := range s.nonNumbers(j) {
		if err := table.CheckText(word.Text); err != nil {
			return s.errorAt(word.Row, j, err)
		}
	}
	return nil
}

func (s *sheet) errorAt(i, j int, err error) error {
	return fmt.Errorf("%s, column %s: %w", s.Place(i), s.quote(j), err)
}

// noticeMissing tells how many of the features' cells will be filled in.
func (s *sheet) noticeMissing(features []Column) {
	cells, columns := 0, []int(nil)
	for k, j := range s.features {
		if j < 0 {
			continue
		}
		missing, categories := s.Rows-s.profiles[j].numbers, features[k].Categories
		for word, n := range s.nonNumbers(j) {
			if text := spelling.Clean(word.Text); categories != nil && (categories[0] == "" || !s.missing.has(text, false) || slices.Contains(categories, text)) {
				missing -= n
			}
		}
		if missing > 0 {
			cells, columns = cells+missing, append(columns, j)
		}
	}
	if cells > 0 {
		s.Notice("%s filled from the training rows, in %s", plural(cells, "missing cell"), s.quoteAll(columns))
	}
}
