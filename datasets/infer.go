package datasets

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/spelling"
)

const (
	maxCategories = 250 // of a feature, unless the user keeps it
	fewValues     = 10  // so few that no column of them identifies rows
)

// inferSchema chooses the target and the features.
func (t *Table) inferSchema(f File) error {
	s := t.data
	ignored, ignoreErr := s.findAll("File.Ignore", f.Ignore)
	kept, keepErr := s.findAll("File.Keep", f.Keep)
	listed, listErr := s.findAll("File.Categories", f.Categories)
	if err := errors.Join(ignoreErr, keepErr, listErr); err != nil {
		return err
	}
	if len(s.Columns) < 2 {
		return errors.New("there is only one column, and training needs features and a target; separate columns by commas, semicolons or tabs")
	}
	target, err := s.chooseTarget(f, ignored, listed)
	if err != nil {
		return err
	}
	features, err := s.chooseFeatures(ignored, kept, listed)
	if err != nil {
		return err
	}
	t.schema = Schema{Header: s.Header, Columns: len(s.Columns), Features: features, Target: target, Missing: s.missing.words}
	if len(features) == len(s.Columns)-1 && s.target == len(features) {
		t.schema.arrangeImage(s.Shape)
	}
	for _, c := range t.schema.Features {
		s.features = append(s.features, c.Position-1)
	}
	s.noticeMissing(features)
	s.noticeSentinels(&t.schema)
	s.noticeSecondHeader(&t.schema)
	return s.learnFormats(&t.schema)
}

func (s *sheet) chooseFeatures(ignored, kept, listed map[int]bool) (features []Column, err error) {
	leftOut, reasons := map[string][]int{}, []string(nil)
	for j := range s.Columns {
		var reason string
		c := Column{Name: s.names[j], Position: j + 1}
		switch {
		case j == s.target:
			continue
		case ignored[j]:
			reason = "asked"
		case listed[j]:
			if c.Categories, err = s.categories(j, true); err != nil {
				return nil, err
			} else if c.Categories == nil {
				reason = "empty"
			}
		default:
			if c.Categories, reason, err = s.inferColumn(j, kept[j]); err != nil {
				return nil, fmt.Errorf("%w (File.Ignore leaves a column out, and File.Categories takes its cells as categories)", err)
			}
		}
		if reason != "" {
			if leftOut[reason] == nil {
				reasons = append(reasons, reason)
			}
			leftOut[reason] = append(leftOut[reason], j)
			continue
		}
		if _, err := s.named(c.Name); err != nil { // predictions could not tell them apart
			return nil, err
		}
		features = append(features, c)
	}
	var lines []string
	for _, reason := range reasons {
		lines = append(lines, fmt.Sprintf("left out as %s: %s", reason, s.quoteAll(leftOut[reason])))
	}
	if len(features) == 0 {
		return nil, fmt.Errorf("no feature remains (%s); File.Keep uses a column all the same", strings.Join(lines, "; "))
	}
	if len(lines) > 1 || len(lines) == 1 && reasons[0] != "asked" {
		lines[len(lines)-1] += " (File.Keep uses a column all the same)"
	}
	s.Notices = append(s.Notices, lines...)
	return features, nil
}

// inferColumn returns the categories of column j, or nil if it holds numbers, or else the reason to leave it out.
func (s *sheet) inferColumn(j int, keep bool) (categories []string, reason string, err error) {
	words, distinct := s.words(j)
	numbers := s.profiles[j].numbers
	switch {
	case numbers == 0 && words == 0:
		return nil, "empty", nil
	case !keep && s.mostlyDates(j):
		return nil, "dates", nil
	case !keep && words < numbers && s.Mixed:
		if reason := s.numbersMeanNothing(j); reason != "" {
			return nil, reason, nil
		}
	}
	if words == 0 || !keep && !s.isText(j) {
		if p := s.profiles[j]; p.low != p.high && p.isConstant() {
			s.Notice("column %s differs only by rounding, and counts as constant", s.quote(j))
		}
		return nil, "", s.checkNumbers(j)
	}
	if example := s.measurement(j); example != "" && !keep {
		if distinct > fewValues {
			return nil, "", fmt.Errorf("column %s holds numbers with a unit, such as %.40q; move the unit to the header", s.quote(j), example)
		}
		s.Notice("column %s: %.40q and the like are taken as categories; if they are quantities, move the unit to the header", s.quote(j), example)
	}
	if reason := s.wordsMeanNothing(j); reason != "" && !keep {
		return nil, reason, nil
	}
	switch categories, err = s.categories(j, false); {
	case len(categories) != 1 || err != nil:
	case words < s.Rows: // a column of ticks, in which an empty cell is the other answer
		categories = []string{"", categories[0]}
	case !keep:
		return nil, "constant", nil
	}
	return categories, "", err
}

// isText reports whether the words of column j are values in their own right, not strays among numbers.
// Beside numbers they must be common, and either all values few (1, 2, 3+) or the words many (codes).
func (s *sheet) isText(j int) bool {
	words, distinct := s.words(j)
	numbers := s.profiles[j].numbers
	switch {
	case words == 0 || numbers == 0:
		return words > 0
	case 10*words < words+numbers || words < 5 && words <= numbers:
		return false
	}
	return distinct > fewValues || len(s.distinctNumbers(j, fewValues)) <= fewValues
}

var withUnit = regexp.MustCompile(`^-?\d[\d.,]* ?([\pL°][\pL/²³]{0,7})$`)

// measurement returns one of the words of column j if they are several, and all numbers followed by the same unit.
func (s *sheet) measurement(j int) (example string) {
	if _, distinct := s.words(j); distinct < 2 {
		return ""
	}
	unit := ""
	for word := range s.texts(j) {
		m := withUnit.FindStringSubmatch(spelling.Clean(word.Text))
		if m == nil || unit != "" && m[1] != unit {
			return ""
		}
		example, unit = word.Text, m[1]
	}
	return example
}

const (
	monthPattern = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	timePattern  = `\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|[a-z]{3,4})?\s*([+-]\d\d(:?\d\d)?)?`
	datePattern  = `\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4}[-/]\d\d|\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})|` +
		`([a-z]{3,9},? )?(\d{1,2}\.?[- ]` + monthPattern + `|` + monthPattern + `( \d{1,2})?),?[- ](\d\d|\d{4})`
)

var dateOrTime = regexp.MustCompile(`(?i)^((` + datePattern + `)(,?[ t]` + timePattern + `)?|` + timePattern + `)$`)

func (s *sheet) mostlyDates(j int) bool {
	lead, left := -s.profiles[j].numbers, 200
	for word, n := range s.texts(j) {
		if !dateOrTime.MatchString(word.Text) {
			n = -n
		}
		if lead, left = lead+n, left-1; left == 0 {
			break
		}
	}
	return lead > 0
}

// wordsMeanNothing returns the reason, if there is one, why the words of column j are not categories.
func (s *sheet) wordsMeanNothing(j int) string {
	cells, distinct := s.words(j)
	once, spaces := 0, 0
	for word, n := range s.texts(j) {
		if spaces += strings.Count(word.Text, " "); n == 1 {
			once++
		}
	}
	cells, distinct = cells+s.profiles[j].numbers, distinct+len(s.distinctNumbers(j, maxCategories))
	switch {
	case spaces >= 3*distinct && 4*once >= distinct && once > 1:
		return "free text"
	case 2*distinct > cells && (distinct > fewValues || distinct == cells && cells >= 5):
		return "identifiers or free text"
	case distinct > maxCategories:
		return fmt.Sprintf("having over %d categories", maxCategories)
	}
	return ""
}

// arrangeImage marks the features as an image, if they are one, and puts its channels first.
func (s *Schema) arrangeImage(shape []int) {
	const mostChannels = 4
	switch {
	case len(shape) == 2:
		s.Shape = []int{1, shape[0], shape[1]}
	case len(shape) == 3 && shape[2] <= mostChannels && shape[0] > mostChannels:
		channels := shape[2]
		s.Shape = []int{channels, shape[0], shape[1]}
		slices.SortStableFunc(s.Features, func(a, b Column) int { return (a.Position-1)%channels - (b.Position-1)%channels })
	case len(shape) == 3:
		s.Shape = shape
	}
}
