package datasets

import (
	"regexp"
	"strings"

	"github.com/basinopt/basin/internal/spelling"
)

// What rows are commonly about: those whose bare name may head a column of identifiers, and those that need a suffix,
// since "order" or "household" alone may as well be a quantity. A list is what tells userid from acid.
const (
	individuals = `patient|subject|participant|respondent|user|customer|client|student|employee|person|individual|passenger|member|applicant`
	entities    = individuals + `|account|acct|address|agent|animal|app|article|asset|author|batch|book|booking|business|campaign|car|case|cell|child|claim|` +
		`comment|company|contact|contract|cust|device|doc|document|driver|emp|entity|entry|event|family|file|firm|game|gene|guest|hh|hospital|host|hotel|` +
		`house|household|image|incident|invoice|item|job|lead|line|listing|loan|match|message|movie|object|obs|observation|order|owner|pat|payment|photo|` +
		`player|plot|policy|post|product|project|property|question|record|report|request|resp|response|review|ride|row|run|sale|sample|school|seller|` +
		`sensor|seq|serial|session|shop|site|song|station|store|study|subj|supplier|survey|task|team|ticket|track|transaction|trial|trip|tweet|txn|` +
		`unique|unit|vehicle|vendor|video|visit|visitor|worker`
)

// These match a name whose words have been set apart by spaces.
var (
	identifierName = regexp.MustCompile(`^(|#|index|row|unnamed: 0|id .*|(.* )?(id|uuid|number|no\.?|nr\.?|key))$`)
	rowLabelName   = regexp.MustCompile(`^(row[ .]?(names?|labels?)|.*\.id|(` + entities + `)[ .]?(id|no|nr|num|number|key)|[pu]id|idx)$`)
	individualName = regexp.MustCompile(`^(` + individuals + `)$`)
	dateName       = regexp.MustCompile(`^((.* )?(date|datetime|timestamp)|(date|timestamp) .*|(created|updated) at)$`)
	variableName   = regexp.MustCompile(`^(x|f|t|feature|time|step|day|week|month|age) ?\d*$`)
	wordStart      = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

func (s *sheet) spacedName(j int) string {
	return spelling.Fold(strings.NewReplacer("_", " ", "-", " ").Replace(wordStart.ReplaceAllString(s.Columns[j].Name, "$1 $2")))
}

// numbersMeanNothing returns the reason, if there is one, why the numbers of column j are not quantities.
// A name is never reason enough.
func (s *sheet) numbersMeanNothing(j int) string {
	name, p := s.spacedName(j), s.profiles[j]
	within := func(low, high float64) bool { return low <= p.low && p.high <= high }
	// A spreadsheet's days, 20240131, and Unix time in seconds or milliseconds.
	calendar := within(25_569, 55_000) || within(19000101, 21001231) || within(5e8, 3e9) || within(5e11, 3e12)
	switch {
	case calendar && dateName.MatchString(name) && !strings.HasSuffix(name, "to date"):
		return "dates"
	case p.fractional:
	case identifierName.MatchString(name):
		if len(s.distinctNumbers(j, s.Rows)) == p.numbers {
			return "identifiers"
		}
		s.Notice("column %s is used as a number, since it repeats values; if it identifies rows, leave it out with File.Ignore", s.quote(j))
	case len(s.Columns) > 2 && s.Rows > fewValues && !variableName.MatchString(name) && s.countsRows(j):
		return "identifiers"
	case strings.HasPrefix(name, "row") && within(1700, 2100): // R labels the rows of a series by their years
	case rowLabelName.MatchString(name) || individualName.MatchString(name) && p.numbers > fewValues:
		if len(s.distinctNumbers(j, s.Rows)) == p.numbers && s.rules.Revised() {
			return "identifiers"
		}
	case strings.HasSuffix(name, "id") && p.numbers > fewValues && len(s.distinctNumbers(j, s.Rows)) == p.numbers:
		s.Notice("column %s is used as a number, though no value repeats; if it identifies rows, leave it out with File.Ignore", s.quote(j))
	}
	return ""
}

// countsRows reports whether column j numbers the rows, from 0 or from 1.
func (s *sheet) countsRows(j int) bool {
	first := s.profiles[j].low
	for i, c := range s.column(j) {
		if first != 0 && first != 1 || s.number(j, c) != first+float64(i) {
			return false
		}
	}
	return true
}
