package table

// Rules are those of today, or the first revision's, under which a stored run may have begun. A nil *Rules is today's.
type Rules struct {
	First   bool // read as the first revision did
	Differs bool // the two revisions read the file differently
}

// Revised reports whether a rule of the second revision may act. Ask it last, when the rule is about to change a reading.
func (r *Rules) Revised() bool {
	if r != nil {
		r.Differs = true
	}
	return r == nil || !r.First
}
