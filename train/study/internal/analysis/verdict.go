package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Ranking returns the cells that have a result, best mean first.
func (p *Problem) Ranking() []*Cell {
	cells := slices.DeleteFunc(slices.Clone(p.Cells), func(c *Cell) bool { return math.IsNaN(c.Mean.Value) })
	slices.SortStableFunc(cells, func(a, b *Cell) int {
		return cmp.Or(cmp.Compare(p.Cost(a.Mean.Value), p.Cost(b.Mean.Value)), cmp.Compare(a.Failed, b.Failed))
	})
	return cells
}

// Subject returns the cell that the others are set against: the focus, or else the leader. It is nil without two results.
func (p *Problem) Subject(focus string) *Cell {
	ranking := p.Ranking()
	if len(ranking) < 2 {
		return nil
	}
	return ranking[max(0, slices.IndexFunc(ranking, func(c *Cell) bool { return c.Solver == focus }))]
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
	first := p.Subject(focus)
	others := slices.DeleteFunc(ranking, func(c *Cell) bool { return c == first })
	verdict := p.leaderVerdict(first, others)
	if first.Solver == focus {
		verdict = p.focusVerdict(first, others[0])
	}
	if needed := p.ranksNeeded(); p.Overlap == 0 && len(first.Trials) < needed {
		verdict += fmt.Sprintf(" It takes at least %d trials to tell %d solvers apart.", needed, len(p.Cells))
	}
	if len(first.Trials) > 1 && slices.ContainsFunc(p.Cells, func(c *Cell) bool { return c.Tuned() && len(c.Tunings) == 1 }) {
		verdict += " There was one tuning, so this holds for the chosen settings, not for the solvers."
	}
	if p.FixedTest {
		verdict += " All trials share one test set, so this holds for that set."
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

func (p *Problem) focusVerdict(focus, rival *Cell) string {
	pair := p.Pairs[focus.Index][rival.Index]
	outcome := "shows no significant difference from"
	if pair.Beats() {
		outcome = "is significantly better than"
	} else if pair.Significant() {
		outcome = "is significantly worse than"
	}
	text := fmt.Sprintf("%s (%s) %s the best of the others, %s (%s); p = %.2g.",
		focus.Solver, p.headline(focus), outcome, rival.Solver, p.headline(rival), pair.P)
	if d := pair.Difference; !math.IsNaN(d.High) {
		text += fmt.Sprintf(" The difference is %.2g ± %.2g.", d.Value, d.High-d.Value)
	}
	return text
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
