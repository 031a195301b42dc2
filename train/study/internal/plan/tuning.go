package plan

import (
	"cmp"
	"iter"

	"github.com/basinopt/basin/train/study/internal/store"
)

// A Score is how a candidate did in its tuning trials.
type Score struct {
	Done, Failed int     // Done includes Failed
	Loss         float64 // the mean validation loss of those that did not fail

	// Where a problem chooses its iterate by the validation metric, so does tuning.
	ByMetric bool
	Cost     float64 // the mean of that metric, signed so that lower is better
}

// Compare puts the better score first: fewer failures, then the better validation.
func (s Score) Compare(t Score) int {
	return cmp.Or(cmp.Compare(s.Failed, t.Failed), cmp.Compare(s.Cost, t.Cost), cmp.Compare(s.Loss, t.Loss))
}

// Choose scores the candidates of a cell and returns the winner, or -1 while
// tuning trials are missing. It never sees a test result.
func (p *Plan) Choose(problem, solver int, records *store.Store) (winner int, scores []Score) {
	cell := &p.Problems[problem].Cells[solver]
	if !cell.Tuned() {
		return 0, nil
	}
	scores = make([]Score, len(cell.Candidates))
	missing := false
	for c := range scores {
		s := &scores[c]
		for i := range p.TuneTrials {
			r := records.Get(p.ID(Trial{problem, solver, c, i, true}))
			if r == nil {
				missing = true
				continue
			}
			if s.Done++; r.Failure != "" {
				s.Failed++
				continue
			}
			n := float64(s.Done - s.Failed)
			if s.Loss += (r.Validation - s.Loss) / n; r.ValidationMetric != nil {
				s.Cost += (p.Problems[problem].Cost(*r.ValidationMetric) - s.Cost) / n
				s.ByMetric = true
			}
		}
		s.Cost = float64(float32(s.Cost)) // equal counts of right answers must tie, whatever the rounding
		if s.Compare(scores[winner]) < 0 {
			winner = c
		}
	}
	if missing {
		return -1, scores
	}
	return winner, scores
}

// TuningTrials yields every tuning trial, in a fixed order.
func (p *Plan) TuningTrials() iter.Seq[Trial] {
	return func(yield func(Trial) bool) {
		for problem := range p.Problems {
			for solver, cell := range p.Problems[problem].Cells {
				for n := 0; cell.Tuned() && n < len(cell.Candidates)*p.TuneTrials; n++ {
					if !yield(Trial{problem, solver, n / p.TuneTrials, n % p.TuneTrials, true}) {
						return
					}
				}
			}
		}
	}
}

// ReportedTrials yields every reported trial, with Candidate -1 where tuning is
// unfinished. They come seed by seed, so that a study that stops early is still paired.
func (p *Plan) ReportedTrials(records *store.Store) iter.Seq[Trial] {
	var cells []Trial
	for problem := range p.Problems {
		for solver := range p.Problems[problem].Cells {
			winner, _ := p.Choose(problem, solver, records)
			cells = append(cells, Trial{Problem: problem, Solver: solver, Candidate: winner})
		}
	}
	return func(yield func(Trial) bool) {
		for index := range p.Trials {
			for _, t := range cells {
				if t.Index = index; !yield(t) {
					return
				}
			}
		}
	}
}

// Missing returns the trials without a record, dealt into n shards. A trial's
// shard does not depend on which others are done, and each shard gets a like
// mix of cheap and costly solvers.
func (p *Plan) Missing(trials iter.Seq[Trial], records *store.Store, n int) map[int][]Trial {
	shards := map[int][]Trial{}
	position := 0
	for t := range trials {
		if !t.Tuning {
			position = (t.Problem*len(p.Problems[0].Cells)+t.Solver)*p.Trials + t.Index
		}
		if t.Candidate < 0 || records.Get(p.ID(t)) == nil {
			shards[1+position%n] = append(shards[1+position%n], t)
		}
		position++
	}
	return shards
}
