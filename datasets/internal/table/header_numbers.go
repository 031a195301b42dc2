package table

import (
	"math"
	"slices"
)

// judgeNumbers tells whether the row's numbers label their columns, as years, wavelengths and 0, 1, 2 do.
// The shorter and the less regular their run, the more it takes: words that are unlike those below, or numbers that are.
func (r *sampleRow) judgeNumbers(below sample, columns votes, unlikeWords bool) headerVerdict {
	width := len(r.fields)
	for width > 1 && r.fields[width-1] == "" && !slices.ContainsFunc(below, func(other *sampleRow) bool { return other.filled >= width }) {
		width-- // a separator ends each line
	}
	if len(below) == 0 || slices.Contains(r.kinds[1:width], absent) {
		return isData
	}
	run, ordered, even := r.run()
	n, foreign := len(run), r.foreign(below)
	_, words := r.inNumberColumns(columns)
	counts := n >= 2 && even && run[1]-run[0] == 1

	var labels bool
	switch {
	case !ordered:
		labels = n >= 4 && distinct(run) == n && len(below) >= 5 && foreign == 1
	case counts && run[0] >= 1000 && foreign >= 0.5: // one year after another
		labels = true
	case counts && run[0] == 0 && (n == width-1 && r.fields[0] == "" || n == width && slices.Min(columns) < 0): // as pandas writes
		labels = true
	case n < 3 || below.mostlyEven():
	case counts && (run[0] == 0 || run[0] == 1): // the columns' positions
		labels = n >= 6 || unlikeWords || foreign >= 0.5 || foreign > 0 && n == width && n >= 4
	case even && slices.Min(run) >= 1900 && slices.Max(run) <= 2100: // years, whatever the size of the numbers below
		labels = true
	case words > 0:
		labels = even || n >= 8
	default:
		labels = n >= 4 && ((even || n >= 8) && foreign >= 0.5 || foreign == 1)
	}
	switch {
	case labels:
		return probablyHeader
	case even && foreign > 0 && (n == 2 && counts || n > 2 && !below.mostlyEven()):
		return probablyData
	}
	return isData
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

// mostlyEven reports whether the numbers of most rows go in equal steps, so that it means nothing if the first row's do.
func (s sample) mostlyEven() bool {
	rows := 0
	for _, r := range s {
		if run, _, even := r.run(); len(run) > 1 && even {
			rows++
		}
	}
	return 2*rows > len(s)
}

// foreign returns the share of the row's numbers that do not fit their columns: far out of range, or whole among fractions.
func (r *sampleRow) foreign(below sample) (share float64) {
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
