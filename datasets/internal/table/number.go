package table

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A number is a cell that reads as one.
type number struct {
	value float64
	mark  byte // the decimal mark that its spelling proves, or 0
	// doubt is the mark in a spelling such as 1,234, which may set off decimals or thousands.
	// Then value holds the digits alone.
	doubt byte
	unit  rune // a currency sign, or 0
}

// parseNumber reads a finite number as people write one: 1e-3, 1.234,5, 1'234, (12), −3, $5, 12%.
func parseNumber(text []byte) (number, bool) {
	if n, ok := parsePlain(text); ok {
		return n, true
	}
	const longest = 64
	if len(text) > longest || !bytes.ContainsFunc(text, unicode.IsDigit) {
		return number{}, false
	}
	return parseDressed(text)
}

// parsePlain reads a sign, digits with at most one mark, and an exponent.
func parsePlain(text []byte) (n number, ok bool) {
	i, sign := 0, 1.0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		i, sign = 1, float64(','-int(text[0])) // ',' lies between '+' and '-'
	}
	start, markAt, digits, mantissa := i, -1, 0, uint64(0)
	for ; i < len(text); i++ {
		if b := text[i]; b-'0' < 10 {
			mantissa = 10*mantissa + uint64(b-'0')
			digits++
		} else if (b == '.' || b == ',') && markAt < 0 {
			if markAt, n.mark = i, b; len(text) > 17 { // too long for the exact quotient, so do not read it twice
				return parseLong(text, markAt)
			}
		} else {
			break
		}
	}
	decimals := 0
	if markAt >= 0 {
		decimals = i - markAt - 1
	}
	switch whole := digits - decimals; {
	case digits == 0 || i < len(text) && text[i]|0x20 != 'e':
		return n, false
	case i == len(text) && decimals == 3 && whole >= 1 && whole <= 3 && text[start] != '0':
		return number{value: sign * float64(mantissa), doubt: n.mark}, true
	case i == len(text) && digits <= 15: // both operands are exact, so the quotient is correctly rounded
		n.value = sign * float64(mantissa) / math.Pow10(decimals)
		return n, true
	}
	return parseLong(text, markAt)
}

// parseLong leaves to strconv a text that begins as a decimal number does, and has its mark at markAt or none.
func parseLong(text []byte, markAt int) (n number, ok bool) {
	if markAt >= 0 {
		n.mark = text[markAt]
	}
	if n.mark == ',' {
		text = slices.Concat(text[:markAt], []byte("."), text[markAt+1:])
	}
	var err error
	n.value, err = strconv.ParseFloat(string(text), 64)
	return n, err == nil && bytes.IndexByte(text, '_') < 0
}

// parseDressed takes off what surrounds the digits and separates their groups.
func parseDressed(text []byte) (number, bool) {
	if bytes.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.No, r) }) {
		return number{}, false // 10² is not 102
	}
	text = bytes.ReplaceAll(norm.NFKC.Bytes(text), []byte("−"), []byte("-"))
	isDress := func(r rune) bool {
		return r == ' ' || r == '-' || r == '+' || r == '(' || r == ')' || r == '%' || unicode.Is(unicode.Sc, r)
	}
	rest := bytes.TrimLeftFunc(text, isDress)
	body := bytes.TrimRightFunc(rest, isDress)
	digits, mark := ungroup(body)
	n, ok := parsePlain(digits)
	if !ok || n.doubt != 0 && mark != 0 && n.doubt != mark || n.mark != 0 && mark != 0 && n.mark != mark {
		return number{}, false
	}
	percent := bytes.HasSuffix(text, []byte("%"))
	if n.doubt != 0 && (percent || len(digits) != len(body)) {
		n = number{value: n.value / 1000, mark: n.doubt}
	}
	if percent {
		n.value /= 100
	}
	n.mark = max(n.mark, mark)

	var outline []byte // the signs around the digits, which are written 0
	for _, r := range string(text[:len(text)-len(rest)]) + "0" + string(bytes.TrimSuffix(rest[len(body):], []byte("%"))) {
		if unicode.Is(unicode.Sc, r) && n.unit == 0 {
			n.unit = r
		} else if r != ' ' {
			outline = utf8.AppendRune(outline, r)
		}
	}
	switch string(outline) {
	case "-0", "0-", "(0)":
		n.value = -n.value
	case "0", "+0":
	default:
		return number{}, false
	}
	return n, true
}

// ungroup removes the separators of thousands (or of lakhs: 12,34,567) from text, if it has well-formed ones.
// Points between groups prove a decimal comma, and commas a point.
func ungroup(text []byte) (digits []byte, mark byte) {
	text = bytes.ReplaceAll(text, []byte("’"), []byte("'"))
	first := bytes.IndexAny(text, ".,' ")
	if first < 1 || first > 3 || text[0] == '0' {
		return text, 0
	}
	separator := text[first]
	groups := bytes.Split(text, []byte{separator})
	last := groups[len(groups)-1]
	whole := len(last) - len(bytes.TrimLeft(last, "0123456789"))
	switch separator {
	case '.':
		mark = ','
	case ',':
		mark = '.'
	}
	if whole != 3 || len(last) > 3 && last[3] != '.' && last[3] != ',' || mark != 0 && len(groups) == 2 && len(last) == 3 {
		return text, 0
	}
	for _, g := range groups[1 : len(groups)-1] {
		if len(g) != 3 && (len(g) != 2 || separator != ',') || len(bytes.Trim(g, "0123456789")) > 0 {
			return text, 0
		}
	}
	return bytes.Join(groups, nil), mark
}
