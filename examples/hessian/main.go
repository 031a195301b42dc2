// Hessian prints the errors of zeroth-order Hessian estimates: on three functions whose Hessian is known,
// as in the ZoVH paper, and on the layers of trained networks. It also prints the error of the approximate inverse.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers/hessian"
)

const (
	points     = 20
	ballRadius = 100
	reuse      = 6 // the paper's N
)

func main() {
	d := flag.Int("d", 5000, "variables of the functions")
	evaluations := flag.Int("evaluations", 18_000, "the largest budget on the network")
	seed := flag.Uint64("seed", 1, "of the points and the directions")
	images := flag.String("images", "", "`folder` with the four files of Fashion-MNIST or MNIST, for a table of a CNN's layers")
	flag.Parse()
	if *d < 2 || *d > 1_000_000 || *evaluations < 18 {
		log.Fatal("-d must be from 2 to 1000000, and -evaluations at least 18")
	}
	if err := functionTable(os.Stdout, *d, *seed); err != nil {
		log.Fatal(err)
	}
	if err := layerTable(os.Stdout, *evaluations, *seed); err != nil {
		log.Fatal(err)
	}
	if err := inverseTable(os.Stdout, *seed); err != nil {
		log.Fatal(err)
	}
	if *images == "" {
		return
	}
	set, err := readImages(*images)
	if err == nil {
		err = cnnTable(os.Stdout, set, 300, *seed)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func functionTable(out io.Writer, d int, seed uint64) error {
	fmt.Fprintf(out, "Mean Frobenius error at %d points; d = %d, radius 0.1, 3 evaluations a step, N steps.\n", points, d)
	fmt.Fprint(out, "A ratio is central difference's error over ZoVH's; the last gives both 18 evaluations.\n\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "function\tzero matrix\tcentral\tZoVH N=1\tZoVH N=6\tratio N=1\tratio N=6\tratio, both N=6")
	rng := rand.New(rand.NewPCG(seed, 0))
	for i, f := range []*models.Function{
		models.Quadratic(floats.Span(make([]float64, d), 1, 10), normals(rng, d)), models.Rosenbrock(d), models.StyblinskiTang(d),
	} {
		zero, e, err := meanErrors(f, d, rng)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.2e\t%.2e\t%.2e\t%.2e\t%.1f\t%.1f\t%.1f\n",
			[]string{"quadratic", "rosenbrock", "styblinski-tang"}[i], zero, e[0], e[1], e[2], e[0]/e[1], e[0]/e[2], e[3]/e[2])
	}
	return table.Flush()
}

// meanErrors returns the error of the zero matrix and those of four estimators, over points uniform in a ball.
func meanErrors(f *models.Function, d int, rng *rand.Rand) (zero float64, errors [4]float64, err error) {
	for range points {
		x := normals(rng, d)
		floats.Scale(ballRadius*math.Pow(rng.Float64(), 1/float64(d))/floats.Norm(x, 2), x)
		truth, err := f.Hessian(x)
		if err != nil {
			return 0, errors, err
		}
		zero += truth.Norm(2) / points
		for i, estimator := range []hessian.Estimator{
			{Method: hessian.CentralDifference, Queries: 1, History: 1},
			{Queries: 3, History: 1},
			{Queries: 3, History: reuse, Pooled: true},
			{Method: hessian.CentralDifference, Queries: 1, History: reuse},
		} {
			estimator.Seed = rng.Uint64()
			var estimate *hessian.Estimate
			for range estimator.History {
				if estimate, err = estimator.Estimate(f.Value, x); err != nil {
					return 0, errors, err
				}
			}
			errors[i] += distance(estimate, truth) / points
		}
	}
	return zero, errors, nil
}

// distance is the Frobenius norm of the difference. It needs only the elements in the band.
func distance(estimate *hessian.Estimate, truth *mat.SymBandDense) float64 {
	squares := math.Pow(estimate.Norm(), 2)
	truth.DoNonZero(func(i, j int, v float64) { squares += v * (v - 2*estimate.At(i, j)) })
	return math.Sqrt(squares)
}

func normals(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}
