package datasets

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
)

// revision rises when the same content and keys would give other sets.
const revision = 2

// identify returns the table's Hash, given that of the files' bytes. Checkpoints and studies store it, so the keys
// below are a stored format. They tell what was understood, and not which fields of File led there.
func (t *Table) identify(content []byte) string {
	w, s := sha256.New(), &t.schema
	fmt.Fprintf(w, "content=%x header=%t columns=%d shape=%d missing=%q\n",
		content, s.Header, s.Columns, s.Shape, slices.Compact(slices.Sorted(slices.Values(s.Missing))))
	fmt.Fprintf(w, "rows=%d copies-together=%t\n", len(t.data.rows), t.copies != nil)
	if t.test != nil {
		fmt.Fprintf(w, "test-rows=%d test-marks=%q\n", len(t.test.rows), t.test.marks())
	}
	for _, c := range s.Features {
		c.identify(w, "feature")
	}
	s.Target.identify(w, "target")
	return fmt.Sprintf("v%d-%x", revision, w.Sum(nil))
}

func (c Column) identify(w io.Writer, role string) {
	fmt.Fprintf(w, "%s=%q position=%d categories=%q decimal=%q\n", role, c.Name, c.Position, c.Categories, c.Format.Decimal)
}

// marks lists the decimal mark that each column in use was found to have.
func (s *sheet) marks() (marks []string) {
	for _, j := range append(slices.Clip(s.features), s.target) {
		if j >= 0 {
			marks = append(marks, s.Columns[j].Format(s.Rows).Decimal)
		}
	}
	return marks
}
