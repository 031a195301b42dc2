// Package stats holds the estimates and paired tests of a study.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Alpha is the significance level of every test; intervals cover 1 - Alpha.
const Alpha = 0.05

// An Estimate is a value with its confidence interval.
type Estimate struct{ Value, Low, High float64 }

// Unknown is an estimate of which nothing is known yet.
func Unknown() Estimate { return Estimate{math.NaN(), math.NaN(), math.NaN()} }

// Mean returns the mean of x with Student's interval, which has no width for
// a single value.
func Mean(x []float64) Estimate {
	mean, stdErr := meanAndError(x)
	if stdErr == 0 {
		return Estimate{mean, mean, mean}
	}
	half := stdErr * student(len(x)).Quantile(1-Alpha/2)
	return Estimate{mean, mean - half, mean + half}
}

// Median returns the median of x with the distribution-free interval between
// two order statistics. Below six values that is the whole range.
func Median(x []float64) Estimate {
	sorted := slices.Sorted(slices.Values(x))
	coin := distuv.Binomial{N: float64(len(x)), P: 0.5}
	k := (len(x) - 1) / 2
	for k > 0 && coin.CDF(float64(k)) > Alpha/2 {
		k--
	}
	return Estimate{Quantile(sorted, 0.5), sorted[k], sorted[len(x)-1-k]}
}

// Quantile interpolates between the values of sorted, as NumPy does.
func Quantile(sorted []float64, q float64) float64 {
	whole, part := math.Modf(q * float64(len(sorted)-1))
	i := int(whole)
	if part == 0 {
		return sorted[i]
	}
	return sorted[i] + part*(sorted[i+1]-sorted[i])
}

// wilson returns a success rate in n trials with Wilson's score interval.
func wilson(rate, n float64) Estimate {
	z := distuv.UnitNormal.Quantile(1 - Alpha/2)
	low := func(k float64) float64 {
		if k == 0 {
			return 0
		}
		return (k + z*z/2 - z*math.Sqrt(k*(n-k)/n+z*z/4)) / (n + z*z)
	}
	return Estimate{rate, low(rate * n), 1 - low((1-rate)*n)}
}

func meanAndError(x []float64) (mean, stdErr float64) {
	low, high := slices.Min(x), slices.Max(x)
	if low == high {
		return low, 0
	}
	// Dividing by a power of two is exact, and keeps the squares of 1e200 or 1e-200 in range.
	_, exponent := math.Frexp(max(-low, high))
	scaled := make([]float64, len(x))
	for i, v := range x {
		scaled[i] = math.Ldexp(v, -exponent)
	}
	mean, deviation := stat.MeanStdDev(scaled, nil)
	return math.Ldexp(mean, exponent), math.Ldexp(stat.StdErr(deviation, float64(len(x))), exponent)
}

func student(n int) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)} }
