// Package table reads delimited text, JSON Lines, LIBSVM, IDX, npy and npz files into one shape: rows of cells.
// What the columns mean is for package datasets to say, and messages name the fields of its File.
package table

import (
	"fmt"
	"strconv"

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

	Mixed    bool   // a column may hold anything, such as row numbers; otherwise all are data
	Header   bool   // the file names its columns; otherwise they are named "1", "2", ...
	Labelled bool   // the format itself makes the last column the target
	Classes  bool   // and makes it a class
	Sparse   bool   // features past the last column are zero
	Exact    bool   // the cells have the file's own bytes, so no decoder put U+FFFD in them
	Shape    []int  // of one row's features, for arrays of more than two axes
	Last     string // the file's last column, if it could not be read and so is not among Columns
	Test     *Table // the test rows that came with these

	// Row returns the cells of row i, which the caller must not change. It may use buffer, which comes from Buffer.
	Row func(buffer []Cell, i int) []Cell
	// Literal, if set, tells the cells that are JSON and not a string: numbers, lists, objects, truth values and null.
	Literal func(i, j int) bool

	lines []int32
}

// New returns a table of named columns, for [Table.Append] to fill. It holds rows in blocks, so growing copies nothing.
func New(names []string, o Options) *Table {
	t := &Table{Mixed: true, Header: true}
	for j, name := range names {
		t.Columns = append(t.Columns, o.newColumn(name, j, len(names)))
	}
	var blocks [][]Cell
	width, height := len(names), max(1, 1<<14/max(len(names), 1))
	t.Row = func(_ []Cell, i int) []Cell {
		if i == len(blocks)*height {
			blocks = append(blocks, make([]Cell, height*width))
		}
		return blocks[i/height][i%height*width:][:len(t.Columns)]
	}
	return t
}

// Append adds a row, which is on the given line if that is not 0, and returns its cells to be filled.
func (t *Table) Append(line int) ([]Cell, error) {
	if t.Rows++; line > 0 {
		t.lines = append(t.lines, int32(line))
	}
	return t.Row(nil, t.Rows-1), CheckSize(t.Rows, len(t.Columns))
}

// Buffer returns room for Row to work in. Mixed tables need none, so a pass over one column costs nothing for the others.
func (t *Table) Buffer() []Cell {
	if t.Mixed {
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

// Notice adds to Notices.
func (t *Table) Notice(format string, args ...any) {
	t.Notices = append(t.Notices, fmt.Sprintf(format, args...))
}

// numbered returns columns that are named by the numbers from first to last.
func numbered(first, last int) (columns []Column) {
	for n := first; n <= last; n++ {
		columns = append(columns, Column{Name: strconv.Itoa(n)})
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
