package datasets

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/basinopt/basin/datasets/internal/table"
)

// A Schema turns the rows of a file into a model's inputs, and its outputs into predictions.
// [Split] fits it on the training rows. Save it with the model, as JSON.
type Schema struct {
	// Header tells whether the training file named its columns. If not, they are matched by position.
	Header bool `json:"header"`
	// Columns is the number of columns in the training file, used or not.
	Columns int `json:"columns"`
	// Features are in the order of the model's inputs.
	Features []Column `json:"features"`
	Target   Column   `json:"target"`
	// Shape is (channels, height, width) when a row is an image.
	Shape []int `json:"shape,omitempty"`
	// Missing has the words of File.Missing, which hold for new rows too.
	Missing []string `json:"missing,omitempty"`
	// Unused names the training file's columns that are neither features nor the target.
	Unused []string `json:"unused,omitempty"`
}

// A Column of numbers is one input, (value - Mean) / Scale, or 0 where the value is missing.
// A Column of Categories has an input for each, of which the value's is 1 and the others 0;
// for a missing or unknown value they are the Shares, unless "" is a category. The target's Categories are the classes.
type Column struct {
	Name       string       `json:"name"`
	Position   int          `json:"position"` // in the training file, from 1
	Mean       float64      `json:"mean,omitempty"`
	Scale      float64      `json:"scale,omitempty"`
	Categories []string     `json:"categories,omitempty"`
	Shares     []float64    `json:"shares,omitempty"` // of the training rows, for each category
	Format     NumberFormat `json:"format,omitzero"`
}

func (s *Schema) inputs() (n int) {
	for _, c := range s.Features {
		n += max(len(c.Categories), 1)
	}
	return n
}

// expect tells the reader of another file what the training file was like.
func (s *Schema) expect(o *table.Options) {
	o.Names, o.Categories, o.Unnamed, o.Columns = nil, map[string]bool{}, !s.Header, s.Columns
	labels := labelColumns{}
	for k, c := range append(slices.Clip(s.Features), s.Target) {
		if s.Header && k < len(s.Features) {
			o.Names = append(o.Names, c.Name)
		}
		if c.Categories != nil { // without the target, a column may lie one to the left
			labels.add(2*max(len(c.Categories), maxClasses), c.Name, strconv.Itoa(c.Position), strconv.Itoa(c.Position-1))
		}
		for _, category := range c.Categories {
			o.Categories[category] = category != ""
		}
	}
	o.Spellings = labels.spellings
}

// check refuses a schema that Split cannot have made.
func (s *Schema) check() error {
	if s == nil || len(s.Features) == 0 {
		return errors.New("datasets: the schema has no features")
	}
	for i, c := range append(slices.Clip(s.Features), s.Target) {
		scaled := c.Scale > 0 && !math.IsInf(c.Scale, 0) && c.Categories == nil
		listed := len(c.Categories) > 0 && (i == len(s.Features) || len(c.Shares) == len(c.Categories))
		if c.Position < 1 || c.Position > s.Columns || !scaled && !listed {
			return fmt.Errorf("datasets: the schema's column %q is damaged: it needs a position, and a scale or categories with shares", c.Name)
		}
	}
	return nil
}

// bind finds the schema's features, and its target if that is needed, among the sheet's columns, and checks them.
func (s *sheet) bind(schema *Schema, withTarget bool) error {
	locate, err := s.locator(schema, withTarget)
	if err != nil {
		return err
	}
	var absent []string
	taken, commas, changed := map[int]string{}, schema.hasCommas(), false
	for k, c := range append(slices.Clip(schema.Features), schema.Target) {
		isTarget := k == len(schema.Features)
		if isTarget && !withTarget {
			break
		}
		j, err := locate(c)
		if other, twice := taken[j]; twice && j >= 0 {
			err = fmt.Errorf("column %s could be %q or %q; spell the names as in training", s.quote(j), other, c.Name)
		}
		taken[j] = c.Name
		switch {
		case err != nil:
		case j < 0 && !s.Sparse:
			absent = append(absent, c.Name)
		case j >= 0 && c.Categories != nil:
			err = s.checkText(j)
		case j >= 0:
			var reread bool
			if reread, err = s.follow(j, c.Format, commas); err == nil {
				changed, err = changed || reread, s.checkNumbers(j)
			}
		}
		if err != nil {
			return err
		}
		if isTarget {
			s.target = j
		} else {
			s.features = append(s.features, j)
		}
	}
	if len(absent) > 0 {
		return fmt.Errorf("the file lacks %s that the model needs: %s; %s", plural(len(absent), "column"), some(absent), s.listColumns())
	}
	if changed {
		s.profile()
	}
	s.noticeMissing(schema.Features)
	s.noticeUnknown(schema.Features)
	s.noticeOutliers(schema.Features)
	return nil
}

// locator returns the way to find a column of the schema in the sheet: by name if both have names, else by position.
func (s *sheet) locator(schema *Schema, withTarget bool) (func(Column) (int, error), error) {
	last := len(s.Columns) - 1
	switch width := len(s.Columns); {
	case s.Sparse:
		return s.sparseLocator(schema)
	case s.Header && schema.Header:
		return func(c Column) (int, error) { return s.named(c.Name) }, nil
	case !s.sameImage(schema):
		return nil, fmt.Errorf("the images have shape %v, unlike those of training", s.Shape)
	case s.Labelled && width == schema.Columns, !withTarget && !s.Labelled && width == schema.Columns-1:
		// The target is apart or absent, and the other columns close up.
		s.noticePositions(schema)
		return func(c Column) (int, error) {
			if c.Position == schema.Target.Position {
				return last, nil
			} else if c.Position > schema.Target.Position {
				return c.Position - 2, nil
			}
			return c.Position - 1, nil
		}, nil
	case width == schema.Columns:
		s.noticePositions(schema)
		return func(c Column) (int, error) { return c.Position - 1, nil }, nil
	}
	return nil, fmt.Errorf("there are %s and no names to match them by; training had %d, of which number %d was the target",
		plural(len(s.Columns), "column"), schema.Columns, schema.Target.Position)
}

func (s *sheet) sameImage(schema *Schema) bool {
	var other Schema
	other.arrangeImage(s.Shape)
	return other.Shape == nil || schema.Shape == nil || slices.Equal(other.Shape, schema.Shape)
}

func (s *sheet) noticePositions(schema *Schema) {
	if schema.Header != s.Header {
		s.Notice("only one of this file and the training file has a header, so columns are matched by position")
	}
}

// sparseLocator matches the indices of a LIBSVM file with those of training.
func (s *sheet) sparseLocator(schema *Schema) (func(Column) (int, error), error) {
	known := map[string]bool{}
	for _, c := range schema.Features {
		if _, err := strconv.Atoi(c.Name); err != nil || c.Categories != nil || c.Position > schema.Target.Position {
			return nil, fmt.Errorf("this is a LIBSVM file, and the model needs a table with columns such as %q", c.Name)
		}
		known[c.Name] = true
	}
	for j, p := range s.profiles[:len(s.Columns)-1] {
		if !known[s.names[j]] && (p.low != 0 || p.high != 0) {
			s.Notice("indices that training did not use are ignored, such as %s", s.names[j])
			break
		}
	}
	return func(c Column) (int, error) {
		if c.Position == schema.Target.Position {
			return len(s.Columns) - 1, nil
		}
		return s.named(c.Name)
	}, nil
}

// noticeUnknown names the values that are none of their feature's categories.
func (s *sheet) noticeUnknown(features []Column) {
	for k, j := range s.features {
		if j < 0 || features[k].Categories == nil {
			continue
		}
		m, rows, seen, values := s.matcher(j, features[k].Categories), 0, map[string]bool{}, []string(nil)
		for _, c := range s.column(j) {
			if m.match(c) != unknownCell {
				continue
			}
			if text := s.Columns[j].Text(c); !seen[text] {
				seen[text], values = true, append(values, text)
			}
			rows++
		}
		if rows > 0 {
			s.Notice("column %s: values not seen in training count as missing, in %s: %s", s.quote(j), plural(rows, "row"), some(values))
		}
	}
}

// noticeOutliers names the features with a value so far from those of training that its prediction means little.
func (s *sheet) noticeOutliers(features []Column) {
	const deviations = 1000
	var far []int
	for k, j := range s.features {
		if c := features[k]; j >= 0 && c.Categories == nil && s.profiles[j].numbers > 0 &&
			max(c.Mean-s.profiles[j].low, s.profiles[j].high-c.Mean) > deviations*c.Scale && c.Scale > 0 {
			far = append(far, j)
		}
	}
	if far != nil {
		s.Notice("values lie over %d deviations from the training rows' mean, in %s", deviations, s.quoteAll(far))
	}
}
