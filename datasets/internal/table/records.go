package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// records splits delimited text as RFC 4180 does. encoding/csv cannot bound a row's length, take CR alone as a line
// end, or accept spaces around quotes and a quote in an unquoted field while it refuses one that is left open.
type records struct {
	*bufio.Scanner
	separator byte // a space stands for any run of spaces and tabs, and a line feed for none
	stops     [256]bool

	fields [][]byte // valid until the next Scan
	line   int      // on which they begin
	quoted bool     // one of them was in quotes
	ended  int      // lines passed so far

	rules *Rules
	stray strayQuotes
}

func newRecords(r io.Reader, separator byte) *records {
	rs := &records{Scanner: bufio.NewScanner(filling{r}), separator: separator}
	rs.stops['\n'], rs.stops['\r'], rs.stops['\t'], rs.stops[separator] = true, true, separator == ' ', true
	rs.Buffer(make([]byte, 64<<10), MaxRowBytes)
	rs.Split(rs.split)
	return rs
}

// filling makes every Read fill its buffer, or a long row, which a scanner starts again after each, takes quadratic time.
type filling struct{ io.Reader }

func (f filling) Read(p []byte) (int, error) {
	n, err := io.ReadFull(f.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func (rs *records) err() error {
	if errors.Is(rs.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: the row is past the limit of %d bytes; is a quote left open?", rs.line, MaxRowBytes)
	}
	return rs.Err()
}

// split is a bufio.SplitFunc that takes one record and leaves it in rs.fields.
func (rs *records) split(data []byte, atEOF bool) (int, []byte, error) {
	rs.fields, rs.line, rs.quoted = rs.fields[:0], rs.ended+1, false
	judged, literal := false, false
	for i, breaks := 0, 0; len(data) > 0; i++ {
		if rs.line > MaxLines || len(rs.fields) == MaxColumns {
			return 0, nil, fmt.Errorf("line %d is past the limit of %d columns or %d lines", rs.line, MaxColumns, MaxLines)
		}
		start := rs.skipSpaces(data, i)
		end := start
		for end < len(data) && !rs.stops[data[end]] {
			end++
		}
		field := data[i:end]
		if start < end && data[start] == '"' {
			inner, after, closed := quoted(data, start)
			if rs.separator != ' ' {
				after = rs.skipSpaces(data, after)
			}
			inComment, closes := bytes.HasPrefix(data, []byte("# ")), closed && (after == len(data) || rs.stops[data[after]])
			text, complete := false, true
			if (after > end || !closed) && !inComment && rs.quotesAreOptional() {
				if !judged { // the first such quote speaks for its line
					literal, complete = rs.isText(data, start, after, closes, atEOF)
				}
				judged, text = true, literal
			}
			switch {
			case text:
				rs.stray.text = cmp.Or(rs.stray.text, rs.line)
			case !complete || after == len(data) && !atEOF && !inComment:
				return 0, nil, nil
			case closes && (!inComment || lineBreaks(inner) == 0):
				n := lineBreaks(inner)
				if n > 0 && breaks == 0 && !rs.quotesAreOptional() && !rs.watch(data, start, after, atEOF) {
					return 0, nil, nil
				}
				field, end, breaks, rs.quoted = inner, after, breaks+n, true
			case (!closed || after > end) && !inComment: // otherwise the quotes are part of the text, as in: "Big" Joe
				return 0, nil, fmt.Errorf(`line %d: a quote is not closed where its field ends; write a quote inside quotes as ""`, rs.line+breaks)
			}
		}
		if rs.separator != ' ' || start < end || len(rs.fields) == 0 {
			rs.fields = append(rs.fields, field)
		}
		if i = end; i < len(data) && data[i] != '\n' && data[i] != '\r' {
			continue
		} else if !atEOF && i+1 >= len(data) {
			break
		} else if bytes.HasPrefix(data[i:], []byte("\r\n")) {
			i++
		}
		if rs.ended += breaks + 1; len(rs.fields) > 1 {
			rs.stray.width = len(rs.fields)
		}
		return min(i+1, len(data)), data[:0], nil
	}
	return 0, nil, nil
}

func (rs *records) skipSpaces(data []byte, i int) int {
	for i < len(data) && (data[i] == ' ' || data[i] == '\t' && rs.separator != '\t') {
		i++
	}
	return i
}

// quoted returns the text between the quote at data[start] and its mate, and the position after that.
func quoted(data []byte, start int) (inner []byte, after int, closed bool) {
	for i := start + 1; i < len(data); i++ {
		if data[i] != '"' {
			continue
		}
		if i++; i == len(data) || data[i] != '"' {
			return bytes.ReplaceAll(data[start+1:i-1], []byte(`""`), []byte(`"`)), i, true
		}
	}
	return nil, len(data), false
}

func lineBreaks(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
