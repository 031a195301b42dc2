package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers/hessian"
)

const (
	lambda       = 0.1
	directions   = 3
	inverseSeeds = 50
)

func inverseTable(out io.Writer, seed uint64) error {
	fmt.Fprintf(out, "\nFrobenius distance from the approximate inverse to the exact one; K = %d, λ = %v, mean of %d seeds.\n\n", directions, lambda, inverseSeeds)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "function\td = 100\t1000\t10000\tpower of d")
	rng := rand.New(rand.NewPCG(seed, 1))
	sphere := func(d int) *models.Function { return models.Ellipsoid(d, 1) }
	for i, function := range []func(int) *models.Function{sphere, models.Levy, models.Rosenbrock, models.Ackley} {
		fmt.Fprint(table, []string{"quadratic", "levy", "rosenbrock", "ackley"}[i])
		var logSizes, logGaps []float64
		for _, d := range []int{100, 1000, 10_000} {
			var mean float64
			for range inverseSeeds {
				estimate, err := (&hessian.Estimator{Queries: directions, Seed: rng.Uint64()}).Estimate(function(d).Value, normals(rng, d))
				if err != nil {
					return err
				}
				gap, err := inverseGap(estimate, rng)
				if err != nil {
					return err
				}
				mean += gap / inverseSeeds
			}
			fmt.Fprintf(table, "\t%.3f", mean)
			logSizes, logGaps = append(logSizes, math.Log(float64(d))), append(logGaps, math.Log(mean))
		}
		_, slope := stat.LinearRegression(logSizes, logGaps, nil, false)
		fmt.Fprintf(table, "\t%.2f\n", slope)
	}
	return table.Flush()
}

// inverseGap needs only a basis of the directions' span, since both inverses are I/λ outside it.
func inverseGap(estimate *hessian.Estimate, rng *rand.Rand) (gap float64, err error) {
	exact, exactErr := estimate.Inverse(lambda)
	approximate, approximateErr := estimate.ApproxInverse(lambda)
	if err := errors.Join(exactErr, approximateErr); err != nil {
		return 0, err
	}
	var basis [][]float64
	for range directions {
		q, err := estimate.MulVec(normals(rng, estimate.SymmetricDim()))
		if err != nil {
			return 0, err
		}
		for _, earlier := range basis {
			floats.AddScaled(q, -floats.Dot(q, earlier), earlier)
		}
		floats.Scale(1/floats.Norm(q, 2), q)
		basis = append(basis, q)
		a, _ := exact.MulVec(q) // the length is right
		b, _ := approximate.MulVec(q)
		gap = math.Hypot(gap, floats.Distance(a, b, 2))
	}
	return gap, nil
}
