package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// maxSpan is how many lines that are whole rows it takes to show that the quote above them opens no cell.
const maxSpan = 100

// strayQuotes is what a file has shown of quotes that are only text, such as the inch in 6" or half a quotation.
type strayQuotes struct {
	width     int  // of the last record that had several fields
	text      int  // the first line on which an opening quote was taken as text
	multiline int  // the records in which a quoted cell holds a line break
	rowLike   int  // those of them whose every line could as well be a row
	numeric   bool // and in one, would have a number in the same column
	from, to  int  // the lines of the first
}

// quotesAreOptional reports whether writers commonly leave cells unquoted whatever they hold.
func (rs *records) quotesAreOptional() bool { return rs.separator == '\t' || rs.separator == '|' }

// spannedRows splits the lines from the quote at data[start] to data[after] with no regard for quotes.
// whole tells that all have equally many cells, and complete that data was enough to tell.
func (rs *records) spannedRows(data []byte, start, after int, atEOF bool) (rows [][][]byte, whole, complete bool) {
	for i := start; i < after && len(rows) < maxSpan; {
		n := bytes.IndexAny(data[i:], "\r\n")
		if n < 0 && !atEOF {
			return nil, false, false
		} else if n < 0 {
			n = len(data) - i
		}
		cells := bytes.SplitN(data[i:i+n], []byte{rs.separator}, MaxColumns)
		if i == start {
			cells = slices.Concat(rs.fields, cells)
		}
		if i += n + 1; n == 0 {
			continue
		} else if rows = append(rows, cells); len(cells) != len(rows[0]) || len(cells) == 1 {
			return rows, false, true
		}
	}
	// Lines that all begin with a separator are indented text.
	indented := len(rows) > 1 && len(rows[0][0]) > 0 && !slices.ContainsFunc(rows[1:], func(row [][]byte) bool { return len(row[0]) > 0 })
	return rows, !indented, true
}

// isText reports whether the quote at data[start] is text: where quotes are optional, that is so if its line is a
// whole row as it stands, and the quote either closes no cell or would swallow nothing but cells and whole rows.
func (rs *records) isText(data []byte, start, after int, closes, atEOF bool) (text, complete bool) {
	if closes && bytes.IndexByte(data[start:after], rs.separator) < 0 {
		return false, true
	}
	rows, whole, complete := rs.spannedRows(data, start, after, atEOF)
	switch {
	case !complete:
		return false, false
	case len(rows[0]) == 1 || rs.stray.width > 0 && len(rows[0]) != rs.stray.width:
		return false, true
	case whole && len(rows) == maxSpan:
	case after == len(data) && !atEOF:
		return false, false
	case closes && (!whole || len(rows) == 1 && rs.stray.width == 0):
		return false, true
	}
	return rs.rules.Revised(), true
}

// watch notes a quoted cell with line breaks, where quotes are not optional.
func (rs *records) watch(data []byte, start, after int, atEOF bool) (complete bool) {
	q := &rs.stray
	if q.rowLike < q.multiline || q.to >= rs.line {
		return true
	}
	rows, whole, complete := rs.spannedRows(data, start, after, atEOF)
	if !complete {
		return false
	}
	if q.multiline++; !whole || len(rows) < 2 {
		return true
	}
	if q.rowLike++; q.from == 0 {
		q.from = rs.line
	}
	q.to = rs.line + lineBreaks(data[start:after])
	for j := range rows[0] {
		q.numeric = q.numeric || !slices.ContainsFunc(rows, func(row [][]byte) bool { return math.IsNaN(Number(string(row[j]))) })
	}
	return true
}

// reportQuotes tells of quotes that were taken as text, and refuses a file whose quotes seem only to swallow rows.
func (rs *records) reportQuotes(t *Table) error {
	q := rs.stray
	if q.text > 0 {
		t.Notice("a quote that opens a cell on line %d is taken as text, since the line is a whole row without it", q.text)
	}
	if q.rowLike == 0 || q.rowLike < q.multiline {
		return nil
	}
	message := fmt.Sprintf(`a quote on line %d joins lines into one cell, though each could be a row; if it is text, write it as "" inside quotes`, q.from)
	if q.numeric && rs.rules.Revised() {
		return fmt.Errorf("%s, and otherwise save the rows as JSON Lines", message)
	}
	t.Notice("%s", message)
	return nil
}
