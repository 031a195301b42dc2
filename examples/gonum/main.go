// Gonum fits the parameters of a small simulator, a plain Go function, with ZoDiag under gonum's Minimize.
package main

import (
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/basinopt/basin/solvers"
)

// truth holds the stiffness, the damping and the starting position behind the observations.
var truth = []float64{40, 0.3, 2}

func main() {
	result, err := fit(5000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("found %.4f in %d evaluations; the truth is %v\n", result.X, result.FuncEvaluations, truth)
}

// simulate returns the path of a damped spring. It breaks down, with NaN, if the spring swings too far.
func simulate(parameters []float64) []float64 {
	const dt = 0.01
	stiffness, damping, x, v := parameters[0], parameters[1], parameters[2], 0.0
	path := make([]float64, 100)
	for i := range path {
		v -= dt * (stiffness*x/math.Sqrt(1-x*x/25) + damping*v)
		x += dt * v
		path[i] = x
	}
	return path
}

func fit(evaluations int) (*optimize.Result, error) {
	observed := simulate(truth)
	problem := optimize.Problem{Func: func(parameters []float64) float64 {
		return math.Pow(floats.Distance(simulate(parameters), observed, 2), 2)
	}}
	// No parameter may be negative. Concurrent runs the seven queries of a step at once.
	method := solvers.AsMethod(&solvers.ZoDiag{Lower: []float64{0}, Seed: 1})
	return optimize.Minimize(problem, []float64{25, 1, 1}, &optimize.Settings{FuncEvaluations: evaluations, Concurrent: 7}, method)
}
