package study_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/train/study"
)

// One of Gorgonia's own solvers, tuned, against an SGD whose rate is fixed far too low.
func ExampleStudy_Run() {
	s := study.Study{
		Problems: []study.Problem{{Spec: "linear-regression:d=5,rows=200"}},
		Solvers: []study.Solver{
			{Spec: "sgd:rate=1e-5", Untuned: true},
			{
				Name:   "rmsprop",
				Search: []study.Range{{Name: "rate", Low: 1e-3, High: 1, Log: true}},
				New: func(setup study.Setup) gorgonia.Solver {
					return gorgonia.NewRMSPropSolver(gorgonia.WithLearnRate(setup.Values["rate"]))
				},
			},
		},
		Steps:  100,
		Trials: 8,
		Tune:   study.Tuning{Candidates: 4, Trials: 1},
	}
	results, err := s.Run(context.Background(), study.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range results.Rows {
		fmt.Println(row.Solver, "beats", row.Beats)
	}
	// Output:
	// sgd:rate=1e-5 beats []
	// rmsprop beats [sgd:rate=1e-5]
}
