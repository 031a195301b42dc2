package table

import (
	"slices"

	"github.com/basinopt/basin/internal/spelling"
)

// A headerVerdict is what findHeader makes of a row.
type headerVerdict int

const (
	isData headerVerdict = iota
	probablyData
	probablyHeader
	isHeader
)

// findHeader returns the row that could name the columns, and whether it does. The first rule that applies decides:
//
//  1. The row that has most of the names that the caller expects is the header.
//  2. So is the fullest row that has new words above columns of numbers.
//  3. The first full row is probably the header if no column is of numbers and none of its words recurs below,
//  4. or if its numbers label the columns, as years do.
//
// Where the verdict is only probable, the user is told, with the field that overrules it.
func (s sample) findHeader(width int, o Options) (at int, verdict headerVerdict) {
	columns := s.vote(width)
	top := s.top(columns)
	known, names := 0, 0
	for i, r := range top {
		if k, n := o.knows(r), r.names(s[i+1:], columns); k > known || k == known && n > names {
			at, known, names = i, k, n
		}
	}
	if known > 0 || names > 0 {
		return at, isHeader
	}
	at = top.firstFull(width)
	fresh, recurring := s[at].recurrence(s[at+1:])
	switch unlike := fresh > 0 && recurring == 0; {
	case o.Header == "yes":
		return at, isHeader
	case o.Unnamed:
		return at, isData
	case unlike && slices.Max(columns) <= 0:
		return at, probablyHeader
	default:
		return at, s[at].judgeNumbers(s[at+1:], columns, unlike)
	}
}

// votes are positive for a column of numbers, and negative for one of words.
type votes []int

// vote judges the columns by the lower half of the sample. A number counts for two words.
func (s sample) vote(width int) votes {
	columns := make(votes, width)
	for _, r := range s[len(s)/2:] {
		for j, kind := range r.kinds[:min(width, len(r.kinds))] {
			if kind == numeric {
				columns[j] += 2
			} else if kind == textual && r.filled > 1 {
				columns[j]--
			}
		}
	}
	return columns
}

// inNumberColumns counts the numbers and the words that the row has in columns of numbers.
func (r *sampleRow) inNumberColumns(columns votes) (numbers, words int) {
	var kinds [3]int
	for j, kind := range r.kinds[:min(len(columns), len(r.kinds))] {
		if columns[j] > 0 {
			kinds[kind]++
		}
	}
	return kinds[numeric], kinds[textual]
}

// top returns the rows among which a header is sought: up to the first that is plainly data, and at most 50.
func (s sample) top(columns votes) sample {
	top := s[:min(len(s), 50)]
	for i, r := range top {
		if numbers, words := r.inNumberColumns(columns); numbers > words && len(r.fields) >= len(columns) && 2*r.filled > len(columns) {
			return top[:i+1]
		}
	}
	return top
}

// firstFull returns the first row that has a field for each column, most of them filled.
func (s sample) firstFull(width int) int {
	at := max(0, slices.IndexFunc(s, func(r *sampleRow) bool { return len(r.fields) == width && 2*r.filled > width }))
	if next := at + 1; next < len(s) && s[next].filled > s[at].filled && s[next].line > s[at].line+1 {
		return next // what came before the blank line was about the file
	}
	return at
}

// names returns how many names the row would give, or 0 unless it has new words above columns of numbers.
func (r *sampleRow) names(below sample, columns votes) int {
	numbers, words := r.inNumberColumns(columns)
	fresh, recurring := r.recurrence(below)
	if fresh <= recurring || words == 0 || numbers > 0 && words < max(numbers, 2) { // one word may be a stray
		return 0
	}
	return distinct(r.fields) - min(count(r.fields, ""), 1)
}

// knows returns how many of the expected names the row holds. A number, which any row may hold, counts only
// when the row has all the names.
func (o Options) knows(r *sampleRow) int {
	isNumber, words, all := map[string]bool{}, 0, 0
	for j := 0; j < len(r.fields) && len(o.Names) > 0; j++ {
		isNumber[spelling.FoldName(r.fields[j])] = r.kinds[j] == numeric
	}
	for _, name := range o.Names {
		if number, held := isNumber[spelling.FoldName(name)]; held && number {
			all++
		} else if held {
			all, words = all+1, words+1
		}
	}
	if o.Predicting && all == len(o.Names) {
		return all
	}
	return words
}

// recurrence counts the row's words by whether they return in their column, other than in a copy of the whole row.
func (r *sampleRow) recurrence(below sample) (fresh, recurring int) {
	others := slices.DeleteFunc(slices.Clone(below), func(other *sampleRow) bool { return slices.Equal(other.fields, r.fields) })
	if copies := len(below) - len(others); 10*copies > len(below) && copies > 1 {
		others = below // too many for files that were joined
	}
	for j, field := range r.fields {
		if r.kinds[j] == textual && slices.ContainsFunc(others, func(other *sampleRow) bool { return j < len(other.fields) && other.fields[j] == field }) {
			recurring++
		}
	}
	return count(r.kinds, textual) - recurring, recurring
}

func distinct[T string | float64](s []T) int {
	return len(slices.Compact(slices.Sorted(slices.Values(s))))
}
