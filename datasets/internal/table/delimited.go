package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/basinopt/basin/internal/spelling"
)

// A grid holds rows in blocks, so that growing copies nothing.
type grid struct {
	width, blockRows int
	blocks           [][]Cell
	shown            int // columns
}

func newGrid(width int) *grid {
	const blockCells = 1 << 14
	return &grid{width: width, shown: width, blockRows: max(1, blockCells/width)}
}

// row returns row i, which may be the one after the last.
func (g *grid) row(_ []Cell, i int) []Cell {
	if i == len(g.blocks)*g.blockRows {
		g.blocks = append(g.blocks, make([]Cell, g.blockRows*g.width))
	}
	return g.blocks[i/g.blockRows][i%g.blockRows*g.width:][:g.shown]
}

// A builder gathers the rows of delimited text.
type builder struct {
	*Table
	layout
	cells  *grid
	marks  []marks
	named  int   // columns up to the last that has a name
	ragged []int // the field counts of the last rows, from the first that had a wrong one
}

// readDelimited reads the text r, whose first lines are head.
func readDelimited(r io.Reader, head []byte, o Options) (*Table, error) {
	b := &builder{layout: findLayout(head, o), Table: &Table{Delimited: true}}
	if err := b.nameColumns(); err != nil {
		return nil, err
	}
	b.cells, b.marks = newGrid(len(b.Columns)), make([]marks, len(b.Columns))
	b.row = b.cells.row
	rs := newRecords(r, b.separator)
	gap, firstGap, repeats := 0, 0, 0
	for rs.next() {
		switch {
		case rs.line < b.start:
		case blank(rs.fields):
			if gap == 0 && b.Rows > 0 && (len(rs.fields) > 1 || b.width == 1) {
				gap = rs.line
			}
		case b.repeatsHeader(rs.fields):
			repeats++
		default:
			firstGap = gap
			if err := b.add(rs.fields, rs.line); err != nil {
				return nil, err
			}
		}
	}
	if err := rs.err(); err != nil {
		return nil, err
	}
	if firstGap > 0 && o.Predicting {
		b.notice("empty rows get no prediction; the first is line %d", firstGap)
	}
	if repeats > 0 {
		b.notice("skipped the header where it is repeated: %d more in all", repeats)
	}
	b.settleMarks(o.Decimal)
	if err := b.dropFooter(); err != nil {
		return nil, err
	}
	if b.Rows == 0 {
		return nil, errors.New("the file has no rows of data")
	}
	b.dropPadding(o.Columns)
	return b.Table, b.checkInnerTotals()
}

func (b *builder) nameColumns() error {
	for _, row := range b.skipped {
		b.notice("skipped line %d, above the data: %s", row.line, excerpt(row.fields))
	}
	if b.Header = b.header != nil; !b.Header {
		b.Columns, b.named = numbered(b.width), b.width
		return nil
	}
	if b.guessed {
		b.notice("line %d is taken as the header: %s (--header no makes it data)", b.header.line, excerpt(b.header.fields))
	}
	b.Columns = numbered(len(b.header.fields))
	for j, name := range b.header.fields {
		if err := CheckText(name); err != nil {
			return fmt.Errorf("line %d: %w", b.header.line, err)
		}
		if j == 0 {
			name = strings.TrimPrefix(name, "# ") // as numpy.savetxt writes it
		}
		if b.Columns[j].Name = spelling.Clean(name); b.Columns[j].Name != "" {
			b.named = j + 1
		}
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
	if err := CheckSize(b.Rows+1, len(b.Columns)); err != nil {
		return err
	}
	row := b.cells.row(nil, b.Rows)
	b.Rows, b.lines = b.Rows+1, append(b.lines, int32(line))
	if regular := b.regular(fields); !regular || len(b.ragged) > 0 {
		if b.ragged = append(b.ragged, len(fields)); len(b.ragged) > maxFooterRows {
			return b.raggedError(b.Rows - len(b.ragged))
		}
	}
	for j := range row {
		var text []byte
		if j < len(fields) {
			text = trim(fields[j])
		}
		column, m := &b.Columns[j], &b.marks[j]
		n, ok := parseNumber(text)
		if m.unit == 0 {
			m.unit = n.unit
		}
		if !ok || n.unit != 0 && n.unit != m.unit { // a second currency is not comparable with the first
			row[j] = column.word(text)
			continue
		}
		row[j] = m.cell(n, line, text)
		if n.doubt == 0 {
			column.remember(text, n.value)
		}
	}
	return nil
}

// regular reports whether fields line up with the columns. They may differ from the header by separators at the
// end of the line, as long as most rows do.
func (b *builder) regular(fields [][]byte) bool {
	n := len(fields)
	return n == len(b.Columns) || n == b.width && n >= b.named && blank(fields[min(n, len(b.Columns)):])
}

// raggedError describes row i, which is among the last len(b.ragged).
func (b *builder) raggedError(i int) error {
	fields, reference := b.ragged[len(b.ragged)-(b.Rows-i)], "the other rows have"
	if b.Header {
		reference = "the header on line " + strconv.Itoa(b.header.line) + " has"
	}
	advice := "every row needs a cell for each column, even an empty one"
	if fields > len(b.Columns) {
		advice = fmt.Sprintf("every column needs a name, and a value that contains %q needs quotes", string(b.separator))
	}
	return fmt.Errorf("%s has %d fields but %s %d; %s", b.Place(i), fields, reference, len(b.Columns), advice)
}

// dropPadding removes the last columns if they have neither a name nor a value.
func (b *builder) dropPadding(expected int) {
	if b.Header {
		expected = b.named
	}
	for j := len(b.Columns) - 1; j >= max(expected, 1); j-- {
		if b.marks[j].numbers > 0 || !slices.Equal(b.Columns[j].Words, []string{""}) {
			return
		}
		if b.Columns, b.cells.shown = b.Columns[:j], j; !b.Header {
			b.notice("column %d is empty, and is taken for a separator at the end of each line", j+1)
		}
	}
}

// CheckText refuses text that the decoder could not read, since distinct words may have become one.
func CheckText(text string) error {
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		return fmt.Errorf("%.40q is not valid in the file's encoding; name the right one, as in --encoding windows-1252", text)
	}
	return nil
}

func trim(field []byte) []byte {
	if n := len(field); n == 0 || field[0]-'!' <= '~'-'!' && field[n-1]-'!' <= '~'-'!' {
		return field
	}
	return bytes.TrimFunc(field, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

func blank(fields [][]byte) bool {
	return !slices.ContainsFunc(fields, func(field []byte) bool { return len(trim(field)) > 0 })
}

// excerpt quotes the start of a row for a message.
func excerpt(fields []string) string {
	return fmt.Sprintf("%.50q", strings.Join(slices.DeleteFunc(slices.Clone(fields), func(s string) bool { return s == "" }), ", "))
}
