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

// A tally adds up a column.
type tally struct{ sum, largest, cells, terms float64 }

// dropFooter removes the notes and totals below the data, and refuses any ragged row that is not one of them.
func (b *builder) dropFooter(o Options) error {
	above, first, firstRagged := make([]tally, len(b.Columns)), 0, b.Rows-len(b.ragged)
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
				*t = tally{t.sum + v, max(t.largest, math.Abs(v)), t.cells + 1, t.terms + math.Ceil(min(math.Abs(v), 1))}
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

// isSummary reports whether the numbers of row i are the sums or the means of those above, within rounding.
// A label such as "Total" only lessens the evidence that it takes to rule out chance.
func (b *builder) isSummary(i int, above []tally, o Options) bool {
	words, numbers, fresh := b.labels(i)
	label := strings.Join(words, "")
	named, category := summaryWord.FindStringSubmatch(label), !fresh || o.Categories[label]
	if len(words) > 1 || category && named == nil {
		return false
	}
	sums, means, long, decisive := 0, 0, false, false
	for j, c := range b.Row(nil, i) {
		t, v := above[j], b.Columns[j].Number(c)
		_, decimals, _ := strings.Cut(strconv.FormatFloat(v, 'f', -1, 64), ".")
		size, half := math.Abs(v), math.Pow10(-len(decimals))/2
		towering, slack := size > 1.5*t.largest, 1e-4*size
		if towering && label != "" || named != nil {
			slack += half * (1 + math.Sqrt(t.terms)) // the terms may have been rounded too
		}
		if math.Abs(v-t.sum) <= slack && t.cells > 1 {
			sums, long, decisive = sums+1, long || t.terms >= 5 && size > 1, decisive || t.terms >= 5 && towering
		} else if math.Abs(v-t.sum/t.cells) <= max(1e-2*size, min(half, 0.05*float64(numbers*numbers))) && t.cells > 2 {
			means++
		}
	}
	if category { // "Total" is also a value of its column
		return decisive && sums == numbers
	} else if named != nil {
		return decisive || numbers > 0 && sums+means == numbers && (named[1] == "" || sums > 0 || means > 1)
	}
	return label != "" && decisive && 2*(sums+means) > numbers || long && sums == numbers && (numbers > 1 || slices.Contains(b.texts(i), ""))
}
