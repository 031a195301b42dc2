package catalog

import (
	"cmp"
	"errors"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// paperFirstPower is N₀ where a problem presets none.
const paperFirstPower = 0.01

// powerHPPaper is Algorithm 1 of arXiv 2601.15915. The paper gives no values: those here and in the presets are basin's.
func powerHPPaper() solverEntry {
	const huge = 1e30
	return solverEntry{
		Entry: Entry{"powerhp-paper", "Prog-PowerHP as in its paper's Algorithm 1; the paper gives no values, so each problem presets basin's", []Setting{
			number("n0", paperFirstPower, 0, huge, "N₀, the power before the first step"),
			number("delta", 2*paperFirstPower, 0, huge, "Δ, what the power gains over the run, in equal shares φ"),
			number("sigma0", 0.01, 0, huge, "σ₀ in the radius σ = b + σ₀βᵗ"),
			number("beta", 0, 0, 1-1e-15, "β; by default βᵗ falls to a thousandth over the run").optional(),
			number("b", 0, 0, huge, "the floor of the radius"),
			number("alpha", 1, 1e-30, huge, "α₁; a step is α·N times the mean of exp(−N·loss)·∇loss"),
			number("alpha-fall", 0.02, 1e-30, 1, "α at the end over α₁; it falls geometrically"),
			number("gamma", 0, 0, 0.499999, "γ; selects the theory's α = α₁·t^−(1/2+γ) in place of alpha-fall").optional(),
			integer("k", 1, 1, 1000, "K, the points drawn in a step"),
			choice("power", "for ablations: the N in the exponent alone is held at N₀ + Δ/2, or at 0", "rising", "fixed", "off"),
		}},
		cost: func(v values) int { return v.int("k") },
		search: func(v values) (space []Range) {
			for _, name := range []string{"alpha", "n0", "delta", "sigma0"} {
				if preset := v.float(name); preset > 0 {
					space = append(space, Range{Name: name, Low: preset / 4, High: preset * 4, Log: true})
				}
			}
			return space
		},
		check: func(given values) error {
			if given["n0"] == "0" && given["delta"] == "0" {
				return errors.New("powerhp-paper: with n0 and delta both 0 no step is made; for no power, give power=off")
			}
			return nil
		},
		make: newPowerHPPaper,
	}
}

func newPowerHPPaper(v values, run Run) (gorgonia.Solver, error) {
	paper := solvers.PowerHPPaper{
		Power: v.float("n0"), PowerGain: v.float("delta"), Probes: v.int("k"),
		Radius: v.float("sigma0"), RadiusDecay: v.float("beta"), MinRadius: v.float("b"),
	}
	if !v.has("beta") {
		paper.RadiusDecay = math.Pow(0.001, 1/float64(cmp.Or(run.Steps, 1)))
	}
	if alpha := v.float("alpha"); v.has("gamma") {
		paper.Rate, paper.Gamma = alpha, v.float("gamma")
	} else {
		paper.Rates = solvers.Geometric(alpha, alpha*v.float("alpha-fall"))
	}
	solver, err := paper.Solver(run.Model.Loss, run.Steps)
	if err != nil {
		return nil, err
	}
	solver.Seed, solver.Threads = run.Seed, run.Threads
	switch v["power"] {
	case "fixed":
		solver.Power = solvers.Constant(paper.Power + paper.PowerGain/2)
	case "off":
		solver.Power = solvers.Constant(0)
	}
	return solver, nil
}
