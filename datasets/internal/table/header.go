package table

import (
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/internal/spelling"
)

const maxRowsAbove = 50

// findHeader returns the index of the row that names the columns, or -1, and whether that row could be data.
func (s sample) findHeader(width int, o Options) (at int, guessed bool) {
	top := s[:min(len(s), maxRowsAbove)]
	numbers := s.numberColumns(width)
	data := slices.IndexFunc(top, func(r *sampleRow) bool { return r.isData(numbers) })
	if data >= 0 {
		top = top[:data+1]
	}
	// Names that the caller expects settle it. Otherwise the header is the fullest row with words above numbers.
	var known, names int
	for i, r := range top {
		k, n := o.knows(r), r.names(numbers)
		if fresh, recurring := r.recurrence(s[i+1:]); recurring >= fresh {
			n = 0
		}
		if k > known || k == known && n > names {
			at, known, names = i, k, n
		}
	}
	if known > 0 || names > 0 {
		return at, false
	}
	at = max(0, slices.IndexFunc(top, func(r *sampleRow) bool { return len(r.fields) == width && 2*r.filled > width }))
	if next := at + 1; next < len(top) && top[next].filled > top[at].filled && top[next].line > top[at].line+1 {
		at = next // what came before the blank line was about the file
	}
	switch below := s[at+1:]; {
	case o.Header == Yes:
		return at, false
	case o.Unnamed: // a guess could cost a row
	case !slices.Contains(numbers, true) && s[at].isUnlike(below), s[at].isAxis(below, numbers):
		return at, true
	}
	return -1, false
}

// knows returns how many of the expected names the row holds. A number, which any row may hold, counts only
// when the row has all the names.
func (o Options) knows(r *sampleRow) int {
	if len(o.Names) == 0 {
		return 0
	}
	fields := make(map[string]bool, len(r.fields))
	for _, field := range r.fields {
		fields[spelling.FoldName(field)] = true
	}
	words, all := 0, 0
	for _, name := range o.Names {
		if fields[spelling.FoldName(name)] {
			all++
			if _, err := strconv.ParseFloat(name, 64); err != nil {
				words++
			}
		}
	}
	if o.Predicting && all == len(o.Names) {
		return all
	}
	return words
}

// numberColumns tells which columns hold mostly numbers in the lower half of the sample.
func (s sample) numberColumns(width int) []bool {
	lead := make([]int, width)
	for _, row := range s[len(s)/2:] {
		for j, kind := range row.kinds[:min(width, len(row.kinds))] {
			switch {
			case kind == numeric:
				lead[j] += 2
			case kind == textual && row.filled > 1:
				lead[j]--
			}
		}
	}
	numbers := make([]bool, width)
	for j := range numbers {
		numbers[j] = lead[j] > 0
	}
	return numbers
}

// above counts the numbers and the words that the row has in columns of numbers.
func (r *sampleRow) above(numberColumns []bool) (numbers, words int) {
	for j, kind := range r.kinds[:min(len(numberColumns), len(r.kinds))] {
		switch {
		case !numberColumns[j]:
		case kind == numeric:
			numbers++
		case kind == textual:
			words++
		}
	}
	return numbers, words
}

func (r *sampleRow) isData(numberColumns []bool) bool {
	numbers, words := r.above(numberColumns)
	return numbers > words && len(r.fields) >= len(numberColumns) && 2*r.filled > len(numberColumns)
}

// names returns how many distinct names the row offers, or 0 if it does not have words above the numbers.
// One word among numbers is a stray word, not a header.
func (r *sampleRow) names(numberColumns []bool) int {
	numbers, words := r.above(numberColumns)
	if words == 0 || numbers > 0 && (words < 2 || words < numbers) {
		return 0
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(r.fields)))
	return len(distinct) - count(distinct, "")
}

// recurrence counts the row's words by whether they return in their column, other than in a copy of the whole row.
func (r *sampleRow) recurrence(below sample) (fresh, recurring int) {
	others := slices.DeleteFunc(slices.Clone(below), func(other *sampleRow) bool { return slices.Equal(other.fields, r.fields) })
	if copies := len(below) - len(others); 10*copies > len(below) && copies > 1 {
		others = below // too many for files that were joined
	}
	for j, field := range r.fields {
		switch {
		case r.kinds[j] != textual:
		case slices.ContainsFunc(others, func(other *sampleRow) bool { return j < len(other.fields) && other.fields[j] == field }):
			recurring++
		default:
			fresh++
		}
	}
	return fresh, recurring
}

// isUnlike reports whether the row has words, of which none returns in its column.
func (r *sampleRow) isUnlike(below sample) bool {
	fresh, recurring := r.recurrence(below)
	return fresh > 0 && recurring == 0
}

// isAxis reports whether the row's numbers name their columns, as years, wavelengths and 0, 1, 2 do:
// they run in one direction or are all foreign, and the rows below are not like that.
func (r *sampleRow) isAxis(below sample, numberColumns []bool) bool {
	if len(below) == 0 || slices.Contains(r.kinds[1:], absent) {
		return false
	}
	run, ordered, even := r.run()
	apart := r.apart(below)
	if !ordered || len(run) < 2 {
		distinct := len(slices.Compact(slices.Sorted(slices.Values(run)))) == len(run)
		return distinct && len(run) >= 4 && len(below) >= 5 && apart == 1
	}
	alike := 0
	for _, other := range below {
		if otherRun, _, otherEven := other.run(); len(otherRun) > 1 && otherEven {
			alike++
		}
	}
	_, words := r.above(numberColumns)
	counts := even && run[1]-run[0] == 1
	switch {
	case counts && run[0] >= 1900 && run[0] <= 2100 && apart >= 0.5:
		return true
	case 2*alike > len(below) || len(run) < 3:
		return false
	case counts && (run[0] == 0 || run[0] == 1):
		return len(run) >= 6 || r.isUnlike(below) || apart >= 0.5
	case words > 0:
		return even || len(run) >= 8
	}
	return (even && len(run) >= 4 || len(run) >= 8) && apart >= 0.5 || len(run) >= 4 && apart == 1
}

// run returns the row's numbers, whether they strictly rise or fall, and whether they do so in equal steps.
func (r *sampleRow) run() (run []float64, ordered, even bool) {
	for j, kind := range r.kinds {
		if kind == numeric {
			run = append(run, r.values[j].likely())
		}
	}
	ordered, even = true, true
	for j := 1; j < len(run); j++ {
		step, first := run[j]-run[j-1], run[1]-run[0]
		ordered, even = ordered && step*first > 0, even && step == first
	}
	return run, ordered, ordered && even
}

// apart returns the share of the row's numbers that are foreign to their columns: far out of range, or whole among fractions.
func (r *sampleRow) apart(below sample) float64 {
	foreign := 0
	for j, kind := range r.kinds {
		v, low, high, fractions := r.values[j].likely(), math.Inf(1), math.Inf(-1), 0
		for _, other := range below {
			if j < len(other.kinds) && other.kinds[j] == numeric {
				w := other.values[j].likely()
				if low, high = min(low, w), max(high, w); w != math.Trunc(w) {
					fractions++
				}
			}
		}
		if kind == numeric && (math.Abs(v-(low+high)/2) > high-low || v == math.Trunc(v) && 4*fractions > 3*len(below)) {
			foreign++
		}
	}
	return float64(foreign) / float64(count(r.kinds, numeric))
}

// likely returns the number's value, taking a mark in doubt as decimal.
func (n number) likely() float64 {
	if n.doubt != 0 {
		return n.value / 1000
	}
	return n.value
}
