package datasets

import (
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/datasets/internal/table"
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
