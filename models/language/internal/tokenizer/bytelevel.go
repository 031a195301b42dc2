package tokenizer

import "unicode/utf8"

// A byte-level vocabulary spells each byte as one printable character. Latin-1's printable characters stand for
// themselves, and the other 68 bytes take the characters from U+0100 on, in order.

func printable(b byte) rune {
	switch {
	case b <= ' ':
		return 0x100 + rune(b)
	case b >= 0x7f && b <= 0xa0:
		return 0x121 + rune(b-0x7f)
	case b == 0xad:
		return 0x143
	}
	return rune(b)
}

func toPrintable(word string) string {
	spelt := make([]byte, 0, 2*len(word))
	for _, b := range []byte(word) {
		spelt = utf8.AppendRune(spelt, printable(b))
	}
	return string(spelt)
}

func appendFromPrintable(text []byte, token string) []byte {
	for _, r := range token {
		switch {
		case r == 0x143:
			r = 0xad
		case r >= 0x121:
			r += 0x7f - 0x121
		case r >= 0x100:
			r -= 0x100
		}
		text = append(text, byte(r))
	}
	return text
}
