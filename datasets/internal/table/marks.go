package table

import (
	"cmp"
	"fmt"
	"math"
)

// A sighting is the first cell of a column that showed something.
type sighting struct {
	row  int
	text string
}

func (s sighting) seen() bool { return s.text != "" }

// marks is what the numbers of a column have shown of its decimal mark and its currency.
type marks struct {
	proof, doubt [2]sighting // of the point and of the comma: cells such as 1.5, and such as 1.234
	unit         rune
	decimal      byte
}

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
	if n.mark != 0 && !sightings[mark].seen() {
		sightings[mark] = sighting{row, string(text)}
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
	quote := func(s sighting) string { return fmt.Sprintf("%q on %s", s.text, t.Place(s.row)) }
	for j := range t.Columns {
		c := &t.Columns[j]
		hasPoint, hasComma, grouped := c.proof[point].seen(), c.proof[comma].seen(), c.doubt[comma]
		if c.decimal = '.'; given == ',' || given == 0 && !hasPoint && (hasComma || commas && !points) {
			c.decimal, grouped = ',', c.doubt[point]
		}
		switch doubt := cmp.Or(c.doubt[comma], c.doubt[point]); {
		case hasPoint && hasComma:
			c.Err = fmt.Errorf("%s has a decimal point but %s a decimal comma; use one throughout", quote(c.proof[point]), quote(c.proof[comma]))
		case given == ',' && hasPoint, given == '.' && hasComma:
			c.Err = fmt.Errorf("%s has another decimal mark than File.Decimal says", quote(cmp.Or(c.proof[point], c.proof[comma])))
		case given != 0:
		case doubt.seen() && !hasPoint && !hasComma && points == commas && (points || suspect):
			c.Err = fmt.Errorf(`%s may have three decimals or a thousands separator; say which mark is decimal with File.Decimal = "point" or File.Decimal = "comma"`, quote(doubt))
		case grouped.seen():
			t.Notice("column %q: %s is read as having a thousands separator", c.Name, quote(grouped))
		}
	}
}
