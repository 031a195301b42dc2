// Package spreadsheet keeps users' text in a CSV file from being run as a formula.
package spreadsheet

import "regexp"

var (
	formula = regexp.MustCompile(`^[\t\r]|^\s*[-+=@＝＋－＠]`)
	number  = regexp.MustCompile(`^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

// Text returns field with an apostrophe before it if a spreadsheet would evaluate it. A signed number stays a number.
func Text(field string) string {
	if formula.MatchString(field) && !number.MatchString(field) {
		return "'" + field
	}
	return field
}
