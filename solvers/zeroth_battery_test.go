package solvers_test

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func init() {
	scheduled := func(name string, build func(*gorgonia.Node, int, solvers.Schedule) solver) row {
		return row{name: name, make: build, needsSteps: true}
	}
	rows = append(rows,
		scheduled("ZoVH", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.ZoVH{Loss: loss, Steps: steps, Rate: rate, Hessian: true, Seed: 1}
		}),
		scheduled("ZoVH-fisher", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.ZoVH{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
		}),
		// Literal applies the inverse Hessian even to the battery's few weights.
		row{name: "ZoVH-literal", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			if rate == nil {
				rate = solvers.Constant(10)
			}
			return &solvers.ZoVH{Loss: loss, Steps: steps, Rate: rate, Seed: 1,
				Literal: true, Anchor: true, Decoupled: true, ExactInverse: true, Regularization: 1000, History: 3}
		}},
		scheduled("ZoAR", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.ZoAR{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
		}),
		scheduled("ZOO", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.ZOO{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
		}),
		scheduled("MeZO", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.MeZO{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
		}),
		scheduled("FZOO", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.FZOO{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
		}),
		scheduled("HiZOO", func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
			return &solvers.HiZOO{Loss: loss, Steps: steps, Rate: rate, Smoothing: 1e-3, Seed: 1}
		}),
		row{name: "ZoDiag", noRate: true, make: func(loss *gorgonia.Node, _ int, _ solvers.Schedule) solver {
			return &solvers.ZoDiag{Loss: loss, Seed: 1}
		}},
	)
}
