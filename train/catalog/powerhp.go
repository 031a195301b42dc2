package catalog

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func powerHP() solverEntry {
	const huge = 1e12
	return solverEntry{
		Entry: Entry{"powerhp", "basin's variant of Prog-PowerHP; needs no settings", []Setting{
			number("rate", 0, 0, huge, "a fixed rate in place of the default schedule").optional(),
			number("final-rate", 0, 1e-30, huge, "makes it fall geometrically to this").optional(),
			number("power", 0, 0, huge, "a fixed power N; 0 turns the power off").optional(),
			number("final-power", 0, 0, huge, "makes it rise linearly to this").optional(),
			number("radius", 0, 0, huge, "a fixed radius σ; 0 turns smoothing off").optional(),
			number("final-radius", 0, 1e-30, huge, "makes it fall geometrically to this").optional(),
			number("relative-rate", 0, 0, 1e6, "the first rate of the fixed schedule, in root mean squares of the starting weights").optional(),
			number("relative-radius", 0, 0, 1e6, "its first radius, likewise").optional(),
			boolean("raw", "the paper's step, not normalised; needs rate, which is then α·N"),
			integer("probes", 1, 1, 1000, "points K drawn in a step"), clipSetting(), rateScaleSetting(),
			boolean("robust", "keep the power to the end, so that the fit ignores outliers and wrong labels"),
		}},
		cost:      func(v values) int { return v.int("probes") },
		startCost: 9, // to tell a trained start
		revision: func(v values) int {
			set := func(name string) bool { return v.has(name) || v.has("relative-"+name) }
			if set("rate") && set("power") && set("radius") {
				return 1 // the paper's step
			}
			return 3
		},
		// A given radius replaces more of the default than the radius, so only the rate is searched.
		search: func(v values) []Range {
			if v.has("rate") || v.has("relative-rate") {
				return nil
			}
			return rateScaleRange()
		},
		check: func(given values) error {
			for _, name := range []string{"rate", "power", "radius"} {
				switch {
				case given.has("final-"+name) && (!given.has(name) || name != "power" && given.float(name) == 0):
					return errors.New("powerhp: final-" + name + " needs a " + name + " to start from")
				case given.has(name) && given.has("relative-"+name):
					return errors.New("powerhp: give " + name + " or relative-" + name + ", not both")
				}
			}
			if given.bool("robust") && given.has("power") {
				return errors.New("powerhp: robust=true keeps the default power; give it or power, not both")
			}
			if given.bool("raw") && !given.has("rate") {
				return errors.New("powerhp: raw=true needs a rate")
			}
			return nil
		},
		make: func(v values, run Run) (gorgonia.Solver, error) {
			schedule := func(name string, between func(from, to float64) solvers.Schedule, fall float64) solvers.Schedule {
				switch {
				case v.has("final-" + name):
					return between(v.float(name), v.float("final-"+name))
				case v.has(name):
					return solvers.Constant(v.float(name))
				case v.has("relative-" + name):
					return withTail(v.float("relative-"+name)*run.scale(), fall)
				}
				return nil
			}
			return &solvers.PowerHP{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
				Rate: schedule("rate", solvers.Geometric, 0.5), Power: schedule("power", solvers.Linear, 1),
				Radius: schedule("radius", solvers.Geometric, 0.003), RawStep: v.bool("raw"), Probes: v.int("probes"), Clip: v.float("clip"),
				RateScale: v.float("rate-scale"), Robust: v.bool("robust")}, nil
		},
	}
}
