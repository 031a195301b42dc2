package datasets

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// missingValues are the words and numbers that stand for no value.
type missingValues struct {
	words     []string  // File.Missing, or nil for the usual ones
	sentinels []float64 // those of them that are numbers
}

func newMissingValues(words []string) missingValues {
	m := missingValues{words: words}
	for _, word := range words {
		if v, err := strconv.ParseFloat(word, 64); err == nil {
			m.sentinels = append(m.sentinels, v)
		}
	}
	return m
}

// has reports whether a word stands for no value. Among numbers, more words do.
func (m missingValues) has(word string, amongNumbers bool) bool {
	if m.words != nil {
		return word == "" || slices.Contains(m.words, word)
	}
	return table.Missing(word) || amongNumbers && table.MissingNumber(word)
}

func (m missingValues) isSentinel(v float64) bool { return slices.Contains(m.sentinels, v) }

// filter returns v, or NaN if v stands for no value.
func (m missingValues) filter(v float64) float64 {
	if slices.Contains(m.sentinels, v) {
		return math.NaN()
	}
	return v
}

var (
	twoCapitals = regexp.MustCompile(`^[A-Z]{2}$`)
	capitals    = regexp.MustCompile(`^[A-Z]{2,5}$`)
	region      = regexp.MustCompile(`(?i)^(emea|apac|apj|latam|mena|anz)$`)
	answer      = regexp.MustCompile(`^(YES|TRUE|FALSE|MALE|LOW|HIGH|GOOD|BAD|PASS|FAIL|POS|NEG|WIN|DEAD|ALIVE|OFF|LEFT|RED|BLUE|SMALL|LARGE)$`)
)

// countNA returns how many cells of column j are NA.
func (s *sheet) countNA(j int) int {
	if w := slices.IndexFunc(s.Columns[j].Words, func(word table.Word) bool { return word.Text == "NA" }); w >= 0 {
		return s.profiles[j].words[w]
	}
	return 0
}

// holdsCodes reports whether all the values of column j are two capitals, as countries' codes are, or misspell those.
func (s *sheet) holdsCodes(j int) bool {
	codes, others := map[string]bool{}, []string(nil)
	for word := range s.texts(j) {
		if folded := spelling.Fold(word.Text); twoCapitals.MatchString(word.Text) {
			codes[folded] = true
		} else if others = append(others, folded); len(folded) != 2 {
			return false
		}
	}
	return len(codes) > 0 && s.profiles[j].numbers == 0 && !slices.ContainsFunc(others, func(word string) bool { return !codes[word] })
}

// holdsRegions reports whether column j has the names of sales regions, beside which NA is North America.
func (s *sheet) holdsRegions(j int) bool {
	for word := range s.texts(j) {
		if region.MatchString(word.Text) {
			return true
		}
	}
	return false
}

// mayBeCode reports whether NA could as well be one of the values of column j as stand for none: they are short codes
// in capitals, it is at least half as common as the rarest, and no other column of the file uses it.
func (s *sheet) mayBeCode(j int) bool {
	n, rarest := s.countNA(j), s.Rows
	if n == 0 || s.missing.words != nil || s.profiles[j].naIsCode || s.profiles[j].numbers > 0 {
		return false
	}
	for word, cells := range s.texts(j) {
		if rarest = min(rarest, cells); !capitals.MatchString(word.Text) || answer.MatchString(word.Text) {
			return false
		}
	}
	for other := range s.Columns {
		if other != j && s.countNA(other) > 0 && !s.profiles[other].naIsCode {
			return false
		}
	}
	return 2*n >= rarest
}
