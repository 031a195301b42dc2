package plan

import (
	"iter"

	"github.com/basinopt/basin/train/study/internal/store"
)

// Covers reports whether p has every trial of the other plan, as far as the records settle the tuning.
func (p *Plan) Covers(other *Plan, records *store.Store) bool {
	own := map[store.ID]bool{}
	for id := range p.ids(records) {
		own[id] = true
	}
	for id := range other.ids(records) {
		if !own[id] {
			return false
		}
	}
	return true
}

func (p *Plan) ids(records *store.Store) iter.Seq[store.ID] {
	return func(yield func(store.ID) bool) {
		for _, trials := range []iter.Seq[Trial]{p.TuningTrials(), p.ReportedTrials(records)} {
			for t := range trials {
				if t.Candidate >= 0 && !yield(p.ID(t)) {
					return
				}
			}
		}
	}
}
