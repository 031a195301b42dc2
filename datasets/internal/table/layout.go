package table

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A layout is how delimited text is arranged, as judged from its first rows.
type layout struct {
	separator byte
	width     int
	header    *sampleRow
	doubtful  *sampleRow // the header or a row of data, if it could have been the other
	start     int        // the line on which the data may begin
	skipped   sample
}

type sample []*sampleRow

type sampleRow struct {
	line, filled int
	fields       []string
	values       []float64 // NaN where a field is not a number
	kinds        []byte
}

// The kinds of field.
const absent, numeric, textual byte = 0, 1, 2

var (
	separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;\t]*[\r\n]`)
	unitName      = regexp.MustCompile(`^(|-|%|\p{Sc}|\(\D.*\)|\[\D.*\])$`)
)

// readSample splits the first rows of head that are not blank. A row that does not parse ends the sample.
// width is the most common number of fields above one, and fit the share of rows that have it, raised by their numbers.
func readSample(head []byte, separator byte, rules *Rules) (s sample, width int, fit float64) {
	rows, numbers := map[int]int{}, map[int]int{}
	rs := newRecords(bytes.NewReader(head), separator)
	for rs.rules = rules; len(s) < 200 && rs.Scan(); {
		row, n := &sampleRow{line: rs.line}, len(rs.fields)
		for _, field := range rs.fields {
			v, ok := parseNumber(trim(field))
			text, kind := string(trim(field)), numeric
			if !ok {
				if v.value, kind = math.NaN(), textual; MissingNumber(text) {
					kind = absent
				}
			}
			row.fields, row.values, row.kinds = append(row.fields, text), append(row.values, v.value), append(row.kinds, kind)
		}
		if row.filled = n - count(row.fields, ""); row.filled > 0 {
			s, rows[n], numbers[n] = append(s, row), rows[n]+1, numbers[n]+count(row.kinds, numeric)
		}
		if row.filled > 0 && n > 1 && rows[n] >= rows[width] {
			width = n
		}
	}
	if width == 0 {
		return s, 1, 0
	}
	return s, width, float64(rows[width]) / float64(len(s)) * (1 + float64(numbers[width])/float64(width*rows[width]))
}

func count[T comparable](s []T, v T) (n int) {
	for _, x := range s {
		if x == v {
			n++
		}
	}
	return n
}

// chooseSeparator returns the separator that gives the most regular table.
func chooseSeparator(head []byte, o Options) byte {
	if o.Separator != 0 {
		return o.Separator
	} else if m := separatorLine.FindSubmatch(head); m != nil {
		return m[1][0]
	}
	best, bestFit := byte(','), 0.0
	for _, separator := range []byte("\t;,| ") {
		// Spaces separate only columns of numbers, where nothing else does.
		if bytes.IndexByte(head, separator) < 0 || separator == ' ' && bestFit > 0.5 {
			continue
		} else if _, _, fit := readSample(head, separator, o.Rules); fit > bestFit && (separator != ' ' || fit >= 1.25) {
			best, bestFit = separator, fit
		}
	}
	s, width, _ := readSample(head, best, o.Rules)
	for _, separator := range []byte("\t;| ") {
		if best != ',' || bytes.IndexByte(head, separator) < 0 {
			continue
		}
		other, n, _ := readSample(head, separator, o.Rules)
		unlikeTraining := o.Unnamed && width == o.Columns && n > width
		if !unlikeTraining && other.explainsCommas(n, separator, s.share(width)) && o.Rules.Revised() {
			return separator
		}
	}
	if len(s) > 0 && len(s[0].fields) == 1 && (o.Verbatim && bestFit <= 0.5 || o.Predicting && len(o.Names) == 1 && o.knows(s[0]) > 0) {
		return '\t' // there is one column, whose commas can only be part of its values
	}
	return best
}

// share returns that of the rows which have the given number of fields.
func (s sample) share(width int) float64 {
	n := 0
	for _, row := range s {
		if len(row.fields) == width {
			n++
		}
	}
	return float64(n) / float64(max(len(s), 1))
}

var innerComma = regexp.MustCompile(`\d,\d`)

// explainsCommas reports whether most rows that have commas have them only inside numbers, as in Lyon;flat;3,5,
// in a table that has a header or is as regular as the one that commas give. Spaces must separate numbers alone.
func (s sample) explainsCommas(width int, separator byte, regularity float64) bool {
	first, lead := slices.IndexFunc(s, func(row *sampleRow) bool { return len(row.fields) == width }), 0
	if width < 2 || s.share(width) < regularity && (slices.Contains(s[first].kinds, numeric) || s[first:].share(width) < 0.9) {
		return false
	}
	for _, row := range s[first:] {
		inside, outside := 0, 0
		for j, field := range row.fields {
			if row.kinds[j] == numeric && innerComma.MatchString(field) {
				inside++
			} else if strings.Contains(field, ",") {
				outside++
			}
		}
		if outside > 0 || inside > 0 && separator == ' ' && slices.Contains(row.kinds, textual) {
			lead--
		} else if inside > 0 {
			lead++
		}
	}
	return lead > 0
}

func findLayout(head []byte, o Options) layout {
	separator := chooseSeparator(head, o)
	s, width, _ := readSample(head, separator, o.Rules)
	l := layout{separator: separator, width: width}
	if len(s) > 0 && separator == ' ' && len(s[0].fields) == width+1 && s[0].fields[0] == "#" { // as numpy.savetxt writes a header
		s[0] = &sampleRow{s[0].line, s[0].filled - 1, s[0].fields[1:], s[0].values[1:], s[0].kinds[1:]}
	}
	first := slices.IndexFunc(s, func(row *sampleRow) bool { return !row.isTitle(width) })
	if first < 0 {
		return l
	}
	if o.Header != "no" {
		at, verdict := s[first:].findHeader(width, o)
		if verdict == probablyData || verdict == probablyHeader {
			l.doubtful = s[first+at]
		}
		if verdict >= probablyHeader {
			first += at
			l.header = s[first]
		}
	}
	for l.header == nil && o.AllRows && first > 0 && len(s[first-1].fields) == width {
		first--
	}
	if l.skipped, l.start = slices.Clone(s[:first]), s[first].line; l.header != nil {
		l.start++
		next := s[first+1:]
		if len(next) > 1 && !o.AllRows && !slices.ContainsFunc(next[0].fields, func(field string) bool { return !unitName.MatchString(field) }) {
			l.skipped, l.start = append(l.skipped, next[0]), next[0].line+1
		}
	}
	return l
}

// isTitle reports whether the row, if it came before the data, could be neither data nor a header.
func (r *sampleRow) isTitle(width int) bool {
	first, alone := r.fields[0], r.filled == 1 && r.kinds[0] == textual
	remark := strings.HasPrefix(first, "#") || strings.HasPrefix(first, "```") || strings.HasPrefix(first, "sep=")
	if len(r.fields) != width {
		return remark && 2*r.filled <= width+1 || alone
	}
	return alone && (remark && width > 1 || width > 2 && strings.Contains(first, " "))
}
