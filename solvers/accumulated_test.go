package solvers_test

import (
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func TestASolverWithALossRefusesAccumulatedGradients(t *testing.T) {
	accumulates := map[string]bool{"Gorgonia's dual tape": true, "dual tape": true, "Lisp": true, "accumulating": true}
	for name, make := range map[string]func(loss *gorgonia.Node) solver{
		"PowerHP": func(loss *gorgonia.Node) solver { return &solvers.PowerHP{Loss: loss, Steps: 100} },
		"SAM":     func(loss *gorgonia.Node) solver { return &solvers.SAM{Loss: loss} },
		"SLGH":    func(loss *gorgonia.Node) solver { return &solvers.SLGH{Loss: loss, Steps: 100} },
		"MeZO":    func(loss *gorgonia.Node) solver { return &solvers.MeZO{Loss: loss, Steps: 100} },
	} {
		for _, machine := range tableMachines {
			for _, only := range []int{0, 2} { // a table, and a dense weight
				t.Run(name+"/"+machine, func(t *testing.T) {
					f := newFactorisation(t, 50)
					all := f.on(machine).weights
					f.weights = all[only : only+1]
					s := make(f.cost)
					for step, runs := range []int{2, 1, 1, 0, 3, 1} {
						for run := range runs {
							f.run(10*step + run)
						}
						before := f.values()
						if err := f.apply(s); runs > 1 && accumulates[machine] {
							failWith(t, err, "use Auto or AdamW")
							sameBits(t, f.values(), before)
						} else {
							succeed(t, err)
						}
					}

					// A sum that someone else has used or zeroed is no loss.
					f.run(1)
					f.run(2)
					succeed(t, f.apply(gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(1e-3))))
					f.run(3)
					succeed(t, f.apply(s))
				})
			}
		}
	}
}
