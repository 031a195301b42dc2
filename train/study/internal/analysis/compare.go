package analysis

import (
	"math"

	"github.com/basinopt/basin/train/study/internal/stats"
	"github.com/basinopt/basin/train/study/internal/store"
)

// A Pair compares two solvers on the trials that both have ended.
type Pair struct {
	Trials, Wins, Losses int
	// Groups counts the independent differences: one for each trial or, where trials share a tuning, for each tuning.
	Groups int
	// Difference is the mean of the first solver's metric minus the second's. Its interval is NaN below two groups.
	Difference stats.Estimate

	// Two-sided p-values, each with Holm's correction over the problem's pairs.
	// Wilcoxon and McNemar are NaN where the design does not allow them.
	P, Wilcoxon, T, McNemar float64
	// Test names the one that gave P. It follows from the study's design, never from its results.
	Test  string
	Ahead bool // that test favours the first solver
}

// Significant reports whether the solvers differ.
func (p Pair) Significant() bool { return p.P < stats.Alpha }

// Beats reports whether the first solver is significantly better.
func (p Pair) Beats() bool { return p.Significant() && p.Ahead }

// The tests that can decide.
const (
	wilcoxon   = "Wilcoxon"
	pairedT    = "paired t"
	correctedT = "corrected t"
)

func (p *Problem) compare() {
	n := len(p.Cells)
	p.Pairs = make([][]Pair, n)
	var families [4][]*float64
	for a := range n {
		p.Pairs[a] = make([]Pair, n)
		p.Pairs[a][a] = Pair{P: 1, Wilcoxon: 1, T: 1, McNemar: 1, Difference: stats.Unknown()}
		for b := range a {
			pair := &p.Pairs[a][b]
			*pair = p.pair(p.Cells[a], p.Cells[b])
			for i, value := range []*float64{&pair.P, &pair.Wilcoxon, &pair.T, &pair.McNemar} {
				if !math.IsNaN(*value) {
					families[i] = append(families[i], value)
				}
			}
		}
	}
	for _, family := range families {
		stats.Holm(family)
	}
	for a := range n {
		for b, mirror := range p.Pairs[a][:a] {
			d := mirror.Difference
			mirror.Difference = stats.Estimate{Value: 0 - d.Value, Low: 0 - d.High, High: 0 - d.Low} // 0 - keeps zero unsigned
			mirror.Wins, mirror.Losses, mirror.Ahead = mirror.Losses, mirror.Wins, !mirror.Ahead
			p.Pairs[b][a] = mirror
		}
	}
}

// groups returns the number of independent groups that the trials of these cells fall into; trial i is in group i mod that.
// A single tuning has no variance to show, so its settings are taken as given.
func groups(cells ...*Cell) int {
	for _, c := range cells {
		if len(c.Tunings) > 1 {
			return len(c.Tunings)
		}
	}
	return len(cells[0].Trials)
}

// ranksNeeded is the fewest differences with which Wilcoxon's test can tell the solvers apart:
// even a clean sweep of n has p = 2/2ⁿ, before the correction.
func (p *Problem) ranksNeeded() int {
	n := float64(len(p.Cells))
	return int(math.Log2(n*(n-1)/stats.Alpha)) + 1
}

func (p *Problem) pair(a, b *Cell) (pair Pair) {
	planned := groups(a, b)
	gains, differences := make(stats.Grouped, planned), make(stats.Grouped, planned)
	onlyA, onlyB := 0, 0
	for i, x := range a.Trials {
		y := b.Trials[i]
		if x == nil || y == nil || math.IsNaN(p.Worst) {
			continue
		}
		gain := p.testedCost(y) - p.testedCost(x)
		gains.Add(i, gain)
		differences.Add(i, p.Score(x)-p.Score(y))
		if pair.Trials++; gain > 0 {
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
	means, shared := gains.Means(), planned < len(a.Trials)
	pair.Groups, pair.Difference = len(means), differences.Mean(p.Overlap)
	pair.Wilcoxon, pair.McNemar = math.NaN(), math.NaN()
	pair.T, pair.Ahead = gains.T(p.Overlap)
	if pair.P, pair.Test = pair.T, correctedT; p.Overlap > 0 {
		return pair
	}
	if !shared && p.Success != nil {
		pair.McNemar = stats.McNemar(onlyA, onlyB)
	}
	// Ranks come first, as one wild or failed trial cannot swing them.
	var ahead bool
	if pair.Wilcoxon, ahead = stats.Wilcoxon(means); shared && planned < p.ranksNeeded() {
		pair.Test = pairedT
	} else {
		pair.P, pair.Test, pair.Ahead = pair.Wilcoxon, wilcoxon, ahead
	}
	return pair
}

// testedCost makes all solved trials tie: an error of 1e-7 is no win over one of 1e-6.
func (p *Problem) testedCost(r *store.Record) float64 {
	if p.Solved(r) {
		return p.Cost(*p.Success)
	}
	return p.Cost(p.Score(r))
}
