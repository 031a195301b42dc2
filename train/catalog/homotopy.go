package catalog

import (
	"cmp"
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

func sam() solverEntry {
	own := append(heavyBall(0), number("radius", 0.05, 0, 1e12, "ρ, the length of the step uphill"))
	e := baseline("sam", "sharpness-aware minimisation over SGD", 0.01, own, func(v values, run Run) gorgonia.Solver {
		return &solvers.SAM{Loss: run.Model.Loss, Base: newSGD(v, run), Radius: solvers.Constant(v.float("radius")),
			Steps: run.Steps, Seed: run.Seed, Threads: run.Threads}
	}, Range{Name: "radius", Low: 1e-4, High: 0.5, Log: true})
	e.cost = func(values) int { return 2 }
	return e
}

func slgh() solverEntry {
	own := []Setting{
		choice("form", "r shrinks the radius at a fixed ratio; d also follows its derivative", "r", "d"),
		number("radius", 0, 1e-30, 1e12, "the first σ, in place of relative-radius").optional(),
		number("relative-radius", 0.1, 1e-9, 1e6, "the first σ, in root mean squares of the starting weights"),
		number("radius-decay", 0, 1e-9, 1, "γ, the ratio from step to step; by default σ falls 1000-fold over the run").optional(),
		number("radius-rate", 0.001, 1e-30, 1e12, "η, the rate of σ in form d"),
		integer("probes", 1, 1, 1000, "points K drawn in a step"), weightDecaySetting(0),
	}
	e := baseline("slgh", "single-loop Gaussian homotopy", 0.01, own, func(v values, run Run) gorgonia.Solver {
		s := &solvers.SLGH{Loss: run.Model.Loss, Rate: rateSchedule(v, run), Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
			Radius: cmp.Or(v.float("radius"), v.float("relative-radius")*run.scale()), Decay: v.float("radius-decay"),
			Probes: v.int("probes"), Clip: v.float("clip"), RelativeClip: v.float("relative-clip"), Normalize: v.bool("normalize")}
		s.WeightDecay, s.WeightDecaySchedule = weightDecay(v, run)
		if v["form"] == "d" {
			s.RadiusRate = v.float("radius-rate")
		}
		return s
	}, Range{Name: "relative-radius", Low: 0.05, High: 5, Log: true})
	e.cost = func(v values) int { return v.int("probes") }
	return e
}
