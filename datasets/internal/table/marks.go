package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A sighting is the first cell of a column that showed something.
type sighting struct {
	row  int
	text string
}

func (s sighting) seen() bool { return s.text != "" }

// within reports whether it was seen in the first rows, and not only in a footer below them.
func (s sighting) within(rows int) bool { return s.seen() && s.row < rows }

func (s *sighting) note(text []byte, row int) {
	if !s.seen() {
		*s = sighting{row, string(text)}
	}
}

func (t *Table) cite(s sighting) string { return fmt.Sprintf("%q on %s", s.text, t.Place(s.row)) }

// marks is what the numbers of a column have shown of its format.
type marks struct {
	proof, doubt           [2]sighting // of the point and of the comma: cells such as 1.5, and such as 1.234
	asDecimal, asThousands [2]bool     // how the proofs used each
	percent, bare, large   sighting    // a number with %; one without, other than 0; and one without that is above 1
	unit                   rune
	sentinels              []float64

	decimal byte
	basis   basis
}

// A basis is what settled a column's decimal mark.
type basis byte

const (
	assumed    basis = iota
	neighbours       // the file's other columns
	certain          // the user, or the column itself
)

const point, comma = 0, 1

// admit records a number, unless it is in a second currency and so not comparable with the others.
func (m *marks) admit(n number, text []byte, row int) bool {
	if m.unit = cmp.Or(m.unit, n.unit); n.unit != 0 && n.unit != m.unit {
		return false
	}
	sightings, mark := &m.proof, point
	if n.doubt {
		sightings = &m.doubt
	}
	if n.mark == ',' {
		mark = comma
	}
	if n.mark != 0 {
		sightings[mark].note(text, row)
	}
	if n.mark != 0 && !n.doubt {
		m.asDecimal[mark] = m.asDecimal[mark] || !n.implied
		m.asThousands[1-mark] = m.asThousands[1-mark] || n.group != 0
	}
	if n.percent {
		m.percent.note(text, row)
	} else if !m.large.seen() && n.value != 0 && !slices.Contains(m.sentinels, n.value) {
		if m.bare.note(text, row); math.Abs(n.value) > 1 {
			m.large.note(text, row)
		}
	}
	return true
}

// holdsNumbers reports whether numbers are at least a third of the column's distinct values, and not strays among words.
func (c *Column) holdsNumbers() bool {
	words := 0
	for _, word := range c.Words {
		if math.IsNaN(c.Number(word.Value)) && !MissingNumber(word.Text) {
			words++
		}
	}
	return c.room == 0 || 3*words <= 2*len(c.Words)
}

// Settle gives each column its decimal mark: the one given, else the one it proves, else the rest of the file's.
// A file that shows none has points, unless it is suspect of commas.
func (t *Table) Settle(given byte, suspect bool) {
	var points, commas bool
	for _, c := range t.Columns {
		if c.holdsNumbers() {
			points, commas = points || c.proof[point].seen(), commas || c.proof[comma].seen()
			suspect = suspect || c.doubt[comma].seen()
		}
	}
	for j := range t.Columns {
		c := &t.Columns[j]
		hasPoint, hasComma, grouped := c.proof[point].seen(), c.proof[comma].seen(), c.doubt[comma]
		if c.decimal = '.'; given == ',' || given == 0 && !hasPoint && (hasComma || commas && !points) {
			c.decimal, grouped = ',', c.doubt[point]
		}
		if given != 0 || hasPoint || hasComma {
			c.basis = certain
		} else if points != commas {
			c.basis = neighbours
		}
		switch doubt := cmp.Or(c.doubt[comma], c.doubt[point]); {
		case hasPoint && hasComma:
			c.Err = fmt.Errorf("%s has a decimal point but %s a decimal comma; use one throughout", t.cite(c.proof[point]), t.cite(c.proof[comma]))
		case given == ',' && hasPoint, given == '.' && hasComma:
			c.Err = fmt.Errorf("%s has another decimal mark than File.Decimal says", t.cite(cmp.Or(c.proof[point], c.proof[comma])))
		case given != 0:
		case doubt.seen() && !hasPoint && !hasComma && points == commas && (points || suspect):
			c.Err = t.ambiguous(doubt)
		case grouped.seen():
			t.Notice("column %q: %s is read as having a thousands separator", c.Name, t.cite(grouped))
		}
	}
}

func (t *Table) ambiguous(s sighting) error {
	return fmt.Errorf(`%s may have three decimals or a thousands separator; say which mark is decimal with File.Decimal = "point" or File.Decimal = "comma"`, t.cite(s))
}
