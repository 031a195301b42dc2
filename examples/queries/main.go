// Queries tests the robustness of a small classifier that it trains itself, as in Table 1 of the ZoVH paper. It changes
// each pixel of an image by at most 0.2 until the classifier gives it the next label, seeing nothing but the scores.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/solvers"
)

const (
	bound     = 0.2
	radius    = 0.5  // the paper's
	mostSteps = 1000 // for one image
)

// A method makes a solver that keeps each pixel within its bounds.
type method struct {
	name string
	cost int // queries in a step
	make func(rate solvers.Schedule, lower, upper []float64) solvers.ZerothOrder
}

func methods() []method {
	mu := solvers.Constant(radius)
	zovh := func(history int) method {
		return method{fmt.Sprint("ZoVH, N = ", history), 3, func(rate solvers.Schedule, l, u []float64) solvers.ZerothOrder {
			return &solvers.ZoVH{Rate: rate, Radius: mu, History: history, Lower: l, Upper: u}
		}}
	}
	return []method{
		{"ZOO", 4, func(rate solvers.Schedule, l, u []float64) solvers.ZerothOrder {
			return &solvers.ZOO{Rate: rate, Radius: mu, Lower: l, Upper: u}
		}},
		{"HiZOO", 3, func(rate solvers.Schedule, l, u []float64) solvers.ZerothOrder {
			return &solvers.HiZOO{Rate: rate, Radius: mu, Lower: l, Upper: u}
		}},
		{"ZoAR", 3, func(rate solvers.Schedule, l, u []float64) solvers.ZerothOrder {
			return &solvers.ZoAR{Rate: rate, Radius: mu, Lower: l, Upper: u}
		}},
		zovh(1), zovh(4),
	}
}

func main() {
	folder := flag.String("images", "", "`folder` with the four files of Fashion-MNIST or MNIST (default the 8×8 digits)")
	count := flag.Int("n", 40, "test images to change; a quarter as many others choose each solver's rate")
	flag.Parse()
	if *count < 4 || *count > 200 {
		log.Fatal("-n must be from 4 to 200")
	}
	sets, err := readImages(*folder)
	if err != nil {
		log.Fatal(err)
	}
	scores, accuracy, err := trainClassifier(sets, 500)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The classifier gets %.1f%% of its validation images right. An image that is not changed counts as %d steps.\n", 100*accuracy, mostSteps)
	for _, m := range methods() {
		rates := []float64{0.0015, 0.005, 0.015, 0.045}
		tried := make([]float64, len(rates))
		for i, rate := range rates {
			if tried[i], _, err = m.meanSteps(scores, sets.Validation, *count/4, rate); err != nil {
				log.Fatal(err)
			}
		}
		rate := rates[floats.MinIdx(tried)]
		steps, changed, err := m.meanSteps(scores, sets.Test, *count, rate)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%-11s at rate %-6v changed %d of %d labels, in %.0f steps on average\n", m.name, rate, changed, *count, steps)
	}
}

// meanSteps takes the first images of a set.
func (m method) meanSteps(scores classifier, set *datasets.Set[float32], count int, rate float64) (mean float64, changed int, err error) {
	for i := range count {
		result, err := m.relabel(scores, image(set, i), (int(set.Y[i])+1)%set.Classes, rate)
		if err != nil {
			return 0, 0, err
		}
		if mean += float64(result.FuncEvaluations) / float64(m.cost*count); result.Status == optimize.Success {
			changed++
		}
	}
	return mean, changed, nil
}

// relabel searches near an image for one that gets the target label. The status is Success if the result's X is one.
func (m method) relabel(scores classifier, image []float64, target int, rate float64) (*optimize.Result, error) {
	lower, upper := make([]float64, len(image)), make([]float64, len(image))
	for i, pixel := range image {
		lower[i], upper[i] = max(0, pixel-bound), min(1, pixel+bound)
	}
	var status optimize.Status
	var failure error
	problem := optimize.Problem{
		// The loss is the lead of the best other class over the target.
		Func: func(x []float64) float64 {
			s, err := scores(x)
			if failure = err; err != nil {
				return 0
			}
			own := s[target]
			lead := floats.Max(slices.Delete(s, target, target+1)) - own
			if lead < 0 {
				status = optimize.Success
			}
			return lead
		},
		Status: func() (optimize.Status, error) { return status, failure },
	}
	settings := &optimize.Settings{FuncEvaluations: mostSteps * m.cost, Converger: optimize.NeverTerminate{}}
	return optimize.Minimize(problem, image, settings, solvers.AsMethod(m.make(solvers.Constant(rate), lower, upper)))
}
