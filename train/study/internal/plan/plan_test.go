package plan

import (
	"testing"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/store"
)

// If this changes, every user's saved results are run again.
func TestIdentityIsStable(t *testing.T) {
	p := Plan{Seed: 1, Problems: []Problem{{Key: "digits", Steps: 10, Cells: []Cell{{Stream: "sgd", Candidates: []Candidate{{Key: "sgd:rate=1"}}}}}}}
	if got := p.ID(Trial{Index: 2}).String(); got != "65d404cb1c014cc299970bc09bd82abe" {
		t.Errorf("got %s", got)
	}
}

func TestCandidatesThatFitTheDataTie(t *testing.T) {
	for fitted, want := range map[float64]int{0: 2, 1e-3: 1} {
		cell := Cell{Space: []searchspace.Range{{Name: "rate"}}, Candidates: []Candidate{{Key: "stuck"}, {Key: "fits"}, {Key: "fits closer"}}}
		p := Plan{Repeats: 1, TuneTrials: 1, Problems: []Problem{{Fitted: fitted, Cells: []Cell{cell}}}}
		records, err := store.Open("")
		if err != nil {
			t.Fatal(err)
		}
		for trial := range p.TuningTrials() {
			if err := records.Add(&store.Record{ID: p.ID(trial), Validation: []float64{5, 1e-6, 1e-9}[trial.Candidate]}); err != nil {
				t.Fatal(err)
			}
		}
		if got := p.Choose(0, 0, records)[0].Winner; got != want {
			t.Errorf("with ties below %v, candidate %d won, want %d", fitted, got, want)
		}
	}
}
