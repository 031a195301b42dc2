package table

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// Missing reports whether a word usually stands for no value, in any column.
func Missing(word string) bool {
	switch word {
	case "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", `\N`:
		return true
	}
	return false
}

// MissingNumber reports whether a word stands for no value among numbers. Among words, "None" and "-" may be categories.
func MissingNumber(word string) bool {
	switch strings.ToLower(word) {
	case "na", "n.a.", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "nil", "-", "--", "–", "—", ".":
		return true
	}
	return Missing(word)
}

// CheckText refuses text that the decoder could not read, since distinct words may have become one.
func CheckText(text string) error {
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		return fmt.Errorf(`%.40q is not valid in the file's encoding; name the right one, as in File.Encoding = "windows-1252"`, text)
	}
	return nil
}

func trim(field []byte) []byte {
	if n := len(field); n == 0 || field[0]-'!' <= '~'-'!' && field[n-1]-'!' <= '~'-'!' {
		return field
	}
	return bytes.TrimFunc(field, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}
