package datasets

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var className = regexp.MustCompile(`^(.* )?(class|label|category)( id)?$`)

// chooseTarget finds the target column, decides the task and reads the targets.
func (s *sheet) chooseTarget(f File, ignored, listed map[int]bool) (target Column, err error) {
	j := len(s.Columns) - 1
	switch {
	case s.Labelled && s.Sparse && f.Target != "" && f.Target != s.names[j]:
		return target, errors.New("the target of a LIBSVM file is its label; leave File.Target out")
	case s.Labelled:
	case f.Target != "":
		if j, err = s.find(f.Target); err != nil {
			return target, fmt.Errorf("File.Target: %w", err)
		}
	case s.Shape != nil:
		return target, errors.New("the array holds images but no targets; give the file of their labels with File.Target")
	default:
		for j > 0 && ignored[j] {
			j--
		}
		if s.Last != "" && s.rules.Revised() {
			return target, fmt.Errorf("the last column, %.60q, holds lists and cannot be the target; choose one with File.Target: %s", s.Last, s.listColumns())
		}
		s.Notice("the target is the last column; File.Target chooses another")
	}
	if ignored[j] {
		return target, fmt.Errorf("column %s is both the target and ignored", s.quote(j))
	}
	s.target, target = j, Column{Name: s.names[j], Position: j + 1}
	if listed[j] && f.Task == "" {
		f.Task = classification
	}
	if target.Categories, err = s.classes(j, f.Task, listed[j]); err != nil {
		return target, err
	}
	if err = s.readTargets(target.Categories); err == nil && target.Categories != nil {
		s.noticeLoneClasses(target.Categories)
	}
	return target, err
}

// noticeLoneClasses names the classes of one row, which are often slips of the keyboard.
func (s *sheet) noticeLoneClasses(classes []string) {
	rows, lone := make([]int, len(classes)), []string(nil)
	for _, class := range s.targets {
		rows[int(class)]++
	}
	for class, n := range rows {
		if n == 1 {
			lone = append(lone, classes[class])
		}
	}
	if len(lone) > 0 {
		s.Notice("classes with only one row: %s", some(lone))
	}
}

// classes returns the classes of column j, or nil for regression.
func (s *sheet) classes(j int, task string, asWritten bool) ([]string, error) {
	words, distinct := s.words(j)
	text := s.isText(j) || words > 0 && task == classification
	switch cells := words + s.profiles[j].numbers; {
	case cells == 0:
		return nil, fmt.Errorf("the target, column %s, is empty; choose another with File.Target", s.quote(j))
	case words == 0 && task == "" && s.profiles[j].isConstant() && s.profiles[j].low != s.profiles[j].high:
		return nil, fmt.Errorf("the target, column %s, differs only by rounding, so there is nothing to learn", s.quote(j))
	case task == regression || !text:
		if err := s.checkNumbers(j); err != nil || task == regression || task == "" && !s.numbersAreClasses(j) {
			return nil, err
		}
	case task == "" && (s.mostlyDates(j) || 2*distinct > cells && distinct > 2*fewValues):
		return nil, fmt.Errorf(`the target, column %s, holds dates, identifiers or free text; choose another with File.Target, or insist with File.Task = "classification"`, s.quote(j))
	}
	tooMany := fmt.Errorf("the target, column %s, is past the limit of %d classes; choose another File.Target or File.Task", s.quote(j), maxClasses)
	if distinct > maxClasses || len(s.distinctNumbers(j, maxClasses)) > maxClasses {
		return nil, tooMany
	}
	if s.mayBeCode(j) && s.rules.Revised() {
		return nil, fmt.Errorf(`the target, column %s, has "NA" among other codes in capitals; say with File.Missing = "NA" that it means no value, or with File.Missing = "N/A" that it is a class`, s.quote(j))
	}
	classes, err := s.categories(j, asWritten)
	if err == nil && len(classes) > maxClasses {
		err = tooMany
	} else if err == nil && len(classes) < 2 {
		err = fmt.Errorf("the target, column %s, is always %s, so there is nothing to learn", s.quote(j), some(classes))
	}
	return classes, err
}

// numbersAreClasses guesses whether the numbers of column j are labels or quantities, and says so if it is in doubt.
func (s *sheet) numbersAreClasses(j int) bool {
	counts := s.distinctNumbers(j, maxClasses)
	n, rows := len(counts), s.profiles[j].numbers
	switch {
	case n <= 2 || s.Classes:
		return true
	case n > maxClasses || s.profiles[j].fractional:
		return false
	}
	values := slices.Sorted(maps.Keys(counts))
	rarest := slices.Min(slices.Collect(maps.Values(counts)))
	span := values[n-1] - values[0] + 1
	few := n <= fewValues && (rows >= 10*n || rows >= 2*n && span <= float64(2*n))
	balanced := rarest >= 5 && 2*rarest*n >= rows
	enumerated := span == float64(n) && (values[0] == 0 || values[0] == 1) && (balanced || n <= 20 && rows >= 3*n)
	if few || enumerated || s.Header && className.MatchString(s.spacedName(j)) && rows >= 2*n {
		s.Notice(`the target's %d whole numbers are taken as classes; File.Task = "regression" takes them as quantities`, n)
		return true
	}
	s.Notice(`the target's %d whole numbers are taken as quantities; File.Task = "classification" takes them as classes`, n)
	return false
}

// readTargets finds the rows that have a target, and its value or its index among classes.
func (s *sheet) readTargets(classes []string) error {
	column := &s.Columns[s.target]
	if classes == nil {
		if err := s.checkNumbers(s.target); err != nil {
			return err
		}
	}
	m := s.matcher(s.target, classes)
	s.rows, s.targets = make([]int, 0, s.Rows), make([]float64, 0, s.Rows)
	var words []string // that left a row out
	for i, c := range s.column(s.target) {
		switch class := m.match(c); {
		case class == missingCell:
			if text := column.Text(c); classes != nil && text != "" && !slices.Contains(words, text) {
				words = append(words, text)
			}
		case classes == nil:
			s.rows, s.targets = append(s.rows, i), append(s.targets, s.number(s.target, c))
		case class == unknownCell:
			return fmt.Errorf("%s: class %.40q is not in the training file, which has %s", s.Place(i), column.Text(c), some(classes))
		default:
			s.rows, s.targets = append(s.rows, i), append(s.targets, float64(class))
		}
	}
	if len(s.rows) == 0 {
		return fmt.Errorf("no row has a value in column %s", s.quote(s.target))
	}
	if left := s.Rows - len(s.rows); words != nil && s.missing.words == nil {
		s.Notice("left out %s without a target, taking %s as no value (File.Missing names other words for that)", plural(left, "row"), some(words))
	} else if left > 0 {
		s.Notice("left out %s without a target", plural(left, "row"))
	}
	return nil
}
