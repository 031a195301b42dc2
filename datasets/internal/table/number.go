package table

import (
	"bytes"
	"cmp"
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
}

func (n number) cell() Cell {
	if n.doubt {
		return box(n.mark, int(math.Round(1000*n.value)))
	}
	return Cell(n.value)
}

// parsePlain reads a sign, digits with at most one mark, and an exponent.
func parsePlain(text []byte) (n number, ok bool) {
	body, sign, mantissa, at, others := text, 1.0, int64(0), -1, 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		body, sign = text[1:], float64(','-int(text[0])) // ',' lies between '+' and '-'
	}
	for i, b := range body {
		switch {
		case b-'0' < 10:
			mantissa = 10*mantissa + int64(b-'0')
		case (b == '.' || b == ',') && at < 0:
			at, n.mark = i, b
		case b == 'e' || b == 'E' || b == '-' || b == '+':
			others++
		default:
			return n, false
		}
	}
	n.doubt = others == 0 && at >= 1 && at <= 3 && len(body) == at+4 && body[0] != '0'
	if others == 0 && at > 0 && len(body) <= 16 { // the quotient of exact numbers is rounded as strconv would, in half the time
		n.value = sign * float64(mantissa) / math.Pow10(len(body)-at-1)
		return n, true
	} else if n.mark == ',' {
		text = bytes.Replace(text, []byte(","), []byte("."), 1)
	}
	v, err := strconv.ParseFloat(string(text), 64)
	return number{value: v, mark: n.mark}, err == nil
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
	parts := dressed.FindStringSubmatch(toASCII.Replace(norm.NFKC.String(string(text))))
	if parts == nil {
		return number{}, false
	}
	n, ok := parsePlain([]byte(parts[2]))
	if groups := grouped.FindStringSubmatch(parts[2]); !ok && groups != nil {
		separator := groups[1] + groups[2] + groups[3]
		n, ok = parsePlain([]byte(strings.ReplaceAll(parts[2], separator, "")))
		n.mark = cmp.Or(map[string]byte{".": ',', ",": '.'}[separator], n.mark)
	}
	sign := signs[strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Sc, r) && n.unit == 0 {
			n.unit = r
			return -1
		}
		return r
	}, strings.ReplaceAll(parts[1]+"0"+parts[3], " ", ""))]
	if n.value *= sign; parts[4] == "%" {
		n.value, n.doubt = n.value/100, false
	}
	return n, ok && sign != 0
}
