package datasets

import (
	"cmp"
	"fmt"

	"github.com/basinopt/basin/datasets/internal/table"
)

// A Text is a file's cells as they were written, for tasks on language.
type Text struct {
	Columns []string   // their names
	Rows    [][]string // with a cell for each column; JSON's null, or a key that a row lacks, is empty
	Notices []string   // what was skipped above the header; show them to the user

	header header
}

// ReadText reads CSV, TSV, JSON Lines or Parquet without interpreting or trimming any cell. Below the header it
// skips only blank rows. Of f it uses Path, Separator, Encoding and Header, which here is "yes" by default.
func (f File) ReadText() (*Text, error) {
	o, err := f.options()
	if err != nil {
		return nil, err
	}
	o.Verbatim, o.AllRows, o.Header = true, true, cmp.Or(o.Header, "yes")
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, err
	} else if !raw.Mixed {
		return nil, fmt.Errorf("%s holds an array of numbers; text comes as CSV, TSV, JSON Lines or Parquet", f.Path)
	}
	s := newSheet(raw, missingValues{}, nil)
	for j := range s.Columns {
		if err := s.checkText(j); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	t := &Text{Columns: s.names, Rows: make([][]string, s.Rows), Notices: s.Notices, header: s.header}
	for i := range t.Rows {
		t.Rows[i] = make([]string, len(s.Columns))
		for j, c := range s.Row(nil, i) {
			t.Rows[i][j] = s.Columns[j].Text(c)
		}
	}
	return t, nil
}

// Column returns the index of a column that is given as in [File]: by its name, or by its position.
func (t *Text) Column(name string) (int, error) { return t.header.find(name) }

// Place tells a user where to find a row, as in "line 17".
func (t *Text) Place(row int) string { return t.header.Place(row) }
