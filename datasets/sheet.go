package datasets

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// largest bounds a cell so that sums of squares stay finite.
const largest = 1e140

// A sheet is a parsed file, with the place in it of each column of a schema.
type sheet struct {
	*table.Table
	profiles []profile
	byName   map[string][]int // columns by folded name
	notices  []string

	features []int // a column for each feature; -1 for one that a sparse file never mentions
	target   int
	rows     []int     // those that have a target
	targets  []float64 // for each of rows, its value or class
}

// A profile counts what a column holds.
type profile struct {
	numbers    int
	words      []int // how often each of the column's Words occurs
	fractional bool
	tooLarge   bool
}

func newSheet(t *table.Table) *sheet {
	s := &sheet{Table: t, profiles: make([]profile, len(t.Columns)), byName: map[string][]int{}, notices: t.Notices}
	for j, c := range t.Columns {
		s.profiles[j].words = make([]int, len(c.Words))
		name := spelling.FoldName(s.name(j))
		s.byName[name] = append(s.byName[name], j)
	}
	buffer := s.Buffer()
	for i := range t.Rows {
		for j, c := range t.Row(buffer, i) {
			p := &s.profiles[j]
			if v := float64(c); c.IsNumber() {
				p.numbers++
				p.fractional = p.fractional || v != math.Trunc(v)
				p.tooLarge = p.tooLarge || math.Abs(v) > largest
			} else if word, ok := c.Word(); ok {
				p.words[word]++
			}
		}
	}
	return s
}

func (s *sheet) notice(format string, args ...any) {
	s.notices = append(s.notices, fmt.Sprintf(format, args...))
}

// name returns the name of column j, or its position if the header leaves it blank.
func (s *sheet) name(j int) string {
	if s.Columns[j].Name == "" {
		return strconv.Itoa(j + 1)
	}
	return s.Columns[j].Name
}

// column returns a copy of column j.
func (s *sheet) column(j int) []table.Cell {
	cells, buffer := make([]table.Cell, s.Rows), s.Buffer()
	for i := range cells {
		cells[i] = s.Row(buffer, i)[j]
	}
	return cells
}

// named returns the column with this very name, else the one whose name is like it, else -1.
func (s *sheet) named(name string) (int, error) {
	like := s.byName[spelling.FoldName(name)]
	same := slices.DeleteFunc(slices.Clone(like), func(j int) bool { return s.name(j) != spelling.Clean(name) })
	if len(same) > 0 {
		like = same
	}
	switch len(like) {
	case 0:
		return -1, nil
	case 1:
		return like[0], nil
	}
	return -1, fmt.Errorf("columns %d and %d are both named %q; rename or remove one", like[0]+1, like[1]+1, name)
}

// find returns the column that a user gave by name or position.
func (s *sheet) find(text string) (int, error) {
	if j, err := s.named(text); j >= 0 || err != nil {
		return j, err
	}
	switch n, _ := strconv.Atoi(strings.TrimSpace(text)); {
	case n > 0 && n <= len(s.Columns):
		return n - 1, nil
	case n < 0 && n >= -len(s.Columns):
		return len(s.Columns) + n, nil
	}
	return -1, fmt.Errorf("there is no column %q; %s", text, s.listColumns())
}

// findAll finds each entry of a list, which is one column or several joined by commas.
func (s *sheet) findAll(flag string, list []string) (map[int]bool, error) {
	found := map[int]bool{}
	for _, entry := range list {
		parts := []string{entry}
		if len(s.byName[spelling.FoldName(entry)]) == 0 {
			parts = strings.Split(entry, ",")
		}
		for _, part := range parts {
			j, err := s.find(part)
			if err != nil {
				return nil, fmt.Errorf("--%s: %w", flag, err)
			}
			found[j] = true
		}
	}
	return found, nil
}

func (s *sheet) listColumns() string {
	if !s.Header {
		return fmt.Sprintf("the file has no header, and its columns go from 1 to %d", len(s.Columns))
	}
	names := make([]string, len(s.Columns))
	for j := range names {
		names[j] = s.name(j)
	}
	return "the columns are " + some(names)
}

// words returns how many cells of column j are words that do not stand for a missing number, and how many differ.
func (s *sheet) words(j int) (cells, distinct int) {
	for w, n := range s.profiles[j].words {
		if n > 0 && !table.MissingNumber(s.Columns[j].Words[w]) {
			cells, distinct = cells+n, distinct+1
		}
	}
	return cells, distinct
}

// distinctNumbers counts the occurrences of each number in column j, until it has seen more than most.
func (s *sheet) distinctNumbers(j, most int) map[float64]int {
	counts, buffer := map[float64]int{}, s.Buffer()
	for i := 0; i < s.Rows && len(counts) <= most && s.profiles[j].numbers > 0; i++ {
		if c := s.Row(buffer, i)[j]; c.IsNumber() {
			counts[float64(c)]++
		}
	}
	return counts
}

// checkNumbers refuses column j unless every cell is a usable number or is missing.
func (s *sheet) checkNumbers(j int) error {
	column := &s.Columns[j]
	if column.Err != nil {
		return fmt.Errorf("column %q: %w", s.name(j), column.Err)
	}
	if words, _ := s.words(j); words == 0 && !s.profiles[j].tooLarge {
		return nil
	}
	for i, c := range s.column(j) {
		if math.Abs(float64(c)) > largest {
			return fmt.Errorf("%s, column %q: %g is too large to compute with", s.Place(i), s.name(j), c)
		}
		if w, ok := c.Word(); ok && !table.MissingNumber(column.Words[w]) {
			if err := table.CheckText(column.Words[w]); err != nil {
				return fmt.Errorf("%s, column %q: %w", s.Place(i), s.name(j), err)
			}
			return fmt.Errorf("%s, column %q: %.40q is not a number; %s", s.Place(i), s.name(j), column.Words[w], s.strayAdvice(i))
		}
	}
	return nil
}

func (s *sheet) strayAdvice(row int) string {
	switch {
	case row > 0:
		return "correct it or leave the cell empty"
	case s.Header:
		return "correct it, or remove the line if it holds units or a second header"
	}
	return "correct it, or give --header yes if the line holds names"
}

// checkText refuses column j if a word of it could not be decoded.
func (s *sheet) checkText(j int) error {
	for w, word := range s.Columns[j].Words {
		if err := table.CheckText(word); err != nil && s.profiles[j].words[w] > 0 {
			i := slices.IndexFunc(s.column(j), func(c table.Cell) bool { other, ok := c.Word(); return ok && other == w })
			return fmt.Errorf("%s, column %q: %w", s.Place(i), s.name(j), err)
		}
	}
	return nil
}

// noticeMissing tells how many of the features' cells will be filled in.
func (s *sheet) noticeMissing(features []Column) {
	cells, names := 0, []string(nil)
	for k, j := range s.features {
		if j < 0 {
			continue
		}
		missing := s.Rows - s.profiles[j].numbers
		for w, word := range s.Columns[j].Words {
			if c := features[k].Categories; c != nil && (c[0] == "" || !table.Missing(word)) {
				missing -= s.profiles[j].words[w]
			}
		}
		if missing > 0 {
			cells, names = cells+missing, append(names, s.name(j))
		}
	}
	if cells > 0 {
		s.notice("%s filled from the training rows, in %s", plural(cells, "missing cell"), some(names))
	}
}
