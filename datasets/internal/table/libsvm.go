package table

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
)

var (
	// libsvmStart matches comments and rows with no feature, then a row with one.
	libsvmStart = regexp.MustCompile(`^(\s*(#.*|[-+.\deE]+[ \t]*(#.*)?)[\r\n])*\s*[-+.\deE,]+([ \t]+(qid|-?\d+):[^\s:,;#]+)+[ \t]*(#|[\r\n]|$)`)
	// clockStart matches a column of times of day, which no LIBSVM file begins with.
	clockStart = regexp.MustCompile(`^(\S+[ \t]+\d\d:\d\d[\r\n]+){3}`)
)

func isLIBSVM(head []byte) bool { return libsvmStart.Match(head) && !clockStart.Match(head) }

// readLIBSVM reads lines of "label index:value index:value ...". Columns are named by their indices.
func readLIBSVM(r io.Reader, o Options) (*Table, error) {
	var labels, values []Cell
	var indices []int32
	t, label, rs := &Table{Labelled: true, Sparse: true}, o.newColumn("label", 0, 1), newRecords(r, '\n')
	ends, low, high := []int{0}, 1, 0 // low is 0 if any row uses that index
	for rs.Scan() {
		data, _, _ := bytes.Cut(rs.fields[0], []byte("#"))
		fields, previous := bytes.Fields(data), -1
		if len(fields) == 0 {
			continue
		} else if _, ok := finite(fields[0]); !ok {
			return nil, fmt.Errorf("line %d: the label %.40q is not a finite number; a row has one label", rs.line, fields[0])
		}
		for _, field := range fields[1:] {
			name, text, _ := bytes.Cut(field, []byte(":"))
			index, err := strconv.Atoi(string(name))
			value, ok := finite(text)
			switch {
			case string(name) == "qid":
				continue
			case index >= MaxColumns:
				return nil, fmt.Errorf("line %d: index %.40s is past the limit of %d columns", rs.line, name, MaxColumns)
			case err != nil || index < 0 || !ok:
				return nil, fmt.Errorf("line %d: %.40q is not index:value, with a finite value", rs.line, field)
			case index <= previous:
				return nil, fmt.Errorf("line %d: index %d follows %d; indices must rise", rs.line, index, previous)
			}
			indices, values = append(indices, int32(index)), append(values, value)
			previous, low, high = index, min(low, index), max(high, index)
		}
		labels, ends = append(labels, label.Parse(fields[0], t.Rows)), append(ends, len(indices))
		t.Rows, t.lines = t.Rows+1, append(t.lines, int32(rs.line))
		if err := CheckSize(t.Rows, high+1); err != nil {
			return nil, fmt.Errorf("line %d: %w", rs.line, err)
		}
	}
	t.Columns = append(numbered(low, high), label)
	t.Row = func(buffer []Cell, i int) []Cell {
		clear(buffer)
		for k := ends[i]; k < ends[i+1]; k++ {
			buffer[int(indices[k])-low] = values[k]
		}
		return append(buffer[:len(buffer)-1], labels[i])
	}
	t.Settle('.', false)
	return t, rs.err()
}

func finite(text []byte) (Cell, bool) {
	v, err := strconv.ParseFloat(string(text), 64)
	return NumberCell(v), err == nil && !math.IsInf(v, 0)
}
