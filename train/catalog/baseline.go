package catalog

import (
	"errors"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers"
)

// baseline gives a solver the settings and the search space that all baselines share,
// which include everything that the step of basin's Prog-PowerHP has.
func baseline(name, help string, rate float64, own []Setting, build func(values, Run) gorgonia.Solver, search ...Range) solverEntry {
	return solverEntry{
		Entry: Entry{name, help, slices.Concat([]Setting{
			number("rate", rate, 0, 1e12, "learning rate; each problem presets one, and its decay"),
			choice("decay", "of the rate; tail halves it over the run and cuts it 1000-fold in the last fifth", "constant", "cosine", "linear", "tail"),
			number("warm-up", 0, 0, 1, "share of the steps over which the rate rises from zero"),
			boolean("normalize", "divide the step by its running root mean square"),
			number("relative-rate", 0.05, 0, 1e6, "the rate with normalize, in root mean squares of the starting weights"),
			clipSetting(),
			number("relative-clip", 0, 0, 1e6, "largest norm of the gradient, in norms of the first gradients; 0 for no limit"),
			number("relative-weight-decay", 0, 0, 1, "share of each weight that a step at the full rate takes away, in place of weight-decay"),
			number("weight-decay-until", 1, 1e-6, 1, "share of the steps after which weight decay stops"),
		}, own)},
		search: func(v values) []Range {
			return append([]Range{
				{Name: "rate", Low: v.float("rate") / 10, High: v.float("rate") * 10, Log: true, When: "normalize=false"},
				{Name: "normalize", Choices: []string{"false", "true"}},
				{Name: "relative-rate", Low: 0.003, High: 0.5, Log: true, When: "normalize=true"},
				{Name: "decay", Choices: []string{"constant", "cosine", "tail"}},
				{Name: "warm-up", Choices: []string{"0", "0.05"}},
				{Name: "relative-clip", Low: 0.002, High: 2, Log: true, Optional: true},
				{Name: "relative-weight-decay", Low: 1e-5, High: 0.2, Log: true, Optional: true},
				{Name: "weight-decay-until", Choices: []string{"0.7", "1"}, When: "relative-weight-decay"},
			}, search...)
		},
		check: func(given values) error {
			switch {
			case given.bool("normalize") && given.has("rate") && !given.has("relative-rate"):
				return errors.New(name + ": with normalize=true the rate is set by relative-rate")
			case !given.bool("normalize") && given.has("relative-rate") && !given.has("rate"):
				return errors.New(name + ": relative-rate needs normalize=true")
			case given.float("weight-decay") > 0 && given.float("relative-weight-decay") > 0:
				return errors.New(name + ": give weight-decay or relative-weight-decay, not both")
			case given.bool("nesterov") && name != "momentum" && given.float("momentum") == 0:
				return errors.New(name + ": nesterov needs a momentum above 0")
			}
			return nil
		},
		make: func(v values, run Run) (gorgonia.Solver, error) { return build(v, run), nil },
	}
}

func heavyBall(momentum float64) []Setting {
	return []Setting{number("momentum", momentum, 0, 0.9999, "share of the last step that is kept"),
		boolean("nesterov", "use Nesterov's momentum"), weightDecaySetting(0)}
}

func weightDecaySetting(preset float64) Setting {
	return number("weight-decay", preset, 0, 1e6, "coefficient of the weight decay")
}

func clipSetting() Setting {
	return number("clip", 0, 0, 1e30, "largest norm of the gradient; 0 for no limit")
}

// fullRate is the rate before its warm-up and decay.
func fullRate(v values, run Run) float64 {
	if v.bool("normalize") {
		return v.float("relative-rate") * run.scale()
	}
	return v.float("rate")
}

// weightDecay returns a solver's WeightDecay and WeightDecaySchedule, of which one is zero.
func weightDecay(v values, run Run) (float64, solvers.Schedule) {
	factor := v.float("weight-decay")
	if share, rate := v.float("relative-weight-decay"), fullRate(v, run); share > 0 && rate > 0 {
		factor = share * (1 - v.float("momentum")) / rate
	}
	if until := v.float("weight-decay-until"); until < 1 {
		return 0, solvers.Constant(factor).Until(until)
	}
	return factor, nil
}

func rateSchedule(v values, run Run) solvers.Schedule {
	rate := fullRate(v, run)
	schedule := solvers.Constant(rate)
	switch v["decay"] {
	case "cosine":
		schedule = solvers.Cosine(rate, 0)
	case "linear":
		schedule = solvers.Linear(rate, 0)
	case "tail":
		schedule = withTail(rate, 0.5)
	}
	if steps := int(v.float("warm-up") * float64(run.Steps)); steps > 0 {
		return schedule.WarmUp(steps)
	}
	return schedule
}

// withTail falls by the given factor over the run, and by another 1000 in its last fifth.
func withTail(first, factor float64) solvers.Schedule {
	if first == 0 {
		return solvers.Constant(0)
	}
	return solvers.Geometric(first, first*factor).CoolDown(0.2, 0.001)
}

// scale returns the root mean square of the starting weights, or 1 if they are all zero.
func (run Run) scale() float64 {
	var squares, count float64
	for _, w := range run.Model.Weights {
		switch data := w.Value().Data().(type) {
		case []float32:
			squares += kernel.SumSquares(data)
		case []float64:
			squares += kernel.SumSquares(data)
		case float32:
			squares += float64(data) * float64(data)
		case float64:
			squares += data * data
		}
		count += float64(max(w.Shape().TotalSize(), 1))
	}
	if squares == 0 {
		return 1
	}
	return math.Sqrt(squares / count)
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
