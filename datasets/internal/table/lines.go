package table

import (
	"bufio"
	"fmt"
	"io"
)

// readLines makes a row of each line, in a column named text.
func readLines(r io.Reader, o Options) (*Table, error) {
	t, lines := New([]string{"text"}, o), bufio.NewScanner(filling{r})
	lines.Buffer(nil, MaxRowBytes)
	for lines.Scan() && t.Rows < MaxLines {
		row, err := t.Append(t.Rows + 1)
		if err != nil {
			return nil, err
		}
		row[0] = t.Columns[0].Parse(lines.Bytes(), t.Rows-1)
	}
	if lines.Err() != nil || t.Rows == MaxLines {
		return nil, fmt.Errorf("line %d is past the limit of %d bytes or %d lines", t.Rows+1, MaxRowBytes, MaxLines)
	}
	return t, nil
}
