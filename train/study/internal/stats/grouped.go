package stats

import (
	"math"
	"slices"
)

// Grouped holds values that are independent from group to group but not within one, such as trials that share a tuning.
//
// Its methods take an overlap: if all values come from splits of one data set, the test rows over the other rows.
// The variance of the mean then has a part that no number of splits removes (Nadeau and Bengio's correction).
type Grouped [][]float64

// Add puts the i-th value into its group. The groups take turns.
func (g Grouped) Add(i int, v float64) { g[i%len(g)] = append(g[i%len(g)], v) }

// Means returns the mean of each group that has a value.
func (g Grouped) Means() (means []float64) {
	for _, values := range g {
		if len(values) > 0 {
			mean, _ := meanAndError(values)
			means = append(means, mean)
		}
	}
	return means
}

// estimate returns the mean of all values, its standard error and the number of groups.
func (g Grouped) estimate(overlap float64) (mean, stdErr float64, groups int) {
	all := slices.Concat(g...)
	if len(all) == 0 {
		return math.NaN(), math.NaN(), 0
	}
	mean, independent := meanAndError(all)
	// Each group's share of the total deviation, scaled so that equal groups give the error of their means.
	var shares []float64
	for _, values := range g {
		if len(values) > 0 {
			own, _ := meanAndError(values)
			shares = append(shares, (own-mean)*(float64(len(values))/float64(len(all))))
		}
	}
	_, stdErr = meanAndError(shares)
	return mean, math.Hypot(stdErr*float64(len(shares)), independent*math.Sqrt(overlap*float64(len(all)))), len(shares)
}

// Mean returns the mean with Student's interval, which is NaN below two groups.
func (g Grouped) Mean(overlap float64) Estimate {
	mean, stdErr, groups := g.estimate(overlap)
	if groups < 2 {
		return Estimate{mean, math.NaN(), math.NaN()}
	}
	half := stdErr * student(groups).Quantile(1-Alpha/2)
	return Estimate{mean, mean - half, mean + half}
}

// T returns the two-sided p-value of Student's test that the mean is zero, and whether the mean is positive.
func (g Grouped) T(overlap float64) (p float64, positive bool) {
	mean, stdErr, groups := g.estimate(overlap)
	switch {
	case groups < 2 || mean == 0:
		return 1, mean > 0
	case stdErr == 0:
		// Equal values have no spread to judge by, only their signs.
		return math.Ldexp(2, -groups), mean > 0
	}
	return 2 * student(groups).CDF(-math.Abs(mean/stdErr)), mean > 0
}

// Rate returns the share of ones among zeros and ones. Its interval is Wilson's, for the number of independent
// trials that would have given the same standard error.
func (g Grouped) Rate(overlap float64) Estimate {
	_, stdErr, groups := g.estimate(overlap)
	var ones, n float64
	for _, v := range slices.Concat(g...) {
		ones, n = ones+v, n+1
	}
	rate, effective := ones/n, n
	switch {
	case float64(groups) == n && overlap == 0:
	case stdErr > 0:
		effective = min(n, rate*(1-rate)/(stdErr*stdErr))
	case ones == 0 || ones == n:
		effective = float64(groups)
	}
	return wilson(rate, effective)
}
