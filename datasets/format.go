package datasets

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/datasets/internal/table"
)

// A NumberFormat is how a column of the training file wrote its numbers. It settles what a new cell such as 1.234
// means, and refuses one on another scale. The zero value knows nothing, and leaves each file to speak for itself.
type NumberFormat struct {
	// Decimal and Thousands are "." or ",", or empty if no cell had such a mark.
	Decimal   string `json:"decimal,omitempty"`
	Thousands string `json:"thousands,omitempty"`
	// Percent tells when a number other than 0 had the sign %: "always", "sometimes" or "never".
	Percent string `json:"percent,omitempty"`
	// Currency is the sign that amounts had, if any did.
	Currency string `json:"currency,omitempty"`
}

// learnFormats records how the schema's columns are written, and which columns it leaves out.
func (s *sheet) learnFormats(schema *Schema) error {
	used := make([]bool, len(s.Columns))
	learn := func(c *Column) error {
		j := c.Position - 1
		if used[j] = true; c.Categories != nil || !s.Mixed {
			return nil
		} else if err := s.CheckPercent(j); err != nil && s.rules.Revised() {
			return fmt.Errorf("column %s: %w", s.quote(j), err)
		}
		c.Format = NumberFormat(s.Columns[j].Format(s.Rows))
		return nil
	}
	for k := range schema.Features {
		if err := learn(&schema.Features[k]); err != nil {
			return err
		}
	}
	err := learn(&schema.Target)
	for j, name := range s.names {
		if !used[j] {
			schema.Unused = append(schema.Unused, name)
		}
	}
	return err
}

// hasCommas reports whether training had numbers of the kind 1.234,5.
func (s *Schema) hasCommas() bool {
	has := func(c Column) bool { return table.Format(c.Format).HasCommas() }
	return has(s.Target) || slices.ContainsFunc(s.Features, has)
}

// follow has column j read as training read its own, and reports whether that changes its numbers.
func (s *sheet) follow(j int, format NumberFormat, commas bool) (bool, error) {
	changed, err := s.Follow(j, table.Format(format), commas, max(-s.profiles[j].low, s.profiles[j].high), s.rules)
	if err != nil {
		return false, fmt.Errorf("column %s: %w", s.quote(j), err)
	}
	return changed, nil
}
