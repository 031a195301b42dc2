package plan

import (
	"testing"
)

// If this changes, every user's saved results are run again.
func TestIdentityIsStable(t *testing.T) {
	p := Plan{Seed: 1, Problems: []Problem{{Key: "digits", Steps: 10, Cells: []Cell{{Stream: "sgd", Candidates: []Candidate{{Key: "sgd:rate=1"}}}}}}}
	if got := p.ID(Trial{Index: 2}).String(); got != "65d404cb1c014cc299970bc09bd82abe" {
		t.Errorf("got %s", got)
	}
}
