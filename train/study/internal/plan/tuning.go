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

// A Tuning is one search among a cell's candidates.
type Tuning struct {
	First  int     // its first candidate
	Winner int     // among the cell's candidates; -1 while its trials are missing
	Scores []Score // from First on; nil if the cell is not tuned
}

// Choose returns each tuning of a cell. The earlier candidate wins a tie. It never sees a test result.
func (p *Plan) Choose(problem, solver int, records *store.Store) []Tuning {
	cell := &p.Problems[problem].Cells[solver]
	if !cell.Tuned() {
		return []Tuning{{}}
	}
	tunings, size := make([]Tuning, p.Repeats), len(cell.Candidates)/p.Repeats
	for repeat := range tunings {
		t := Tuning{First: repeat * size, Scores: make([]Score, size)}
		best, whole := 0, true
		for c := range t.Scores {
			t.Scores[c] = p.score(Trial{problem, solver, t.First + c, repeat * p.TuneTrials, true}, records)
			if whole = whole && t.Scores[c].Done == p.TuneTrials; t.Scores[c].Compare(t.Scores[best]) < 0 {
				best = c
			}
		}
		if t.Winner = t.First + best; !whole {
			t.Winner = -1
		}
		tunings[repeat] = t
	}
	return tunings
}

// score sums up a candidate's trials, of which t is the first.
func (p *Plan) score(t Trial, records *store.Store) (s Score) {
	for end := t.Index + p.TuneTrials; t.Index < end; t.Index++ {
		r := records.Get(p.ID(t))
		if r == nil {
			continue
		}
		if s.Done++; r.Failure != "" {
			s.Failed++
			continue
		}
		n, loss := float64(s.Done-s.Failed), r.Validation
		if fitted := p.Problems[t.Problem].Fitted; fitted > 0 {
			loss = max(loss, fitted)
		}
		if s.Loss += (loss - s.Loss) / n; r.ValidationMetric != nil {
			s.Cost += (p.Problems[t.Problem].Cost(*r.ValidationMetric) - s.Cost) / n
			s.ByMetric = true
		}
	}
	s.Cost = float64(float32(s.Cost)) // equal counts of right answers must tie, whatever the rounding
	return s
}

// TuningTrials yields every tuning trial, in a fixed order. Each repeat has seeds of its own.
func (p *Plan) TuningTrials() iter.Seq[Trial] {
	return func(yield func(Trial) bool) {
		for problem := range p.Problems {
			for solver, cell := range p.Problems[problem].Cells {
				for n := 0; cell.Tuned() && n < len(cell.Candidates)*p.TuneTrials; n++ {
					candidate := n / p.TuneTrials
					repeat := candidate / (len(cell.Candidates) / p.Repeats)
					if !yield(Trial{problem, solver, candidate, repeat*p.TuneTrials + n%p.TuneTrials, true}) {
						return
					}
				}
			}
		}
	}
}

// ReportedTrials yields every reported trial, with Candidate -1 where its tuning is unfinished. The tunings take
// turns. The trials come seed by seed, so that a study that stops early is still paired.
func (p *Plan) ReportedTrials(records *store.Store) iter.Seq[Trial] {
	var cells [][]Tuning
	solvers := len(p.Problems[0].Cells)
	for i := range len(p.Problems) * solvers {
		cells = append(cells, p.Choose(i/solvers, i%solvers, records))
	}
	return func(yield func(Trial) bool) {
		for index := range p.Trials {
			for i, tunings := range cells {
				if !yield(Trial{i / solvers, i % solvers, tunings[index%len(tunings)].Winner, index, false}) {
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
