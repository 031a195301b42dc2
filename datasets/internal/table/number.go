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
		text = bytes.Replace(text, []byte(","), []byte("."), 1)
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
