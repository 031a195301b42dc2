package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const maxFooterRows = 20

var (
	totalWord = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|итого|合计|合計|총계):?$`)
	meanWord  = regexp.MustCompile(`(?i)^(mean|average|avg):?$`)
)

// dropFooter removes the notes and totals below the data, and refuses any ragged row that is not one of them.
func (b *builder) dropFooter() error {
	top := max(0, b.Rows-maxFooterRows)
	firstRagged := b.Rows - len(b.ragged)
	first := b.Rows
	for first > max(top, 1) && (b.isNote(first-1, first > firstRagged) || b.isSummary(first-1)) {
		first--
	}
	if firstRagged < first {
		return b.raggedError(firstRagged)
	}
	for i := first; i < b.Rows; i++ {
		b.notice("skipped %s, a note or total below the data: %s", b.Place(i), excerpt(b.texts(i)))
	}
	b.Rows = first
	return nil
}

// checkInnerTotals looks among the data for labels of totals. A plain "total" may be a category, so it is only pointed out.
func (b *builder) checkInnerTotals() error {
	const labelColumns = 2
	for j, column := range b.Columns[:min(len(b.Columns), labelColumns)] {
		word := slices.IndexFunc(column.Words, totalWord.MatchString)
		for i := 0; word >= 0 && i < b.Rows; i++ {
			if other, ok := b.row(nil, i)[j].Word(); !ok || other != word {
				continue
			}
			if strings.HasPrefix(strings.ToLower(column.Words[word]), "sub") {
				return fmt.Errorf("%s is a subtotal among the data; remove such rows", b.Place(i))
			}
			b.notice("rows that say %q, as %s does, are taken as data; remove them if they are totals", column.Words[word], b.Place(i))
			break
		}
	}
	return nil
}

func (b *builder) texts(i int) []string {
	texts := make([]string, len(b.Columns))
	for j, c := range b.row(nil, i) {
		texts[j] = b.Columns[j].Text(c)
	}
	return texts
}

// isNew reports whether the cell in row i and column j is a word that no earlier row has there.
func (b *builder) isNew(i, j int) bool {
	word, ok := b.row(nil, i)[j].Word()
	for earlier := 0; ok && earlier < i; earlier++ {
		if other, isWord := b.row(nil, earlier)[j].Word(); isWord && other == word {
			return false
		}
	}
	return ok
}

// isNote reports whether row i is a remark: no numbers, and words where data would not have them alone.
func (b *builder) isNote(i int, ragged bool) bool {
	texts := b.texts(i)
	filled := len(texts) - count(texts, "")
	remark := strings.HasPrefix(texts[0], "#") && strings.Contains(texts[0], " ") || strings.HasPrefix(texts[0], "```")
	switch {
	case texts[0] == "" || countNumbers(b.row(nil, i)) > 0:
		return false
	case ragged: // but not the start of a row that was cut short
		return (filled == 1 && strings.ContainsAny(texts[0], " :") || remark) && b.isNew(i, 0)
	}
	sentence := strings.Contains(texts[0], ": ") || strings.Count(texts[0], " ") > 3
	return filled == 1 && (remark || sentence && len(texts) > 1) && b.isNew(i, 0)
}

// isSummary reports whether row i has only numbers, but for one label, and either the label or the numbers
// themselves show that it sums up the rows above.
func (b *builder) isSummary(i int) bool {
	row, label := b.row(nil, i), ""
	for j, text := range b.texts(i) {
		if row[j].IsNumber() || MissingNumber(text) {
			continue
		}
		if label != "" || !b.isNew(i, j) {
			return false
		}
		label = text
	}
	sums, means := b.matches(i)
	switch {
	case totalWord.MatchString(label):
		return true
	case meanWord.MatchString(label):
		return means || i > 1 && b.isSummary(i-1)
	}
	// One signed number may equal the sum above it by chance.
	return sums && (slices.Contains(b.texts(i), "") || countNumbers(row) > 1)
}

func countNumbers(row []Cell) (n int) {
	for _, c := range row {
		if c.IsNumber() {
			n++
		}
	}
	return n
}

// matches reports whether every number of row i is the sum, or the mean, of its column above.
func (b *builder) matches(i int) (sums, means bool) {
	const fewest = 5 // with fewer terms, a sum may be chance
	total, terms, n := make([]float64, len(b.Columns)), make([]int, len(b.Columns)), make([]int, len(b.Columns))
	for earlier := range i {
		for j, c := range b.row(nil, earlier) {
			if c.IsNumber() {
				total[j] += float64(c)
				n[j]++
				if c != 0 {
					terms[j]++
				}
			}
		}
	}
	sums, means, evidence := true, true, false
	for j, c := range b.row(nil, i) {
		if v := float64(c); c.IsNumber() {
			sums = sums && math.Abs(v-total[j]) <= 1e-4*math.Abs(v)
			means = means && math.Abs(v-total[j]/float64(n[j])) <= 1e-2*math.Abs(v)
			evidence = evidence || terms[j] >= fewest && math.Abs(v) > 1
		}
	}
	return sums && evidence, means && evidence
}
