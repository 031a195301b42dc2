package datasets

import (
	"cmp"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets/internal/table"
)

// A Text is a file's cells as they were written, for tasks on language.
type Text struct {
	Columns []string // their names
	// Rows have a cell for each column. A list or an object is JSON, and null, or a key that a row lacks, is empty.
	Rows    [][]string
	Notices []string // what was skipped above the header; show them to the user

	header header
}

// ReadText reads CSV, TSV, JSON Lines, a JSON array or Parquet without interpreting or trimming any cell. Below the header
// it skips only blank lines. Of f it uses Path, Separator, Encoding and Header, which here is "yes" by default.
func (f File) ReadText() (*Text, error) { return f.readText(false) }

// ReadLines is ReadText for plain text. Each line is a row, in a column named text.
func (f File) ReadLines() (*Text, error) { return f.readText(true) }

func (f File) readText(lines bool) (*Text, error) {
	o, err := f.options()
	if err != nil {
		return nil, err
	}
	o.Verbatim, o.Lines, o.AllRows, o.Header = true, lines, true, cmp.Or(o.Header, "yes")
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, err
	} else if !raw.Mixed {
		return nil, fmt.Errorf("%s holds an array of numbers; text comes as CSV, TSV, JSON Lines or Parquet", f.Path)
	}
	t := &Text{Rows: make([][]string, raw.Rows), Notices: raw.Notices, header: newHeader(raw)}
	t.Columns = t.header.names
	for i := range t.Rows {
		t.Rows[i] = make([]string, len(raw.Columns))
		for j, c := range raw.Row(nil, i) {
			t.Rows[i][j] = raw.Columns[j].Text(c)
		}
	}
	return t, nil
}

// Column returns the index of a column that is given as in [File]: by its name, or by its position.
func (t *Text) Column(name string) (int, error) { return t.header.find(name) }

// Check refuses a column that has bytes which are not text in the file's encoding. Call it for each that you use.
func (t *Text) Check(column int) error {
	for _, word := range t.header.Columns[column].Words {
		if err := table.CheckText(word.Text); err != nil && (!t.header.Exact || !utf8.ValidString(word.Text)) {
			return fmt.Errorf("%s, column %s: %w", t.Place(word.Row), t.header.quote(column), err)
		}
	}
	return nil
}

// Place tells a user where to find a row, as in "line 17".
func (t *Text) Place(row int) string { return t.header.Place(row) }

// JSON returns a row as an object. Its cells have the types that the file gave them, so in CSV all are strings.
func (t *Text) JSON(row int) json.RawMessage {
	object := []byte{'{'}
	for j, cell := range t.Rows[row] {
		key, _ := json.Marshal(t.Columns[j]) // a string cannot fail
		value, _ := json.Marshal(cell)
		if literal := []byte(cmp.Or(cell, "null")); t.header.Literal != nil && t.header.Literal(row, j) && json.Valid(literal) {
			value = literal
		}
		if j > 0 {
			object = append(object, ',')
		}
		object = fmt.Appendf(object, "%s:%s", key, value)
	}
	return append(object, '}')
}
