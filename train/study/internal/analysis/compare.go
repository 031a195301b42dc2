package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/basinopt/basin/train/study/internal/stats"
	"github.com/basinopt/basin/train/study/internal/store"
)

// A Pair compares two solvers on the trials that both have ended.
type Pair struct {
	Trials, Wins, Losses int
	Ahead                bool // the first solver has the better ranks

	// Two-sided p-values, each with Holm's correction over the problem's pairs.
	Wilcoxon, T, McNemar float64
}

// Significant is decided by one test, fixed in advance: Wilcoxon's, which one
// wild or failed trial cannot swing.
func (p Pair) Significant() bool { return p.Wilcoxon < stats.Alpha }

// Beats reports whether the first solver is significantly better.
func (p Pair) Beats() bool { return p.Significant() && p.Ahead }

func (p *Problem) compare() {
	n := len(p.Cells)
	p.Pairs = make([][]Pair, n)
	var wilcoxon, t, mcNemar []*float64
	for a := range n {
		p.Pairs[a] = make([]Pair, n)
		p.Pairs[a][a] = Pair{Wilcoxon: 1, T: 1, McNemar: 1}
		for b := range a {
			pair := &p.Pairs[a][b]
			*pair = p.pair(p.Cells[a], p.Cells[b])
			wilcoxon, t, mcNemar = append(wilcoxon, &pair.Wilcoxon), append(t, &pair.T), append(mcNemar, &pair.McNemar)
		}
	}
	stats.Holm(wilcoxon)
	stats.Holm(t)
	stats.Holm(mcNemar)
	for a := range n {
		for b, mirror := range p.Pairs[a][:a] {
			mirror.Wins, mirror.Losses, mirror.Ahead = mirror.Losses, mirror.Wins, !mirror.Ahead
			p.Pairs[b][a] = mirror
		}
	}
}

func (p *Problem) pair(a, b *Cell) (pair Pair) {
	var gains []float64
	onlyA, onlyB := 0, 0
	for i, x := range a.Trials {
		y := b.Trials[i]
		if x == nil || y == nil || math.IsNaN(p.Worst) {
			continue
		}
		gain := p.testedCost(y) - p.testedCost(x)
		if gains = append(gains, gain); gain > 0 {
			pair.Wins++
		} else if gain < 0 {
			pair.Losses++
		}
		if p.Solved(x) && !p.Solved(y) {
			onlyA++
		} else if p.Solved(y) && !p.Solved(x) {
			onlyB++
		}
	}
	pair.Trials, pair.T, pair.McNemar = len(gains), stats.PairedT(gains), stats.McNemar(onlyA, onlyB)
	pair.Wilcoxon, pair.Ahead = stats.Wilcoxon(gains)
	return pair
}

// testedCost makes all solved trials tie: an error of 1e-7 is no win over one of 1e-6.
func (p *Problem) testedCost(r *store.Record) float64 {
	if p.Solved(r) {
		return p.Cost(*p.Success)
	}
	return p.Cost(p.Score(r))
}

// Ranking returns the cells that have a result, best mean first.
func (p *Problem) Ranking() []*Cell {
	cells := slices.DeleteFunc(slices.Clone(p.Cells), func(c *Cell) bool { return math.IsNaN(c.Mean.Value) })
	slices.SortStableFunc(cells, func(a, b *Cell) int {
		return cmp.Or(cmp.Compare(p.Cost(a.Mean.Value), p.Cost(b.Mean.Value)), cmp.Compare(a.Failed, b.Failed))
	})
	return cells
}

func (p *Problem) verdict(focus string) string {
	ranking := p.Ranking()
	if !slices.ContainsFunc(p.Cells, func(c *Cell) bool { return c.Done > 0 }) {
		if slices.ContainsFunc(p.Cells, func(c *Cell) bool { return c.Failed > 0 }) {
			return "Every trial failed."
		}
		return "No results yet."
	}
	if len(ranking) == 1 {
		return fmt.Sprintf("Only %s has results (%s): there is nothing to compare.", ranking[0].Solver, p.headline(ranking[0]))
	}
	subject := max(0, slices.IndexFunc(ranking, func(c *Cell) bool { return c.Solver == focus }))
	first, others := ranking[subject], slices.Delete(slices.Clone(ranking), subject, subject+1)
	verdict := p.leaderVerdict(first, others)
	if first.Solver == focus {
		verdict = p.duelVerdict(first, others[0])
	}
	// Even a clean sweep of n trials has p = 2/2ⁿ, before the correction.
	n := float64(len(p.Cells))
	if needed := int(math.Log2(n*(n-1)/stats.Alpha)) + 1; len(first.Trials) < needed {
		verdict += fmt.Sprintf(" It takes at least %d trials to tell %g solvers apart.", needed, n)
	}
	return verdict
}

func (p *Problem) leaderVerdict(leader *Cell, others []*Cell) string {
	var beaten, level, ahead []string
	for _, c := range others {
		switch pair := p.Pairs[leader.Index][c.Index]; {
		case pair.Beats():
			beaten = append(beaten, c.Solver)
		case pair.Significant():
			ahead = append(ahead, c.Solver)
		default:
			level = append(level, c.Solver)
		}
	}
	if len(beaten) == len(others) {
		return fmt.Sprintf("%s is best (%s), significantly better than %s.", leader.Solver, p.headline(leader), join(beaten))
	}
	var clauses []string
	if level != nil {
		clauses = append(clauses, "no significant difference from "+join(level))
	}
	if beaten != nil {
		clauses = append(clauses, "significantly better than "+join(beaten))
	}
	if ahead != nil {
		clauses = append(clauses, "yet in most trials significantly worse than "+join(ahead))
	}
	return fmt.Sprintf("%s has the best mean (%s): %s.", leader.Solver, p.headline(leader), strings.Join(clauses, "; "))
}

func (p *Problem) duelVerdict(focus, rival *Cell) string {
	pair := p.Pairs[focus.Index][rival.Index]
	outcome := "shows no significant difference from"
	if pair.Beats() {
		outcome = "is significantly better than"
	} else if pair.Significant() {
		outcome = "is significantly worse than"
	}
	return fmt.Sprintf("%s (%s) %s the best of the others, %s (%s); p = %.2g.",
		focus.Solver, p.headline(focus), outcome, rival.Solver, p.headline(rival), pair.Wilcoxon)
}

func (p *Problem) headline(c *Cell) string {
	text := fmt.Sprintf("%s %.4g", p.Metric, c.Mean.Value)
	if p.Success != nil {
		text += fmt.Sprintf(", %.0f%% solved", 100*c.Success.Value)
	}
	if c.Failed > 0 {
		text += fmt.Sprintf(", %d failed", c.Failed)
	}
	return text
}

func join(names []string) string {
	for i, name := range names {
		if strings.Contains(name, ", ") {
			names[i] = "“" + name + "”"
		}
	}
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
