package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/basinopt/basin/train/study/internal/stats"
)

// A Solver sums up one solver over all problems.
type Solver struct {
	Label string
	// MeanRank is over the problems on which every solver has a result, or NaN. Rank 1 is the best mean,
	// solved trials tie, and ties share their rank.
	MeanRank float64
	// Ratios has, in ascending order, its evaluations to the target over the fewest that any solver took in that trial.
	// A trial in which it never got there is left out.
	Ratios []float64
}

// overview fills in Solvers and Contests.
func (s *Study) overview() {
	s.Solvers = make([]Solver, len(s.Problems[0].Cells))
	ranked := 0.0
	for _, p := range s.Problems {
		if costs := p.meanCosts(); !slices.ContainsFunc(costs, math.IsNaN) {
			ranked++
			for i, own := range costs {
				s.Solvers[i].MeanRank += rank(own, costs)
			}
		}
		for trial := range s.Plan.Trials {
			s.addContest(p, trial)
		}
	}
	for i := range s.Solvers {
		var cells []*Cell
		for _, p := range s.Problems {
			cells = append(cells, p.Cells[i])
		}
		s.Solvers[i].Label = label(s.Tuning != Count{}, cells...)
		s.Solvers[i].MeanRank /= ranked
		slices.Sort(s.Solvers[i].Ratios)
	}
}

func (p *Problem) meanCosts() (costs []float64) {
	for _, c := range p.Cells {
		cost := math.NaN()
		if values := c.each(p.testedCost); len(values) > 0 {
			cost = stats.Mean(values).Value
		}
		costs = append(costs, cost)
	}
	return costs
}

func rank(own float64, all []float64) float64 {
	place := 0.5
	for _, other := range all {
		// Equal counts of right answers must tie, whatever the rounding.
		if math.Abs(other-own) <= 1e-12*math.Abs(own) {
			place += 0.5
		} else if other < own {
			place++
		}
	}
	return place
}

// addContest adds a trial to the performance profile, if every solver has ended it.
func (s *Study) addContest(p *Problem, trial int) {
	var costs []float64
	fewest := math.Inf(1)
	for _, c := range p.Cells {
		r := c.Trials[trial]
		if r == nil {
			return
		}
		cost := max(r.EvaluationsAt(p.StepsToTarget(r)), 1)
		if costs = append(costs, cost); cost < fewest {
			fewest = cost
		}
	}
	s.Contests++
	for i, cost := range costs {
		if !math.IsNaN(cost) {
			s.Solvers[i].Ratios = append(s.Solvers[i].Ratios, cost/fewest)
		}
	}
}

// Profile returns the steps of a solver's performance profile: at each ratio, the share of all contests in which
// it reached the target within that multiple of the fewest evaluations.
func (s *Study) Profile(solver int) (ratios, shares []float64) {
	all := s.Solvers[solver].Ratios
	for i, ratio := range all {
		if i == len(all)-1 || all[i+1] > ratio {
			ratios, shares = append(ratios, ratio), append(shares, float64(i+1)/float64(s.Contests))
		}
	}
	return ratios, shares
}

// label names a solver with what a reader must know of it in these cells.
func label(othersTuned bool, cells ...*Cell) string {
	var additions, notes []string
	for _, c := range cells {
		for _, winner := range c.winners() {
			additions = append(additions, winner.Adds...)
		}
	}
	slices.Sort(additions)
	text := strings.Join(append([]string{cells[0].Solver}, slices.Compact(additions)...), " + ")
	if cells[0].Variant {
		notes = append(notes, "basin's variant")
	}
	if othersTuned && !slices.ContainsFunc(cells, func(c *Cell) bool { return c.Tuned() }) {
		notes = append(notes, "untuned")
	}
	if notes != nil {
		text += " (" + strings.Join(notes, ", ") + ")"
	}
	return text
}
