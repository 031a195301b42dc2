package table

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// readJSONLines reads an object from each line. The columns are the keys, in the order in which they first appear.
func readJSONLines(r io.Reader, o Options) (*Table, error) {
	var rows [][]Cell
	t, columns := &Table{Mixed: true, Header: true, Row: func(_ []Cell, i int) []Cell { return rows[i] }}, map[string]int{}
	pad := func(i int) {
		for len(rows[i]) < len(t.Columns) {
			rows[i] = append(rows[i], NumberCell(math.NaN()))
		}
	}
	rs, typed := newRecords(r, '\n'), map[int]bool{}
	for rs.Scan() {
		line := bytes.TrimSpace(rs.fields[0])
		if len(line) == 0 {
			continue
		} else if line[0] != '{' || !json.Valid(line) {
			return nil, fmt.Errorf("line %d is not one whole JSON object; save the rows as JSON Lines, or as CSV", rs.line)
		}
		rows = append(rows, make([]Cell, 0, len(t.Columns)))
		_, err := t.Append(rs.line)
		object, i := json.NewDecoder(bytes.NewReader(line)), t.Rows-1
		for _, _ = object.Token(); err == nil && object.More(); err = CheckSize(t.Rows, len(t.Columns)) {
			var value json.RawMessage
			key, _ := object.Token() // the line is valid, so nothing here fails
			_ = object.Decode(&value)
			name, text := key.(string), ""
			if json.Unmarshal(value, &text) != nil { // which leaves null empty
				text = string(value)
			}
			if _, known := columns[name]; !known {
				columns[name], t.Columns = len(t.Columns), append(t.Columns, o.newColumn(name, len(t.Columns), len(t.Columns)+1))
			}
			pad(i)
			rows[i][columns[name]] = t.Columns[columns[name]].Parse([]byte(text), i)
			if value[0] != '"' && bytes.IndexByte(value, '.') >= 0 {
				typed[columns[name]] = true
			}
		}
		if err != nil {
			return nil, err
		}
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
	return t, rs.err()
}
