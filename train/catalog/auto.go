package catalog

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func auto() solverEntry {
	return solverEntry{
		Entry:  Entry{"auto", "whitened momentum at a rate of its own choosing; needs no settings", []Setting{rateScaleSetting(), clipSetting()}},
		search: func(values) []Range { return rateScaleRange() },
		make: func(v values, run Run) (gorgonia.Solver, error) {
			return &solvers.Auto{Steps: run.Steps, RateScale: v.float("rate-scale"), Clip: v.float("clip")}, nil
		},
	}
}

func rateScaleSetting() Setting {
	return number("rate-scale", 1, 1e-12, 1e12, "multiplies the rate, and changes nothing else")
}

func rateScaleRange() []Range { return []Range{{Name: "rate-scale", Low: 0.2, High: 5, Log: true}} }
