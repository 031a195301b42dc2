package hessian_test

import (
	"fmt"
	"log"

	"github.com/basinopt/basin/solvers/hessian"
)

func ExampleEstimator_Estimate() {
	f := func(x []float64) float64 { return 2*x[0]*x[0] + x[0]*x[1] + x[1]*x[1] }
	estimator := hessian.Estimator{Queries: 100_000, Seed: 1}
	h, err := estimator.Estimate(f, []float64{0, 0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f %.0f %.0f ± %.1f\n", h.At(0, 0), h.At(0, 1), h.At(1, 1), h.StdErr())
	// Output: 4 1 2 ± 0.1
}

// At a few queries in high dimension, the standard error is as large as the estimate.
func ExampleEstimate_StdErr() {
	f := func(x []float64) (sum float64) {
		for _, v := range x {
			sum += v * v
		}
		return sum
	}
	estimator := hessian.Estimator{Queries: 18, Seed: 1}
	h, err := estimator.Estimate(f, make([]float64, 5000))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", h.StdErr()/h.Norm())
	// Output: 1.0
}
