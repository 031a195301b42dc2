package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// exactRanks is the most differences for which Wilcoxon's test is exact, as in SciPy.
const exactRanks = 50

// Wilcoxon returns the two-sided p-value of the signed-rank test, and whether
// the positive differences outrank the negative ones. Zeros are dropped and
// ties share their mean rank.
func Wilcoxon(differences []float64) (p float64, positive bool) {
	ranks, above := doubledRanks(differences)
	total, squares := 0, 0.0
	for _, r := range ranks {
		total += r
		squares += float64(r) * float64(r)
	}
	smaller := min(above, total-above)
	if len(ranks) <= exactRanks {
		p = 2 * chanceOfAtMost(smaller, ranks)
	} else {
		p = 2 * distuv.UnitNormal.CDF(float64(2*smaller-total)/math.Sqrt(squares))
	}
	return min(p, 1), 2*above > total
}

// doubledRanks ranks the non-zero differences by size, and sums the ranks of
// the positive ones. Doubling keeps the mean rank of a tie whole.
func doubledRanks(differences []float64) (ranks []int, above int) {
	d := slices.DeleteFunc(slices.Clone(differences), func(v float64) bool { return v == 0 })
	slices.SortFunc(d, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	for len(ranks) < len(d) {
		from := len(ranks)
		to := from + 1
		// Equal counts of right answers give differences that are equal but for rounding.
		for to < len(d) && math.Abs(d[to]) <= math.Abs(d[from])*(1+1e-10) {
			to++
		}
		rank := from + to + 1
		for _, v := range d[from:to] {
			ranks = append(ranks, rank)
			if v > 0 {
				above += rank
			}
		}
	}
	return ranks, above
}

// chanceOfAtMost is the chance that a random subset of ranks sums to at most limit.
func chanceOfAtMost(limit int, ranks []int) float64 {
	ways := slices.Repeat([]float64{1}, limit+1)
	for _, r := range ranks {
		for sum := limit; sum >= r; sum-- {
			ways[sum] += ways[sum-r]
		}
	}
	return math.Ldexp(ways[limit], -len(ranks))
}

// McNemar returns the exact two-sided p-value for pairs in which only the
// first, or only the second, succeeded.
func McNemar(onlyA, onlyB int) float64 {
	if onlyA == onlyB {
		return 1
	}
	coin := distuv.Binomial{N: float64(onlyA + onlyB), P: 0.5}
	return min(1, 2*coin.CDF(float64(min(onlyA, onlyB))))
}

// Holm corrects a family of p-values in place, so that the chance of any false
// finding among them stays below the level they are compared with.
func Holm(family []*float64) {
	sorted := slices.SortedFunc(slices.Values(family), func(a, b *float64) int { return cmp.Compare(*a, *b) })
	floor := 0.0
	for i, p := range sorted {
		floor = max(floor, min(1, *p*float64(len(sorted)-i)))
		*p = floor
	}
}
