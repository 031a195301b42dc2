package table

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
)

// libsvmStart matches comments and rows with no feature, then a row with one.
var libsvmStart = regexp.MustCompile(`^(\s*(#.*|[-+.\deE]+[ \t]*)[\r\n])*\s*[-+.\deE,]+([ \t]+(qid|-?\d+):[^\s:,;]+)+[ \t]*(#|[\r\n]|$)`)

// clockStart matches a column of times of day, which no LIBSVM file begins with.
var clockStart = regexp.MustCompile(`^(\S+[ \t]+\d\d:\d\d[\r\n]+){3}`)

func isLIBSVM(head []byte) bool { return libsvmStart.Match(head) && !clockStart.Match(head) }

// sparseRows holds the rows of a LIBSVM file as it lists them.
type sparseRows struct {
	labels  []Cell
	ends    []int // of each row in indices and values
	indices []int32
	values  []Cell
	low     int // the first index: 1, or 0 if any row uses it
	high    int
}

// readLIBSVM reads lines of "label index:value index:value ...". Columns are named by their indices.
func readLIBSVM(r io.Reader) (*Table, error) {
	t := &Table{Labelled: true, Sparse: true}
	s, label := &sparseRows{low: 1, ends: []int{0}}, Column{Name: "label"}
	rs := newRecords(r, ' ')
	for rs.next() {
		if len(rs.fields[0]) == 0 || rs.fields[0][0] == '#' {
			continue
		}
		if err := s.add(rs.fields); err != nil {
			return nil, fmt.Errorf("line %d: %w", rs.line, err)
		}
		label.remember(rs.fields[0], float64(s.labels[t.Rows]))
		t.Rows, t.lines = t.Rows+1, append(t.lines, int32(rs.line))
	}
	if err := rs.err(); err != nil {
		return nil, err
	}
	for index := s.low; index <= s.high; index++ {
		t.Columns = append(t.Columns, Column{Name: strconv.Itoa(index)})
	}
	t.Columns, t.row = append(t.Columns, label), s.row
	return t, nil
}

func (s *sparseRows) add(fields [][]byte) error {
	label, err := finite(fields[0])
	if err != nil {
		return fmt.Errorf("the label %w; a row has one label", err)
	}
	previous := -1
	for _, field := range fields[1:] {
		if bytes.HasPrefix(field, []byte("#")) {
			break
		}
		name, text, _ := bytes.Cut(field, []byte(":"))
		if string(name) == "qid" {
			continue
		}
		index, err := strconv.Atoi(string(name))
		switch {
		case index >= MaxColumns:
			return fmt.Errorf("index %.40s is past the limit of %d columns", name, MaxColumns)
		case err != nil || index < 0 || len(text) == 0:
			return fmt.Errorf("%.40q is not index:value", field)
		case index <= previous:
			return fmt.Errorf("index %d follows %d; indices must rise", index, previous)
		}
		value, err := finite(text)
		if err != nil {
			return fmt.Errorf("index %d: %w", index, err)
		}
		s.indices, s.values = append(s.indices, int32(index)), append(s.values, value)
		previous, s.low, s.high = index, min(s.low, index), max(s.high, index)
	}
	s.labels, s.ends = append(s.labels, label), append(s.ends, len(s.indices))
	return CheckSize(len(s.labels), s.high+1)
}

func (s *sparseRows) row(buffer []Cell, i int) []Cell {
	clear(buffer)
	for k := s.ends[i]; k < s.ends[i+1]; k++ {
		buffer[int(s.indices[k])-s.low] = s.values[k]
	}
	buffer[len(buffer)-1] = s.labels[i]
	return buffer
}

func finite(text []byte) (Cell, error) {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsInf(v, 0) {
		return 0, fmt.Errorf("%.40q is not a finite number", text)
	}
	return Cell(v), nil
}
