package catalog

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// newerBaselines are the methods that papers now compare with besides Adam.
func newerBaselines() []solverEntry {
	betas := func(second float64, first, of string) []Setting {
		return []Setting{number("beta1", 0.9, 0, 0.999999, first), number("beta2", second, 1e-6, 0.999999, of), weightDecaySetting(0)}
	}
	return []solverEntry{
		selfScaling(baseline("muon", "steps each matrix by its orthogonalised momentum, and other weights as adamw does", 0.001, []Setting{
			// Not "momentum", which weightDecay takes for one that lengthens the step.
			number("beta", 0.95, 1e-6, 0.999999, "averaging of a matrix's gradient"), weightDecaySetting(0.1),
			boolean("hidden-only", "give adamw's step to the model's first and last matrix too"),
		}, newMuon, Range{Name: "hidden-only", Choices: []string{"false", "true"}})),
		selfScaling(baseline("soap", "Adam in the eigenbases of each matrix's gradients", 0.003, []Setting{
			number("beta1", 0.95, 0, 0.999999, "averaging of the gradient"),
			number("beta2", 0.95, 1e-6, 0.999999, "averaging of its square, and of its covariances"), weightDecaySetting(0.01),
			integer("refresh", 10, 1, 1_000_000, "steps between refreshes of the bases"),
			integer("longest-axis", 10_000, 1, 100_000, "a longer one has no basis"),
			boolean("hidden-only", "give no bases to the model's first and last matrix"),
		}, newSOAP, Range{Name: "hidden-only", Choices: []string{"false", "true"}})),
		withoutDecay(selfScaling(baseline("schedule-free", "AdamW that averages its iterates in place of a falling rate", 0.0025,
			betas(0.999, "how near to the average the gradient is taken", "averaging of the gradient's square"), newScheduleFree,
			Range{Name: "beta1", Choices: []string{"0.9", "0.98"}}))),
		selfScaling(baseline("lion", "steps by the sign of the momentum", 0.0001,
			betas(0.99, "share of the momentum in a step", "averaging of the gradient"), newLion)),
	}
}

// selfScaling takes the normalised step from a baseline whose own step already ignores the gradient's scale.
func selfScaling(e solverEntry) solverEntry {
	e.Settings = slices.DeleteFunc(e.Settings, func(s Setting) bool { return s.Name == "normalize" || s.Name == "relative-rate" })
	return withoutRanges(e, "normalize", "relative-rate")
}

func withoutDecay(e solverEntry) solverEntry { return withoutRanges(e, "decay") }

func withoutRanges(e solverEntry, names ...string) solverEntry {
	whole := e.search
	e.search = func(v values) []Range {
		space := slices.DeleteFunc(whole(v), func(r Range) bool { return slices.Contains(names, r.Name) })
		for i := range space {
			if space[i].When == "normalize=false" {
				space[i].When = ""
			}
		}
		return space
	}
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

// outerMatrices returns the weights that hidden-only excludes.
func outerMatrices(v values, run Run) gorgonia.Nodes {
	matrices := slices.DeleteFunc(slices.Clone(run.Model.Weights), func(w *gorgonia.Node) bool {
		return w.Shape().IsScalar() || slices.Max(w.Shape()) == w.Shape().TotalSize()
	})
	if !v.bool("hidden-only") || len(matrices) == 0 {
		return nil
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

func fzoo() solverEntry {
	return scheduled("fzoo", "one-sided differences along directions of ±1, over the values' deviation",
		[]Setting{integer("queries", 8, 2, 1024, "directions in a step")}, func(v values) int { return v.int("queries") + 1 },
		func(v values, run Run, rate, radius solvers.Schedule) gorgonia.Solver {
			return &solvers.FZOO{Loss: run.Model.Loss, Steps: run.Steps, Seed: run.Seed, Threads: run.Threads,
				Rate: rate, Radius: radius, RawStep: v.bool("raw"), Clip: v.float("clip"), Queries: v.int("queries")}
		})
}
