package table

import (
	"regexp"
	"strings"
)

// Missing reports whether a word stands for no value in any column.
func Missing(word string) bool {
	switch word {
	case "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", `\N`:
		return true
	}
	return false
}

// MissingNumber reports whether a word stands for no value in a column of numbers.
// Among other words, "None" and "-" may be categories.
func MissingNumber(word string) bool {
	switch word = strings.ToLower(word); word {
	case "na", "n.a.", "#n/a", "-nan", "none", "nil", "-", "--", "–", "—", ".":
		return true
	}
	return Missing(word)
}

const (
	monthPattern = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	timePattern  = `\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|[a-z]{3,4})?\s*([+-]\d\d(:?\d\d)?)?`
	datePattern  = `\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4}[-/]\d\d|\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})|` +
		`([a-z]{3,9},? )?(\d{1,2}\.?[- ]` + monthPattern + `|` + monthPattern + `( \d{1,2})?),?[- ](\d\d|\d{4})`
)

var dateOrTime = regexp.MustCompile(`(?i)^((` + datePattern + `)(,?[ t]` + timePattern + `)?|` + timePattern + `)$`)

// IsDate reports whether a word is a date or a time of day.
func IsDate(word string) bool { return dateOrTime.MatchString(word) }
