// Ownsolver runs a study of a solver written here, sign descent, against one of Gorgonia's and two of basin's.
// All four get the same tuning, and then the same fresh seeds.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/train/study"
)

// signDescent moves every weight by the same distance, which falls to zero over the run.
type signDescent struct {
	rate        float64
	step, steps int
}

func (s *signDescent) Step(model []gorgonia.ValueGrad) error {
	distance := s.rate * (1 - float64(s.step)/float64(s.steps))
	s.step++
	for _, w := range model {
		gradient, err := w.Grad()
		if err != nil {
			return err
		}
		weights := w.Value().Data().([]float32)
		for i, g := range gradient.Data().([]float32) {
			if g != 0 {
				weights[i] -= float32(math.Copysign(distance, float64(g)))
			}
		}
	}
	return nil
}

func run(out io.Writer, dir string, steps int) error {
	rates := []study.Range{{Name: "rate", Low: 1e-4, High: 0.1, Log: true}}
	s := study.Study{
		Title:    "Sign descent",
		Problems: []study.Problem{{Spec: "digits"}},
		Solvers: []study.Solver{
			{Name: "sign", Search: rates, New: func(setup study.Setup) gorgonia.Solver {
				return &signDescent{rate: setup.Values["rate"], steps: setup.Steps}
			}},
			{Name: "rmsprop", Search: rates, New: func(setup study.Setup) gorgonia.Solver {
				return gorgonia.NewRMSPropSolver(gorgonia.WithLearnRate(setup.Values["rate"]))
			}},
			{Spec: "adam"},
			{Spec: "powerhp"},
		},
		Focus:  "sign",
		Steps:  steps,
		Trials: 10,
		Tune:   study.Tuning{Candidates: 8, Trials: 1},
	}
	results, err := s.Run(context.Background(), study.Options{Dir: dir})
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(out, results)
	return err
}

func main() {
	dir := flag.String("out", "", "folder for the results and report.html")
	flag.Parse()
	if err := run(os.Stdout, *dir, 1000); err != nil {
		log.Fatal(err)
	}
}
