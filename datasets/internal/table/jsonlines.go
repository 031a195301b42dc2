package table

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"unicode/utf8"
)

// An objects calls add with each JSON object of a file and its line, and stops at the first error.
type objects func(add func(object []byte, line int) error) error

func jsonLines(r io.Reader) objects {
	return func(add func([]byte, int) error) (err error) {
		rs := newRecords(r, '\n')
		for err == nil && rs.Scan() {
			switch line := bytes.TrimSpace(rs.fields[0]); {
			case len(line) == 0:
			case line[0] != '{' || !json.Valid(line):
				err = fmt.Errorf("line %d is not one whole JSON object; save the rows as JSON Lines, or as CSV", rs.line)
			default:
				err = add(line, rs.line)
			}
		}
		return cmp.Or(err, rs.err())
	}
}

// arrayItems reads a file that is one array of objects, as Alpaca's is.
func arrayItems(r io.Reader) objects {
	return func(add func([]byte, int) error) error {
		content, err := io.ReadAll(r)
		d, line, counted := json.NewDecoder(bytes.NewReader(content)), 1, 0
		for _, _ = d.Token(); err == nil && d.More(); {
			start := len(content) - len(bytes.TrimLeft(content[d.InputOffset():], ", \t\r\n"))
			line, counted = line+lineBreaks(content[counted:start]), start
			var item json.RawMessage
			if d.Decode(&item) != nil || item[0] != '{' || len(item) > MaxRowBytes {
				return fmt.Errorf("line %d does not begin a whole JSON object of at most %d bytes", line, MaxRowBytes)
			}
			err = add(item, line)
		}
		if err == nil && string(bytes.TrimSpace(content[d.InputOffset():])) != "]" {
			err = fmt.Errorf("the array is not closed after the object on line %d, or something follows it; each row must be one object", line)
		}
		return err
	}
}

// readJSON makes a row of each object. The columns are the keys, in the order in which they first appear.
func readJSON(each objects, o Options) (*Table, error) {
	var rows [][]Cell
	t, columns := &Table{Mixed: true, Header: true, Row: func(_ []Cell, i int) []Cell { return rows[i] }}, map[string]int{}
	pad := func(i int) {
		for len(rows[i]) < len(t.Columns) {
			rows[i] = append(rows[i], NumberCell(math.NaN()))
		}
	}
	typed, quoted := map[int]bool{}, map[[2]int]bool{}
	t.Literal = func(i, j int) bool { return !quoted[[2]int{i, j}] }
	err := each(func(content []byte, line int) error {
		rows = append(rows, make([]Cell, 0, len(t.Columns)))
		_, err := t.Append(line)
		object, i := json.NewDecoder(bytes.NewReader(content)), t.Rows-1
		for _, _ = object.Token(); err == nil && object.More(); err = CheckSize(t.Rows, len(t.Columns)) {
			var value json.RawMessage
			key, _ := object.Token() // the object is valid, so nothing here fails
			_ = object.Decode(&value)
			name, text := key.(string), ""
			if !utf8.Valid(value) || json.Unmarshal(value, &text) != nil { // which leaves null empty, and would hide invalid bytes
				text = string(value)
			}
			if _, known := columns[name]; !known {
				columns[name], t.Columns = len(t.Columns), append(t.Columns, o.newColumn(name, len(t.Columns), len(t.Columns)+1))
			}
			pad(i)
			rows[i][columns[name]] = t.Columns[columns[name]].Parse([]byte(text), i)
			if value[0] != '"' && bytes.IndexByte(value, '.') >= 0 {
				typed[columns[name]] = true
			} else if value[0] == '"' && o.Verbatim {
				quoted[[2]int{i, columns[name]}] = true
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range rows {
		pad(i)
	}
	t.Settle(cmp.Or(o.Decimal, '.'), false)
	for j := range t.Columns {
		// The point in a number of JSON's is decimal. One in a string may be another country's.
		if c := &t.Columns[j]; o.Decimal == 0 && !typed[j] && !c.proof[point].seen() && !c.proof[comma].seen() {
			c.basis = assumed
		}
	}
	return t, nil
}
