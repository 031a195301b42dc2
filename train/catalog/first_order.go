package catalog

import (
	"cmp"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// firstOrderSolvers are basin's own and their baselines.
func firstOrderSolvers() []solverEntry {
	moments := func(weightDecay float64) []Setting {
		return []Setting{
			number("beta1", 0.9, 0, 0.999999, "decay rate of the gradient's moving average"),
			number("beta2", 0.999, 1e-6, 0.999999, "decay rate of its square's moving average"),
			number("epsilon", 1e-8, 1e-30, 1, "added to the denominator"), weightDecaySetting(weightDecay),
		}
	}
	betas := func(second float64, first, of string) []Setting {
		return []Setting{number("beta1", 0.9, 0, 0.999999, first), number("beta2", second, 1e-6, 0.999999, of), weightDecaySetting(0)}
	}
	return []solverEntry{
		auto(),
		powerHP(),
		powerHPPaper(),
		baseline("sgd", "stochastic gradient descent", 0.01, heavyBall(0), newSGD),
		baseline("momentum", "SGD with momentum", 0.01, heavyBall(0.9), newSGD),
		baseline("adam", "Adam", 0.001, moments(0), newAdam),
		baseline("adamw", "Adam with decoupled weight decay", 0.001, moments(0.01), newAdamW),
		sam(),
		slgh(),
		sparingOuter(baseline("muon", "steps each matrix by its orthogonalised momentum, and other weights as adamw does", 0.001, []Setting{
			// Not "momentum", which weightDecay takes for one that lengthens the step.
			number("beta", 0.95, 1e-6, 0.999999, "momentum of a matrix's gradient"), weightDecaySetting(0.1),
			boolean("hidden-only", "give adamw's step to the model's tables and its input and output layers too"),
		}, newMuon, Range{Name: "hidden-only", Choices: []string{"false", "true"}})),
		sparingOuter(baseline("soap", "Adam in the eigenbases of each matrix's gradients", 0.003, []Setting{
			number("beta1", 0.95, 0, 0.999999, "decay rate of the gradient's moving average"),
			number("beta2", 0.95, 1e-6, 0.999999, "likewise of its square, and of its covariances"), weightDecaySetting(0.01),
			integer("refresh", 10, 1, 1_000_000, "steps between refreshes of the bases"),
			integer("longest-axis", 10_000, 1, 100_000, "a longer one has no basis"),
			boolean("hidden-only", "give no bases to the model's tables and its input and output layers"),
		}, newSOAP, Range{Name: "hidden-only", Choices: []string{"false", "true"}})),
		withoutDecay(selfScaling(baseline("schedule-free", "AdamW that averages its iterates in place of a falling rate", 0.0025,
			betas(0.999, "how near to the average the gradient is taken", "decay rate of the squared gradient's moving average"), newScheduleFree,
			Range{Name: "beta1", Choices: []string{"0.9", "0.98"}}))),
		selfScaling(baseline("lion", "steps by the sign of the momentum", 0.0001,
			betas(0.99, "share of the momentum in a step", "decay rate of the gradient's moving average"), newLion)),
	}
}

func newSGD(v values, run Run) gorgonia.Solver {
	s := &solvers.SGD{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"),
		Normalize: v.bool("normalize"), Momentum: v.float("momentum"), Nesterov: v.bool("nesterov"), Threads: run.Threads}
	s.WeightDecay, s.WeightDecaySchedule = weightDecay(v, run)
	return s
}

func coupledAdam(v values, run Run) *solvers.Adam {
	a := &solvers.Adam{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"),
		Normalize: v.bool("normalize"), Betas: [2]float64{v.float("beta1"), v.float("beta2")}, Epsilon: v.float("epsilon"), Threads: run.Threads}
	a.WeightDecay, a.WeightDecaySchedule = weightDecay(v, run)
	return a
}

func newAdam(v values, run Run) gorgonia.Solver {
	if v.float("relative-weight-decay") > 0 {
		return newAdamW(v, run) // only a decoupled decay takes a known share of the weights
	}
	return coupledAdam(v, run)
}

func newAdamW(v values, run Run) gorgonia.Solver {
	a := coupledAdam(v, run)
	if a.WeightDecay == 0 && a.WeightDecaySchedule == nil {
		return a // AdamW would take 0 for its default
	}
	return &solvers.AdamW{Rate: a.Rate, Steps: a.Steps, Clip: a.Clip, RelativeClip: a.RelativeClip, Normalize: a.Normalize,
		Betas: a.Betas, Epsilon: a.Epsilon, WeightDecay: a.WeightDecay, WeightDecaySchedule: a.WeightDecaySchedule, Threads: a.Threads}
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

func newMuon(v values, run Run) gorgonia.Solver {
	m := &solvers.Muon{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"), Momentum: v.float("beta")}
	if m.WeightDecay, m.WeightDecaySchedule = weightDecay(v, run); m.WeightDecay == 0 && m.WeightDecaySchedule == nil {
		m.WeightDecaySchedule = solvers.Constant(0) // Muon would take 0 for its default
	}
	m.Exclude = outerMatrices(v, run)
	return m
}

func newSOAP(v values, run Run) gorgonia.Solver {
	s := &solvers.SOAP{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"),
		Betas: [2]float64{v.float("beta1"), v.float("beta2")}, RefreshEvery: v.int("refresh"), LongestAxis: v.int("longest-axis"), Exclude: outerMatrices(v, run)}
	if s.WeightDecay, s.WeightDecaySchedule = weightDecay(v, run); s.WeightDecay == 0 && s.WeightDecaySchedule == nil {
		s.WeightDecaySchedule = solvers.Constant(0) // SOAP would take 0 for its default
	}
	return s
}

// sparingOuter completes a solver that scales itself and has the setting hidden-only.
func sparingOuter(e solverEntry) solverEntry {
	e.revision = func(v values) int {
		if v.bool("hidden-only") {
			return 2
		}
		return 1
	}
	return selfScaling(e)
}

// outerMatrices returns the weights that hidden-only excludes.
func outerMatrices(v values, run Run) gorgonia.Nodes {
	matrices := slices.DeleteFunc(slices.Clone(run.Model.Weights), func(w *gorgonia.Node) bool {
		return w.Shape().IsScalar() || slices.Max(w.Shape()) == w.Shape().TotalSize()
	})
	if !v.bool("hidden-only") || len(matrices) == 0 {
		return nil
	}
	if hidden := run.Model.Hidden; hidden != nil {
		return slices.DeleteFunc(matrices, func(w *gorgonia.Node) bool { return slices.Contains(hidden, w) })
	}
	return gorgonia.Nodes{matrices[0], matrices[len(matrices)-1]}
}

func newScheduleFree(v values, run Run) gorgonia.Solver {
	s := &solvers.ScheduleFree{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"),
		Betas: [2]float64{v.float("beta1"), v.float("beta2")}}
	s.WeightDecay, s.WeightDecaySchedule = weightDecay(v, run)
	return s
}

func newLion(v values, run Run) gorgonia.Solver {
	l := &solvers.Lion{Rate: rateSchedule(v, run), Steps: run.Steps, Clip: v.float("clip"), RelativeClip: v.float("relative-clip"),
		Betas: [2]float64{v.float("beta1"), v.float("beta2")}}
	l.WeightDecay, l.WeightDecaySchedule = weightDecay(v, run)
	return l
}
