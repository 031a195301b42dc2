package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A layout is how delimited text is arranged, as judged from its first rows.
type layout struct {
	separator byte
	width     int
	header    *sampleRow
	guessed   bool // the header could have been data
	start     int  // the line on which the data may begin
	skipped   []*sampleRow
}

type sampleRow struct {
	line   int
	fields []string
	values []number // of the fields that are numbers
	kinds  []fieldKind
	filled int
}

type fieldKind uint8

const (
	absent fieldKind = iota
	numeric
	textual
)

type sample []*sampleRow

const sampleRows = 200

var (
	separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;\t]*[\r\n]`)
	unitName      = regexp.MustCompile(`^(|-|%|\p{Sc}|\(\D.*\)|\[\D.*\])$`)
)

// readSample splits the first rows of head that are not blank. A row that does not parse ends the sample.
func readSample(head []byte, separator byte) (s sample) {
	for rs := newRecords(bytes.NewReader(head), separator); len(s) < sampleRows && rs.next(); {
		if blank(rs.fields) {
			continue
		}
		n := len(rs.fields)
		row := &sampleRow{line: rs.line, fields: make([]string, n), values: make([]number, n), kinds: make([]fieldKind, n)}
		for j, field := range rs.fields {
			field = trim(field)
			row.fields[j] = string(field)
			if len(field) > 0 {
				row.filled++
			}
			if v, ok := parseNumber(field); ok {
				row.values[j], row.kinds[j] = v, numeric
			} else if !MissingNumber(row.fields[j]) {
				row.kinds[j] = textual
			}
		}
		s = append(s, row)
	}
	return s
}

// width returns the most common number of fields above one, and how well the rows fit it:
// the share that have it, plus a little for the share of their fields that are numbers.
func (s sample) width() (width int, fit float64) {
	rows, numbers := map[int]int{}, map[int]int{}
	for _, row := range s {
		n := len(row.fields)
		rows[n]++
		numbers[n] += count(row.kinds, numeric)
		if n > 1 && rows[n] >= rows[width] {
			width = n
		}
	}
	if width == 0 {
		return 1, 0
	}
	share := float64(rows[width]) / float64(len(s))
	return width, share * (1 + float64(numbers[width])/float64(width*rows[width]))
}

func count[T comparable](s []T, v T) (n int) {
	for _, x := range s {
		if x == v {
			n++
		}
	}
	return n
}

// chooseSeparator returns the separator that gives the most regular table, and the sample it gives.
func chooseSeparator(head []byte) (best byte, s sample) {
	if m := separatorLine.FindSubmatch(head); m != nil {
		return m[1][0], readSample(head, m[1][0])
	}
	bestFit := 0.0
	for _, separator := range []byte("\t;,| ") {
		if bytes.IndexByte(head, separator) < 0 {
			continue
		}
		candidate := readSample(head, separator)
		_, fit := candidate.width()
		if separator == ' ' && (bestFit > 0.5 || fit < 1.25) {
			break // spaces separate only columns of numbers, where nothing else does
		}
		if fit > bestFit {
			best, s, bestFit = separator, candidate, fit
		}
	}
	if best == 0 {
		return ',', readSample(head, ',')
	}
	return best, s
}

func findLayout(head []byte, o Options) layout {
	separator, s := chooseSeparator(head)
	l := layout{separator: separator}
	l.width, _ = s.width()
	if len(s) > 0 && len(s[0].fields) == 1 && o.knows(s[0]) > 0 && len(o.Names) == 1 && o.Predicting {
		// The one column that is wanted, whose commas can only be part of its values.
		l.separator, l.width, s = '\t', 1, readSample(head, '\t')
	}
	if len(s) > 0 && separator == ' ' && len(s[0].fields) == l.width+1 && s[0].fields[0] == "#" { // as numpy.savetxt writes a header
		r := s[0]
		s[0] = &sampleRow{r.line, r.fields[1:], r.values[1:], r.kinds[1:], r.filled - 1}
	}
	first := slices.IndexFunc(s, func(row *sampleRow) bool { return !row.isTitle(l.width) })
	if first < 0 {
		return l
	}
	if o.Header != No {
		if at, guessed := s[first:].findHeader(l.width, o); at >= 0 {
			first += at
			l.header, l.guessed = s[first], guessed
		}
	}
	l.skipped, l.start = slices.Clone(s[:first]), s[first].line
	if l.header == nil {
		return l
	}
	l.start++
	if next := s[first+1:]; len(next) > 1 && next[0].isUnits() {
		l.skipped, l.start = append(l.skipped, next[0]), next[0].line+1
	}
	return l
}

// isTitle reports whether the row, if it came before the data, could be neither data nor a header.
func (r *sampleRow) isTitle(width int) bool {
	first := r.fields[0]
	remark := strings.HasPrefix(first, "#") || strings.HasPrefix(first, "```") || strings.HasPrefix(first, "sep=")
	if len(r.fields) != width {
		return remark && 2*r.filled <= width+1 || r.filled == 1 && r.kinds[0] == textual || r.filled == 0
	}
	return r.filled == 1 && r.kinds[0] == textual && (remark && width > 1 || width > 2 && strings.Contains(first, " "))
}

func (r *sampleRow) isUnits() bool {
	return !slices.ContainsFunc(r.fields, func(field string) bool { return !unitName.MatchString(field) })
}
