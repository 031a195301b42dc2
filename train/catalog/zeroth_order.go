package catalog

import (
	"cmp"
	"errors"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// zerothOrderSolvers use the values of the loss alone.
func zerothOrderSolvers() []solverEntry {
	queries := func(preset int) Setting { return integer("queries", preset, 1, 1024, "directions in a step") }
	reuse := []Setting{
		queries(3), integer("history", 4, 1, 64, "steps whose queries are used; 1 reuses none"),
		choice("baseline", "what a probe is compared with: the probes' mean, or the loss at the weights", "mean", "anchor"),
		boolean("literal", "the paper's form: no safeguards, the raw step, and a radius of 0.1"),
	}
	reuseCost := func(v values) int {
		n := v.int("queries")
		if v.bool("decoupled") {
			n *= 2
		}
		if v["baseline"] == "anchor" {
			n++
		}
		return n
	}
	return []solverEntry{
		zovh(reuse, reuseCost),
		scheduled("zoar", "zovh without curvature", reuse, reuseCost,
			func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
				return &solvers.ZoAR{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
					Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"),
					Queries: v.int("queries"), History: v.int("history"), Anchor: v["baseline"] == "anchor", Literal: v.bool("literal")}
			}),
		scheduled("zoo", "one-sided differences; no gradients", []Setting{queries(3)}, func(v values) int { return v.int("queries") + 1 },
			func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
				return &solvers.ZOO{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
					Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Queries: v.int("queries")}
			}),
		scheduled("mezo", "two-sided differences; no gradients", []Setting{queries(1)}, func(v values) int { return 2 * v.int("queries") },
			func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
				return &solvers.MeZO{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
					Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Queries: v.int("queries")}
			}),
		fzoo(),
		scheduled("hizoo", "mezo with a diagonal estimate of the curvature",
			[]Setting{number("smoothing", 1e-8, 1e-30, 0.999, "weight of each new sample in the estimate's moving average")}, func(values) int { return 3 },
			func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
				return &solvers.HiZOO{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
					Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Smoothing: v.float("smoothing")}
			}, Range{Name: "smoothing", Choices: []string{"1e-08", "1e-06", "0.0001"}}),
		{
			Entry: Entry{"zodiag", "learns a scale for each weight; no gradients, no rate",
				[]Setting{number("radius", 1, 1e-30, 1e30, "of the first probes").optional(), radiusScaleSetting()}},
			zerothOrder: true,
			cost:        func(values) int { return 7 },
			revision:    func(values) int { return 2 },
			search:      func(values) []Range { return []Range{{Name: "radius", Low: 0.003, High: 3, Log: true}} },
			make: func(v values, run Run) (gorgonia.Solver, error) {
				z := &solvers.ZoDiag{Loss: run.Model.Loss, Seed: run.Seed, Threads: run.Threads}
				_, radius, err := zerothOrderSchedules(v, run)
				if radius != nil {
					z.FirstRadius = radius(0, run.Steps)
				}
				return z, err
			},
		},
	}
}

func zovh(reuse []Setting, cost func(values) int) solverEntry {
	e := scheduled("zovh", "averaged baseline, query reuse and curvature from the samples' losses; no gradients", append(slices.Clone(reuse),
		boolean("hessian", "the paper's Hessian estimate in place of the Fisher matrix; raw, literal and the next three imply it"),
		number("regularization", 0.1, 1e-30, 1e30, "λ, added to the Hessian estimate"),
		boolean("decoupled", "estimate gradient and Hessian from separate directions"),
		boolean("exact-inverse", "do not treat the directions as orthogonal")), cost,
		func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
			z := &solvers.ZoVH{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
				Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Hessian: v.bool("hessian"),
				Queries: v.int("queries"), History: v.int("history"), Anchor: v["baseline"] == "anchor", Literal: v.bool("literal"),
				Decoupled: v.bool("decoupled"), ExactInverse: v.bool("exact-inverse")}
			if papersHessian(v) {
				z.Regularization = v.float("regularization")
			}
			return z
		})
	ofRate := e.revision
	e.revision = func(v values) int {
		if papersHessian(v) {
			return ofRate(v)
		}
		return 3
	}
	return e
}

func papersHessian(v values) bool {
	return v.bool("hessian") || v.float("regularization") != 0.1 || v.bool("decoupled") || v.bool("exact-inverse") || rawStep(v) || v.int("queries") > 512
}

func fzoo() solverEntry {
	return scheduled("fzoo", "one-sided differences along directions of ±1, over the values' deviation",
		[]Setting{integer("queries", 8, 2, 1024, "directions in a step")}, func(v values) int { return v.int("queries") + 1 },
		func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
			return &solvers.FZOO{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
				Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Queries: v.int("queries")}
		})
}

// scheduled gives a zeroth-order solver the settings and the search space of its rate and its radius.
func scheduled(name, help string, own []Setting, cost func(values) int,
	build func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver, search ...Range) solverEntry {
	return solverEntry{
		Entry: Entry{name, help, slices.Concat([]Setting{
			number("rate", 0, 0, 1e12, "the solver's own Rate, in place of relative-rate or raw-rate").optional(),
			number("relative-rate", 0, 0, 1e6, "of the normalised step, in root mean squares of the starting weights (0.01; 0.02 for zoo, mezo, fzoo and hizoo)").optional(),
			boolean("raw", "do not divide the step by its running root mean square"),
			number("raw-rate", 0.001, 0, 1e12, "of the raw step, for each unit of gradient; each test function presets one"),
			choice("decay", "of the rate (linear; constant with rate or the raw step)", "linear", "constant", "cosine", "tail").optional(),
			number("radius", 0, 1e-30, 1e30, "of the probes, in place of relative-radius").optional(),
			number("relative-radius", 0, 1e-30, 1e6, "of the probes, in root mean squares of the starting weights (0.01)").optional(),
			number("rate-scale", 1, 0, 1e6, "in fine-tuning, multiplies the rate that the first probes find").optional(),
			radiusScaleSetting(),
			clipSetting(),
		}, own)},
		zerothOrder: true,
		cost:        cost,
		revision: func(v values) int {
			if v.has("rate") || rawStep(v) || v.has("relative-rate") || v.has("decay") {
				return 1
			}
			return 2 // the solver's own rate, whose scale grows
		},
		search: func(v values) (space []Range) {
			if rate := v.float("raw-rate"); rawStep(v) && !v.has("rate") {
				space = append(space, Range{Name: "raw-rate", Low: rate / 100, High: rate * 5, Log: true})
			} else if scalesRate(v) {
				space = append(space, Range{Name: "rate-scale", Low: 0.1, High: 4, Log: true})
			} else if !v.has("rate") {
				space = append(space, Range{Name: "relative-rate", Low: 0.001, High: 0.1, Log: true})
			}
			if scalesRadius(v) {
				space = append(space, Range{Name: "radius-scale", Low: 0.2, High: 5, Log: true})
			} else if !v.has("radius") {
				space = append(space, Range{Name: "relative-radius", Low: 0.0003, High: 0.3, Log: true})
			}
			return append(space, search...)
		},
		check: func(given values) error {
			switch {
			case given.has("rate") && given.has("relative-rate"), given.has("radius") && given.has("relative-radius"),
				given.has("rate-scale") && !scalesRate(given), given.has("radius-scale") && !scalesRadius(given):
				return errors.New(name + ": give a rate or a radius once, either as it is or relative")
			case given.has("relative-rate") && rawStep(given):
				return errors.New(name + ": relative-rate is for the normalised step; with raw or literal, give rate or raw-rate")
			case given.int("queries") == 1 && given["baseline"] != "anchor" && !given.bool("literal") && (name == "zovh" || name == "zoar"):
				return errors.New(name + ": queries=1 needs baseline=anchor")
			}
			return nil
		},
		make: func(v values, run Run) (gorgonia.Solver, error) {
			rate, radius, err := zerothOrderSchedules(v, run)
			return build(v, run, rate, radius), err
		},
	}
}

func radiusScaleSetting() Setting {
	return number("radius-scale", 1, 1e-6, 1e6, "in fine-tuning, multiplies the radius that the first probes find").optional()
}

func scalesRate(v values) bool {
	return v.has("rate-scale") && !v.has("rate") && !v.has("relative-rate") && !rawStep(v)
}

func scalesRadius(v values) bool {
	return v.has("radius-scale") && !v.has("radius") && !v.has("relative-radius")
}

// zerothOrderSchedules returns nil for each that is left to the solver's own default.
func zerothOrderSchedules(v values, run Run) (rate, radius solvers.Schedule, err error) {
	if rate = zerothOrderRate(v, run); v.has("radius") || v.has("relative-radius") {
		radius = solvers.Constant(cmp.Or(v.float("radius"), v.float("relative-radius")*run.scale()))
	}
	if !scalesRate(v) && !scalesRadius(v) {
		return rate, radius, nil
	} else if run.measure == nil {
		return nil, nil, errors.New("rate-scale and radius-scale are for fine-tuning; give relative-rate or relative-radius")
	}
	scale, err := run.measure()
	if scalesRate(v) {
		decay := rateSchedule(values{"rate": v["rate-scale"], "decay": cmp.Or(v["decay"], "linear")}, run)
		rate = scale.Rate(decay, max(1, v.int("history")))
	}
	if scalesRadius(v) {
		radius = solvers.Constant(v.float("radius-scale") * scale.Radius)
	}
	return rate, radius, err
}

func rawStep(v values) bool { return v.bool("raw") || v.bool("literal") }

// zerothOrderRate is nil where the solver's own default applies.
func zerothOrderRate(v values, run Run) solvers.Schedule {
	switch {
	case v.has("rate"):
		return rateSchedule(v, run)
	case rawStep(v):
		// ZoVH's product is about the gradient over λ.
		rate := v.float("raw-rate") * cmp.Or(v.float("regularization"), 1)
		return rateSchedule(values{"rate": formatNumber(rate), "decay": v["decay"]}, run)
	case v.has("relative-rate") || v.has("decay"):
		rate := "0.02"
		if v.has("history") {
			rate = "0.01"
		}
		return rateSchedule(values{"normalize": "true", "relative-rate": cmp.Or(v["relative-rate"], rate), "decay": cmp.Or(v["decay"], "linear")}, run)
	}
	return nil
}
