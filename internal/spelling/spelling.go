// Package spelling reduces words to what their spellings have in common.
package spelling

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Clean removes from a word the differences that nobody sees: the form of accents,
// control characters, and the kind and number of spaces.
func Clean(word string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u200b' || r == '\ufeff' {
			return ' '
		}
		return r
	}, norm.NFC.String(word))
	return strings.Join(strings.Fields(visible), " ")
}

// Fold reduces a word to what it shares with its likely misspellings: it also drops letter case,
// the width of letters and a final period.
func Fold(word string) string {
	return strings.TrimSuffix(cases.Fold().String(norm.NFKC.String(Clean(word))), ".")
}

// FoldName is Fold for column names, in which "Body mass", "body_mass" and "bodyMass" are alike.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return r
	}, Fold(name))
}
