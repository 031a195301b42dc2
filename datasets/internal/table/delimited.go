package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/internal/spelling"
)

// A builder gathers the rows of delimited text.
type builder struct {
	*Table
	layout
	named  int   // columns up to the last that has a name
	ragged []int // the field counts of the last rows, from the first that had a wrong one
}

func readDelimited(r io.Reader, l layout, o Options) (*Table, error) {
	b, rs := &builder{layout: l}, newRecords(r, l.separator)
	rs.rules = o.Rules
	err := b.nameColumns(o)
	gap, firstGap, repeats := 0, 0, 0
	for err == nil && rs.Scan() {
		kept := o.Verbatim && len(rs.fields) == b.width && (b.width > 1 || rs.quoted) // even if it is blank
		switch {
		case rs.line < b.start:
		case blank(rs.fields) && !kept:
			if gap == 0 && b.Rows > 0 && (len(rs.fields) > 1 || b.width == 1) {
				gap = rs.line
			}
		case !o.AllRows && b.repeatsHeader(rs.fields):
			repeats++
		default:
			firstGap, err = gap, b.add(rs.fields, rs.line)
		}
	}
	if err = cmp.Or(err, rs.err()); err != nil {
		return nil, err
	} else if b.Rows == 0 {
		return nil, errors.New("the file has no rows of data")
	} else if err = rs.reportQuotes(b.Table); err != nil {
		return nil, err
	}
	if firstGap > 0 && o.Predicting {
		b.Notice("empty rows get no prediction; the first is line %d", firstGap)
	}
	if repeats > 0 {
		b.Notice("skipped the header where it is repeated: %d more in all", repeats)
	}
	b.Settle(o.Decimal, b.separator == ';')
	err = b.dropFooter(o)
	b.dropPadding(o.Columns)
	return b.Table, err
}

func (b *builder) nameColumns(o Options) error {
	var names []string
	for j := 0; b.header == nil && j < b.width; j++ {
		names, b.named = append(names, strconv.Itoa(j+1)), b.width
	}
	for j := 0; b.header != nil && j < len(b.header.fields); j++ {
		name := b.header.fields[j]
		if err := CheckText(name); err != nil {
			return fmt.Errorf("line %d: %w", b.header.line, err)
		} else if j == 0 {
			name = strings.TrimPrefix(name, "# ") // as numpy.savetxt writes it
		}
		if names = append(names, spelling.Clean(name)); names[j] != "" {
			b.named = j + 1
		}
	}
	b.Table = New(names, o)
	for _, row := range b.skipped {
		b.Notice("skipped line %d, above the data: %s", row.line, excerpt(row.fields))
	}
	switch b.Header = b.header != nil; {
	case b.doubtful == nil:
	case b.Header:
		b.Notice(`line %d is taken as the header: %s (File.Header = "no" makes it data)`, b.header.line, excerpt(b.header.fields))
	default:
		b.Notice(`line %d is taken as data: %s (File.Header = "yes" makes it the header)`, b.doubtful.line, excerpt(b.doubtful.fields))
	}
	return nil
}

// repeatsHeader reports whether fields are the header again, as in files that were joined.
func (b *builder) repeatsHeader(fields [][]byte) bool {
	return b.Header && slices.EqualFunc(fields, b.header.fields, func(field []byte, name string) bool { return string(trim(field)) == name }) &&
		count(b.header.kinds, textual) > 1
}

// add appends a row. One with the wrong number of fields is an error unless it turns out to be part of a footer.
func (b *builder) add(fields [][]byte, line int) error {
	row, err := b.Append(line)
	n := len(fields) // may differ from the header by separators at the end of the line, as long as most rows do
	if regular := n == len(row) || n == b.width && n >= b.named && blank(fields[min(n, len(row)):]); !regular || len(b.ragged) > 0 {
		if b.ragged = append(b.ragged, n); len(b.ragged) > maxFooterRows {
			return b.raggedError()
		}
	}
	for j := range row {
		if j == len(fields) {
			fields = append(fields, nil)
		}
		row[j] = b.Columns[j].Parse(fields[j], b.Rows-1)
	}
	return err
}

func (b *builder) raggedError() error {
	reference, advice := "the other rows have", "every row needs a cell for each column, even an empty one"
	if b.Header {
		reference = fmt.Sprintf("the header on line %d has", b.header.line)
	}
	if b.ragged[0] > len(b.Columns) {
		advice = fmt.Sprintf("every column needs a name, and a value that contains %q needs quotes", string(b.separator))
	}
	return fmt.Errorf("%s has %d fields but %s %d; %s", b.Place(b.Rows-len(b.ragged)), b.ragged[0], reference, len(b.Columns), advice)
}

// dropPadding removes the last columns if they have neither a name nor a value.
func (b *builder) dropPadding(expected int) {
	if b.Header {
		expected = b.named
	}
	for j := len(b.Columns) - 1; j >= max(expected, 1) && len(b.Columns[j].Words) == 1 && b.Columns[j].Words[0].Text == ""; j-- {
		if b.Columns = b.Columns[:j]; !b.Header {
			b.Notice("column %d is empty, and is taken for a separator at the end of each line", j+1)
		}
	}
}

func blank(fields [][]byte) bool {
	return !slices.ContainsFunc(fields, func(field []byte) bool { return len(trim(field)) > 0 })
}

// excerpt quotes the start of a row for a message.
func excerpt(fields []string) string {
	return fmt.Sprintf("%.50q", strings.Join(slices.DeleteFunc(slices.Clone(fields), func(s string) bool { return s == "" }), ", "))
}
