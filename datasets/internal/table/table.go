// Package table reads delimited text, LIBSVM, IDX, npy and npz files into one shape: rows of cells, each a number
// or a word. What the columns mean is for package datasets to say.
package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/basinopt/basin/datasets/internal/array"
)

// Limits on what is read, beside array.MaxBytes.
const (
	MaxCells    = array.MaxValues
	MaxColumns  = 100_000
	MaxLines    = 20_000_000
	MaxRowBytes = 16 << 20
)

// A Table is the content of a data file.
type Table struct {
	Columns []Column
	Rows    int
	Notices []string // what was skipped or assumed, for the user

	Delimited bool   // the file is text that a person may have laid out; otherwise every column is data
	Header    bool   // the file names its columns; otherwise they are named "1", "2", ...
	Labelled  bool   // the format itself makes the last column the target
	Classes   bool   // and makes it a class
	Sparse    bool   // features past the last column are zero
	Shape     []int  // of one row's features, for arrays of more than two axes
	Test      *Table // the test rows that came with these

	lines []int32
	row   func(buffer []Cell, i int) []Cell
}

// A Column holds what its cells have in common.
type Column struct {
	Name  string
	Words []string // the distinct cells that are not numbers, as written
	Err   error    // why the numbers cannot be trusted, which matters only if the column is used

	index     map[string]int
	spellings map[float64]string
}

// A Cell is a number, or a NaN whose payload tells what it is instead. Any other NaN is a missing number.
type Cell float64

type boxKind uint64

const (
	wordBox  boxKind = 0x7ffc << 48 // an index into Words
	pointBox boxKind = 0x7ffd << 48 // the digits of "1.234", until the decimal mark is known
	commaBox boxKind = 0x7ffe << 48 // the digits of "1,234"
)

func box(kind boxKind, payload int32) Cell {
	return Cell(math.Float64frombits(uint64(kind) | uint64(uint32(payload))))
}

func (c Cell) unbox() (boxKind, int32) {
	bits := math.Float64bits(float64(c))
	return boxKind(bits &^ math.MaxUint32), int32(bits)
}

// IsNumber reports whether the cell holds a number.
func (c Cell) IsNumber() bool { return !math.IsNaN(float64(c)) }

// Word returns the cell's index in its column's Words, if it is a word.
func (c Cell) Word() (int, bool) {
	kind, i := c.unbox()
	return int(i), kind == wordBox
}

// Row returns the cells of row i, which the caller must not change. It may use buffer, which comes from Buffer.
func (t *Table) Row(buffer []Cell, i int) []Cell { return t.row(buffer, i) }

// Buffer returns room for Row to work in. Delimited text needs none, so a pass over one of its columns
// costs nothing for the others.
func (t *Table) Buffer() []Cell {
	if t.Delimited {
		return nil
	}
	return make([]Cell, len(t.Columns))
}

// Place tells a user where to find row i.
func (t *Table) Place(i int) string {
	if t.lines == nil {
		return fmt.Sprintf("row %d", i+1)
	}
	return fmt.Sprintf("line %d", t.lines[i])
}

func (t *Table) notice(format string, args ...any) {
	t.Notices = append(t.Notices, fmt.Sprintf(format, args...))
}

// Text returns a cell of the column as text.
func (c *Column) Text(cell Cell) string {
	if i, ok := cell.Word(); ok {
		return c.Words[i]
	}
	if s, ok := c.spellings[float64(cell)]; ok {
		return s
	}
	return strconv.FormatFloat(float64(cell)+0, 'f', -1, 64) // adding 0 turns -0 into 0
}

func (c *Column) word(text []byte) Cell {
	i, ok := c.index[string(text)]
	if !ok {
		if c.index == nil {
			c.index = map[string]int{}
		}
		i = len(c.Words)
		c.Words = append(c.Words, string(text))
		c.index[c.Words[i]] = i
	}
	return box(wordBox, int32(i))
}

// remember keeps the spelling of whole numbers such as +1 and 007, in case they turn out to be labels.
func (c *Column) remember(text []byte, v float64) {
	const most = 256
	if len(text) < 2 || text[0] != '+' && text[0] != '0' || len(c.spellings) == most || v != math.Trunc(v) {
		return
	}
	if _, known := c.spellings[v]; known || strings.Trim(string(text[1:]), "0123456789") != "" {
		return
	}
	if c.spellings == nil {
		c.spellings = map[float64]string{}
	}
	c.spellings[v] = string(text)
}

// numbered returns n columns named by position.
func numbered(n int) []Column {
	columns := make([]Column, n)
	for j := range columns {
		columns[j].Name = strconv.Itoa(j + 1)
	}
	return columns
}

// CheckSize refuses a table that is past the limits.
func CheckSize(rows, columns int) error {
	switch {
	case columns > MaxColumns:
		return fmt.Errorf("%d columns are past the limit of %d", columns, MaxColumns)
	case int64(rows)*int64(columns) > MaxCells:
		return fmt.Errorf("%d rows of %d columns are past the limit of %d cells", rows, columns, MaxCells)
	}
	return nil
}
