package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// records splits delimited text as RFC 4180 does. Unlike encoding/csv it allocates nothing for a row, bounds a
// row's length, leaves line ends inside quotes as they are, and accepts CR alone as a line end, spaces around
// quotes, and quotes inside an unquoted field.
type records struct {
	scanner   *bufio.Scanner
	separator byte // a space stands for any run of spaces and tabs
	stops     [256]bool

	fields [][]byte // valid until the next call of next
	line   int      // on which they begin
	ended  int      // lines passed so far
}

func newRecords(r io.Reader, separator byte) *records {
	rs := &records{scanner: bufio.NewScanner(r), separator: separator}
	rs.stops['\n'], rs.stops['\r'], rs.stops[separator] = true, true, true
	rs.stops['\t'] = separator == ' ' || separator == '\t'
	rs.scanner.Buffer(make([]byte, 64<<10), MaxRowBytes)
	rs.scanner.Split(rs.split)
	return rs
}

func (rs *records) next() bool { return rs.scanner.Scan() }

func (rs *records) err() error {
	if errors.Is(rs.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: the row is past the limit of %d bytes; is a quote left open?", rs.line, MaxRowBytes)
	}
	return rs.scanner.Err()
}

// split is a bufio.SplitFunc that takes one record and leaves it in rs.fields.
func (rs *records) split(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) == 0 {
		return 0, nil, nil
	}
	rs.fields, rs.line = rs.fields[:0], rs.ended+1
	if rs.line > MaxLines {
		return 0, nil, fmt.Errorf("the file is past the limit of %d lines", MaxLines)
	}
	breaks := 0
	for i := 0; ; i++ {
		i = rs.skipSpaces(data, i)
		field, end := rs.unquoted(data, i)
		if len(field) > 0 && field[0] == '"' {
			inner, after, closed := quoted(data, i)
			after = rs.skipTrailing(data, after)
			switch {
			case after == len(data) && !atEOF:
				return 0, nil, nil
			case closed && (after == len(data) || rs.stops[data[after]]):
				field, end = inner, after
				breaks += lineBreaks(inner)
			case !closed || after > end: // otherwise the quotes are part of the text, as in: "Big" Joe
				return 0, nil, fmt.Errorf(`line %d: a quote is not closed where its field ends; write a quote inside quotes as ""`, rs.line+breaks)
			}
		}
		if rs.fields = append(rs.fields, field); len(rs.fields) > MaxColumns {
			return 0, nil, fmt.Errorf("line %d is past the limit of %d columns", rs.line, MaxColumns)
		}
		if i = end; i < len(data) && data[i] != '\n' && data[i] != '\r' {
			continue
		}
		if !atEOF && (i == len(data) || i+1 == len(data) && data[i] == '\r') {
			return 0, nil, nil
		}
		if bytes.HasPrefix(data[i:], []byte("\r\n")) {
			i++
		}
		if rs.separator == ' ' && len(field) == 0 && len(rs.fields) > 1 {
			rs.fields = rs.fields[:len(rs.fields)-1]
		}
		rs.ended += breaks + 1
		return min(i+1, len(data)), data[:0], nil
	}
}

func (rs *records) skipSpaces(data []byte, i int) int {
	for i < len(data) && (data[i] == ' ' || data[i] == '\t' && rs.separator != '\t') {
		i++
	}
	return i
}

func (rs *records) skipTrailing(data []byte, i int) int {
	if rs.separator == ' ' {
		return i
	}
	return rs.skipSpaces(data, i)
}

func (rs *records) unquoted(data []byte, start int) (field []byte, end int) {
	for end = start; end < len(data) && !rs.stops[data[end]]; {
		end++
	}
	return data[start:end], end
}

// quoted returns the text between the quote at data[start] and its mate, and the position after that.
func quoted(data []byte, start int) (inner []byte, after int, closed bool) {
	escaped := false
	for i := start + 1; i < len(data); i++ {
		switch {
		case data[i] != '"':
		case i+1 < len(data) && data[i+1] == '"':
			escaped = true
			i++
		case escaped:
			return bytes.ReplaceAll(data[start+1:i], []byte(`""`), []byte(`"`)), i + 1, true
		default:
			return data[start+1 : i], i + 1, true
		}
	}
	return nil, len(data), false
}

func lineBreaks(text []byte) (n int) {
	for i, b := range text {
		if b == '\r' || b == '\n' && (i == 0 || text[i-1] != '\r') {
			n++
		}
	}
	return n
}
