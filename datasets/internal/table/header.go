package table

import (
	"math"
	"slices"

	"github.com/basinopt/basin/internal/spelling"
)

// findHeader returns the index of the row that names the columns, or -1, and whether that row could be data.
// Names that the caller expects settle it. Otherwise it is the fullest row with words above numbers.
func (s sample) findHeader(width int, o Options) (at int, guessed bool) {
	lead := make([]int, width) // positive for a column of numbers, as judged by the lower half of the sample
	for _, r := range s[len(s)/2:] {
		for j, kind := range r.kinds[:min(width, len(r.kinds))] {
			if kind == numeric {
				lead[j] += 2
			} else if kind == textual && r.filled > 1 {
				lead[j]--
			}
		}
	}
	top, known, names := s[:min(len(s), 50)], 0, 0
	for i, r := range top {
		numbers, words := r.above(lead)
		k, n := o.knows(r), 0
		if fresh, recurring := r.recurrence(s[i+1:]); fresh > recurring && words > 0 && (numbers == 0 || words >= max(numbers, 2)) { // one may be a stray
			n = distinct(r.fields) - min(count(r.fields, ""), 1)
		}
		if k > known || k == known && n > names {
			at, known, names = i, k, n
		}
		if numbers > words && len(r.fields) >= width && 2*r.filled > width { // the data has begun
			top = top[:i+1]
			break
		}
	}
	if known > 0 || names > 0 {
		return at, false
	}
	at = max(0, slices.IndexFunc(top, func(r *sampleRow) bool { return len(r.fields) == width && 2*r.filled > width }))
	if next := at + 1; next < len(top) && top[next].filled > top[at].filled && top[next].line > top[at].line+1 {
		at = next // what came before the blank line was about the file
	}
	fresh, recurring := s[at].recurrence(s[at+1:])
	if unlike := fresh > 0 && recurring == 0; o.Header == "yes" || !o.Unnamed && (slices.Max(lead) <= 0 && unlike || s[at].isAxis(s[at+1:], lead, unlike)) {
		return at, o.Header != "yes"
	}
	return -1, false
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

// above counts the numbers and the words that the row has in columns of numbers.
func (r *sampleRow) above(lead []int) (numbers, words int) {
	var kinds [3]int
	for j, kind := range r.kinds[:min(len(lead), len(r.kinds))] {
		if lead[j] > 0 {
			kinds[kind]++
		}
	}
	return kinds[numeric], kinds[textual]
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

// isAxis reports whether the row's numbers name their columns, as years, wavelengths and 0, 1, 2 do. The shorter
// and the less regular their run, the more it takes: words that are unlike those below, or numbers that are.
func (r *sampleRow) isAxis(below sample, lead []int, unlike bool) bool {
	_, words := r.above(lead)
	run, ordered, even := r.run()
	n, apart, alike, width := len(run), r.apart(below), 0, len(r.fields)
	for width > 1 && r.fields[width-1] == "" && !slices.ContainsFunc(below, func(other *sampleRow) bool { return other.filled >= width }) {
		width-- // a separator ends each line
	}
	for _, other := range below {
		if otherRun, _, otherEven := other.run(); len(otherRun) > 1 && otherEven {
			alike++
		}
	}
	switch counts := n >= 2 && even && run[1]-run[0] == 1; {
	case len(below) == 0 || slices.Contains(r.kinds[1:width], absent):
		return false
	case !ordered:
		return n >= 4 && distinct(run) == n && len(below) >= 5 && apart == 1
	case counts && run[0] >= 1000 && apart >= 0.5:
		return true
	case counts && run[0] == 0 && (n == width-1 && r.fields[0] == "" || n == width && slices.Min(lead) < 0): // as pandas writes
		return true
	case 2*alike > len(below) || n < 3:
		return false
	case counts && (run[0] == 0 || run[0] == 1):
		return n >= 6 || unlike || apart >= 0.5 || apart > 0 && n == width && n >= 4
	case even && slices.Min(run) >= 1900 && slices.Max(run) <= 2100: // years, whatever the size of the numbers below
		return true
	}
	return words > 0 && (even || n >= 8) || words == 0 && n >= 4 && ((even || n >= 8) && apart >= 0.5 || apart == 1)
}

// run returns the row's numbers, whether they strictly rise or fall, and whether they do so in equal steps.
func (r *sampleRow) run() (run []float64, ordered, even bool) {
	run, ordered, even = slices.DeleteFunc(slices.Clone(r.values), math.IsNaN), true, true
	for j := 1; j < len(run); j++ {
		step, first := run[j]-run[j-1], run[1]-run[0]
		ordered, even = ordered && step*first > 0, even && step == first
	}
	return run, ordered, ordered && even
}

// apart returns the share of the row's numbers that are foreign to their columns: far out of range, or whole among fractions.
func (r *sampleRow) apart(below sample) (share float64) {
	for j, v := range r.values {
		low, high, fractions := math.Inf(1), math.Inf(-1), 0.0
		for _, other := range below {
			if j < len(other.kinds) && other.kinds[j] == numeric {
				w := other.values[j]
				low, high, fractions = min(low, w), max(high, w), fractions+math.Ceil(w)-math.Floor(w)
			}
		}
		if math.Abs(v-(low+high)/2) > high-low || v == math.Trunc(v) && fractions > 0.75*float64(len(below)) {
			share++
		}
	}
	return share / float64(count(r.kinds, numeric))
}

func distinct[T string | float64](s []T) int {
	return len(slices.Compact(slices.Sorted(slices.Values(s))))
}
