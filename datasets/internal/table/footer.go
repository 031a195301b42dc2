package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxFooterRows = 20

var summaryWord = regexp.MustCompile(`(?i)^(?:((?:grand |(sub)-?)?totals?|sum)|mean|average|avg):?$`)

// A columnSum adds up a column. Its terms are the cells other than 0.
type columnSum struct{ sum, largest, cells, terms float64 }

// dropFooter removes the notes and totals below the data, and refuses any ragged row that is not one of them.
func (b *builder) dropFooter(o Options) error {
	above, first, firstRagged := make([]columnSum, len(b.Columns)), 0, b.Rows-len(b.ragged)
	for ; first < b.Rows; first++ {
		i := first
		for !o.AllRows && first >= max(1, b.Rows-maxFooterRows) && i < b.Rows && (b.isNote(i, i >= firstRagged) || b.isSummary(i, above, o)) {
			i++
		}
		if i == b.Rows {
			break
		}
		for j, c := range b.Row(nil, first) {
			if t, v := &above[j], b.Columns[j].Number(c); !math.IsNaN(v) {
				*t = columnSum{t.sum + v, max(t.largest, math.Abs(v)), t.cells + 1, t.terms + math.Ceil(min(math.Abs(v), 1))}
			}
		}
	}
	if firstRagged < first {
		return b.raggedError()
	}
	for i := first; i < b.Rows; i++ {
		b.Notice("skipped %s, a note or total below the data: %s (File.AllRows keeps it)", b.Place(i), excerpt(b.texts(i)))
	}
	b.Rows = first
	return b.checkInnerTotals(o)
}

// checkInnerTotals refuses a subtotal among the data, and tells of a total there.
func (b *builder) checkInnerTotals(o Options) error {
	for _, column := range b.Columns[:min(len(b.Columns), 2)] {
		for _, word := range column.Words {
			switch m := summaryWord.FindStringSubmatch(word.Text); {
			case m == nil || m[1] == "" || word.Row >= b.Rows || o.AllRows || o.Categories[word.Text]:
			case m[2] != "":
				return fmt.Errorf("%s is a subtotal among the data; remove such rows, or keep them with File.AllRows", b.Place(word.Row))
			default:
				b.Notice("rows that say %q, as %s does, are taken as data; remove them if they are totals", word.Text, b.Place(word.Row))
			}
		}
	}
	return nil
}

func (b *builder) texts(i int) (texts []string) {
	for j, c := range b.Row(nil, i) {
		texts = append(texts, b.Columns[j].Text(c))
	}
	return texts
}

// labels returns the words of row i, how many numbers it has, and whether no earlier row has any of those words.
func (b *builder) labels(i int) (words []string, numbers int, fresh bool) {
	fresh = true
	for j, c := range b.Row(nil, i) {
		if w, ok := c.Word(); !math.IsNaN(b.Columns[j].Number(c)) {
			numbers++
		} else if ok && !MissingNumber(b.Columns[j].Text(c)) {
			words, fresh = append(words, b.Columns[j].Text(c)), fresh && b.Columns[j].Words[w].Row == i
		}
	}
	return words, numbers, fresh
}

// isNote reports whether row i is a remark: no numbers, and words where data would not have them alone.
func (b *builder) isNote(i int, ragged bool) bool {
	_, numbers, fresh := b.labels(i)
	texts := b.texts(i)
	start, alone := texts[0], count(texts, "") == len(texts)-1
	remark := strings.HasPrefix(start, "#") && strings.Contains(start, " ") || strings.HasPrefix(start, "```")
	sentence := len(texts) > 1 && (strings.Contains(start, ": ") || strings.Count(start, " ") > 3)
	// One word alone may be the start of a row that was cut short.
	return numbers == 0 && fresh && (remark && (ragged || alone) || alone && (sentence || ragged && strings.ContainsAny(start, " :")))
}

// isSummary reports whether row i sums up those above. A label such as "Total" is never enough: it only lessens the
// evidence that it takes to rule out chance.
func (b *builder) isSummary(i int, above []columnSum, o Options) bool {
	words, numbers, fresh := b.labels(i)
	if len(words) > 1 {
		return false
	}
	label := strings.Join(words, "")
	named := summaryWord.FindStringSubmatch(label)
	m := b.matchSums(i, above, numbers, label != "", named != nil)
	switch {
	case !fresh || o.Categories[label]: // the label is also a value of its column
		return named != nil && m.decisive && m.sums == numbers
	case named != nil:
		saysMean := named[1] == ""
		return m.decisive || numbers > 0 && m.sums+m.means == numbers && (saysMean || m.sums > 0 || m.means > 1)
	case label != "" && m.decisive && 2*(m.sums+m.means) > numbers:
		return true
	}
	return m.long && m.sums == numbers && (numbers > 1 || slices.Contains(b.texts(i), ""))
}

// A match counts the numbers of a row that are the sum or the mean of their column, within rounding.
type match struct {
	sums, means int
	long        bool // a sum has five terms or more
	decisive    bool // and far exceeds each
}

func (b *builder) matchSums(i int, above []columnSum, numbers int, labelled, named bool) (m match) {
	for j, c := range b.Row(nil, i) {
		t, v := above[j], b.Columns[j].Number(c)
		_, decimals, _ := strings.Cut(strconv.FormatFloat(v, 'f', -1, 64), ".")
		size, half := math.Abs(v), math.Pow10(-len(decimals))/2
		exceeds, slack := size > 1.5*t.largest, 1e-4*size
		if exceeds && labelled || named {
			slack += half * (1 + math.Sqrt(t.terms)) // the terms may have been rounded too
		}
		if math.Abs(v-t.sum) <= slack && t.cells > 1 {
			m.sums, m.long, m.decisive = m.sums+1, m.long || t.terms >= 5 && size > 1, m.decisive || t.terms >= 5 && exceeds
		} else if math.Abs(v-t.sum/t.cells) <= max(1e-2*size, min(half, 0.05*float64(numbers*numbers))) && t.cells > 2 {
			m.means++
		}
	}
	return m
}
