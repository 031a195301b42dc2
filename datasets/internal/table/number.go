package table

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A number is a cell that reads as one.
type number struct {
	value float64
	mark  byte // the decimal mark that its spelling shows, or 0
	doubt bool // the mark may as well set off thousands, as in 1,234
	unit  rune // a currency sign, or 0

	group   byte // the point or comma that is sure to set off its thousands, or 0
	implied bool // mark is not written, but follows from group
	percent bool
}

func (n number) cell() Cell {
	if n.doubt {
		return box(n.mark, int(math.Round(1000*n.value)))
	}
	return Cell(n.value)
}

// parsePlain reads a sign, digits with at most one mark, and an exponent.
func parsePlain(text []byte) (n number, ok bool) {
	at, exponent := -1, false
	for i, b := range text {
		switch {
		case b-'0' < 10 || b == '-' || b == '+':
		case (b == '.' || b == ',') && at < 0:
			at, n.mark = i, b
		case b == 'e' || b == 'E':
			exponent = true
		default:
			return n, false // strconv would take Inf, 0x1p3 and 1_000
		}
	}
	if n.mark == ',' {
		var buffer [32]byte
		text = append(buffer[:0], text...)
		text[at] = '.'
	}
	v, err := strconv.ParseFloat(string(text), 64)
	if n.value = v; at > 0 && len(text) == at+4 && !exponent {
		whole := bytes.TrimLeft(text[:at], "+-")
		n.doubt = len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
	}
	return n, err == nil
}

var (
	// dressed sets the digits apart from the signs around them.
	dressed = regexp.MustCompile(`^([-+( \p{Sc}]*)([\d.,][-+\d.,' eE]*?)([-) \p{Sc}]*)(%?)$`)
	// grouped matches thousands that are set off by points, by commas (or lakhs: 12,34,567), or otherwise.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:(\.)\d{3})+(?:,\d*)?|(?:,\d{2,3})*(,)\d{3}(?:\.\d*)?|(?:([ '])\d{3})+(?:[.,]\d*)?)$`)
	signs   = map[string]float64{"0": 1, "+0": 1, "-0": -1, "0-": -1, "(0)": -1}
	toASCII = strings.NewReplacer("−", "-", "’", "'")
)

// parseNumber reads a finite number as people write one: 1e-3, 1.234,5, 1'234, (12), −3, $5, 12%.
func parseNumber(text []byte) (number, bool) {
	isRaised := func(r rune) bool { return unicode.Is(unicode.No, r) } // 10² is not 102
	if n, ok := parsePlain(text); ok || len(text) > 64 || !bytes.ContainsFunc(text, unicode.IsDigit) || bytes.ContainsFunc(text, isRaised) {
		return n, ok
	}
	if digits, found := bytes.CutSuffix(text, []byte("%")); found { // the most common dress, without the cost of the others
		if n, ok := parsePlain(digits); ok {
			return number{value: n.value / 100, mark: n.mark, percent: true}, true
		}
	}
	parts := dressed.FindStringSubmatch(toASCII.Replace(norm.NFKC.String(string(text))))
	if parts == nil {
		return number{}, false
	}
	n, ok := parsePlain([]byte(parts[2]))
	if groups := grouped.FindStringSubmatch(parts[2]); !ok && groups != nil {
		separator := groups[1] + groups[2] + groups[3]
		n, ok = parsePlain([]byte(strings.ReplaceAll(parts[2], separator, "")))
		if separator == "." || separator == "," {
			n.group, n.implied, n.mark = separator[0], n.mark == 0, otherMark(separator[0])
		}
	}
	sign := signs[strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Sc, r) && n.unit == 0 {
			n.unit = r
			return -1
		}
		return r
	}, strings.ReplaceAll(parts[1]+"0"+parts[3], " ", ""))]
	if n.value *= sign; parts[4] == "%" {
		n.value, n.doubt, n.percent = n.value/100, false, true
	}
	return n, ok && sign != 0
}

// Number returns the value of a text in a file that has decimal points, or NaN.
func Number(text string) float64 {
	n, ok := parseNumber(trim([]byte(text)))
	if !ok {
		return math.NaN()
	}
	return (&Column{marks: marks{decimal: '.'}}).Number(n.cell())
}
