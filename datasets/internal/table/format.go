package table

import (
	"cmp"
	"fmt"
	"math"
)

// A Format is how a column wrote its numbers; datasets.NumberFormat explains the fields.
type Format struct {
	Decimal, Thousands, Percent, Currency string
}

// The values of Format.Percent.
const always, sometimes, never = "always", "sometimes", "never"

var markText = [2]string{point: ".", comma: ","}

// Format returns what the column's first rows have shown. It needs [Table.Settle].
func (c *Column) Format(rows int) (f Format) {
	for mark, text := range markText {
		if doubt := c.doubt[mark].seen(); c.asDecimal[mark] || doubt && c.decimal == text[0] {
			f.Decimal = text
		} else if c.asThousands[mark] || doubt {
			f.Thousands = text
		}
	}
	if f.Percent = never; c.percent.within(rows) && c.bare.within(rows) {
		f.Percent = sometimes
	} else if c.percent.within(rows) {
		f.Percent = always
	}
	if c.unit != 0 {
		f.Currency = string(c.unit)
	}
	return f
}

// HasCommas reports whether the format is of the kind 1.234,5, which makes 1.234 doubtful in the whole file.
func (f Format) HasCommas() bool { return f.Decimal == "," || f.Thousands == "." }

// CheckPercent refuses column j if it has both 28% and a number such as 50, which would be read as 5000%.
func (t *Table) CheckPercent(j int) error {
	if c := &t.Columns[j]; c.percent.within(t.Rows) && c.large.within(t.Rows) {
		return fmt.Errorf("%s is a percentage but %s is not; give the sign %% to all or to none", t.cite(c.percent), t.cite(c.large))
	}
	return nil
}

// Follow reads column j as training read a column of format f, and reports whether that changes its numbers.
// commas tells that any column of training had them, and size is the largest of this one's numbers, without its sign.
func (t *Table) Follow(j int, f Format, commas bool, size float64, rules *Rules) (changed bool, err error) {
	if f == (Format{}) {
		return false, nil
	}
	c := &t.Columns[j]
	switch hasPercent := c.percent.within(t.Rows); {
	case f.Percent == always && c.bare.within(t.Rows):
		err = notPercent(t.cite(c.bare))
	case f.Percent == sometimes && c.large.within(t.Rows):
		err = notPercent(t.cite(c.large))
	case f.Percent == never && hasPercent:
		err = strayPercent(t.cite(c.percent))
	case !hasPercent: // numbers that were stored as such have no text
		err = f.CheckBare(size)
	}
	err = cmp.Or(err, f.checkCurrency(c.unit))
	if err != nil && rules.Revised() {
		return false, err
	}

	mark, doubt := ",", c.doubt[comma]
	if !doubt.seen() {
		mark, doubt = ".", c.doubt[point]
	}
	if !doubt.seen() || c.basis == certain {
		return false, nil
	}
	decimal := f.decimalOf(mark)
	switch {
	case c.basis == neighbours && (f.Thousands != mark || c.decimal == decimal):
	case c.basis == neighbours || decimal == 0 && (commas || mark == ","):
		if rules.Revised() {
			return false, t.ambiguous(doubt)
		}
	case decimal != 0 && (decimal != c.decimal || c.Err != nil) && rules.Revised():
		if c.decimal, c.Err = decimal, nil; f.Thousands == mark {
			t.Notice("column %q: %s is read as having a thousands separator, as in training", c.Name, t.cite(doubt))
		}
		return true, nil
	}
	return false, nil
}

// decimalOf returns the decimal mark by which to read a cell such as 1.234 that has this mark, or 0 if f never had it.
func (f Format) decimalOf(mark string) byte {
	switch mark {
	case f.Decimal:
		return mark[0]
	case f.Thousands:
		return otherMark(mark[0])
	}
	return 0
}

func otherMark(mark byte) byte {
	if mark == ',' {
		return '.'
	}
	return ','
}

// Read returns the value of a cell that stands alone, or NaN if it is no number. Only the format can settle a doubt,
// as in [Table.Follow]. A sentinel is returned whatever the format.
func (f Format) Read(text string, commas bool, isSentinel func(float64) bool) (float64, error) {
	var buffer [64]byte // so that a cell of ordinary length is not copied to the heap
	n, ok := parseNumber(trim(append(buffer[:0], text...)))
	if !ok {
		return math.NaN(), nil
	}
	if n.doubt {
		decimal := f.decimalOf(string(rune(n.mark)))
		if decimal == 0 && (commas || n.mark == ',') {
			return 0, fmt.Errorf("%.40q may have three decimals or a thousands separator, and training had no such cell; write it with more decimals, or without the separator", text)
		}
		n.value = (&Column{marks: marks{decimal: cmp.Or(decimal, '.')}}).Number(n.cell())
	}
	switch {
	case isSentinel(n.value):
	case n.percent && f.Percent == never:
		return 0, strayPercent(fmt.Sprintf("%.40q", text))
	case !n.percent:
		if err := f.CheckBare(n.value); err != nil {
			return 0, err
		}
	}
	return n.value, f.checkCurrency(n.unit)
}

// CheckBare refuses a number without the sign % where it may be meant as a percentage.
func (f Format) CheckBare(v float64) error {
	if f.Percent == always && v != 0 || f.Percent == sometimes && math.Abs(v) > 1 {
		return notPercent(fmt.Sprint(v))
	}
	return nil
}

func notPercent(cell string) error {
	return fmt.Errorf("training had percentages, and %s has no %%; write it as in \"50%%\"", cell)
}

func strayPercent(cell string) error {
	return fmt.Errorf("%s is a percentage, and training had none; write it on the scale of training, without %%", cell)
}

func (f Format) checkCurrency(unit rune) error {
	if unit != 0 && f.Currency != "" && f.Currency != string(unit) {
		return fmt.Errorf("the amount is in %c, and training's were in %s; convert it", unit, f.Currency)
	}
	return nil
}
