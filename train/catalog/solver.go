package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train/finetune"
)

// A Solver is a method with its settings. It is immutable, and safe for concurrent use.
type Solver struct {
	// Name is as the user typed it.
	Name string

	entry   solverEntry
	presets values // from the problem
	recipe  values // from the problem too
	given   values // from the user
	stored  bool   // given has every setting of a stored run, so no preset applies
}

// A Run is what a solver needs to know about the run it is made for.
type Run struct {
	Model   *models.Model // at its starting weights
	Steps   int           // the horizon of the schedules; for a budget in evaluations, that budget over Solver.Cost
	Seed    uint64
	Threads int

	measure func() (finetune.Scale, error) // the Instance's
}

// A Range is one dimension of a search space.
type Range = searchspace.Range

type solverEntry struct {
	Entry
	zerothOrder bool
	// cost gives the forward passes a step; nil means 1.
	cost func(v values) int
	// startCost bounds those that the first step adds.
	startCost int
	// search gives the default search space.
	search func(v values) []Range
	// revision rises whenever the same settings give other results than before; nil means 1.
	revision func(v values) int
	// check refuses settings that contradict each other; it may be nil.
	check func(given values) error
	make  func(v values, run Run) (gorgonia.Solver, error)
}

func solverEntries() []solverEntry {
	entries := slices.Concat(firstOrderSolvers(), zerothOrderSolvers())
	for i := range entries {
		entries[i].Settings = slices.Concat(entries[i].Settings, trainingSettings())
	}
	return entries
}

// Solvers describes the built-in solvers.
func Solvers() []Entry { return describe(solverEntries()) }

// ParseSolver returns the solver that text names.
func ParseSolver(text string) (*Solver, error) {
	e, given, err := lookup("solver", solverEntries(), text)
	if err == nil && e.check != nil {
		err = e.check(given)
	}
	if err != nil {
		return nil, err
	}
	return &Solver{Name: text, entry: e, given: given}, nil
}

// For returns the solver with the settings that suit p, such as its rate, wherever the user gave none.
func (s *Solver) For(p *Problem) *Solver {
	if s.stored {
		return s
	}
	fitted := *s
	fitted.presets, _ = s.entry.parse(p.presets[s.entry.Name]) // a test parses every preset
	fitted.recipe, _ = s.entry.parse(p.recipes[s.entry.Name])
	return &fitted
}

// With returns the solver with these settings added or replaced.
func (s *Solver) With(settings map[string]string) (*Solver, error) {
	changed := *s
	changed.given = maps.Clone(s.given)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := s.entry.set(changed.given, key, settings[key]); err != nil {
			return nil, err
		}
	}
	return &changed, nil
}

func (s *Solver) values() values {
	presets := s.presets
	if s.given.has("rate") {
		// "sgd:rate=0.01" means that rate throughout, not the start of a decay that the user never asked for.
		presets = maps.Clone(presets)
		delete(presets, "decay")
	}
	v := s.entry.complete(presets, s.given)
	if v.float("relative-weight-decay") > 0 {
		v["weight-decay"] = "0"
	}
	return v
}

// Canonical spells out every setting in sorted order. ParseSolver reads it back.
func (s *Solver) Canonical() string { return s.values().format(s.entry.Name) }

// Recipe returns settings from the search space that are known to work together on the problem, or nil. Call For first.
func (s *Solver) Recipe() map[string]string { return maps.Clone(s.recipe) }

// ZerothOrder reports whether the solver uses loss values alone.
func (s *Solver) ZerothOrder() bool { return s.entry.zerothOrder }

// Variant reports whether the solver is basin's own variant of a published method, which reports must say.
func (s *Solver) Variant() bool {
	v := s.given
	if s.entry.Name == "zovh" {
		return !papersHessian(s.values())
	}
	return s.entry.Name == "powerhp" && (!v.bool("raw") || !v.has("power") || !v.has("radius"))
}

// Cost returns the number of evaluations in a step.
func (s *Solver) Cost() int {
	if s.entry.cost == nil {
		return 1
	}
	return s.entry.cost(s.values())
}

// StartCost returns the most evaluations that the first step makes beyond its Cost.
func (s *Solver) StartCost() int { return s.entry.startCost }

// Given returns a setting's value in its canonical spelling, or nothing if the user gave none.
func (s *Solver) Given(setting string) string { return s.given[setting] }

// Search returns the default search space, without the settings that the user gave and the ranges that those rule out.
// The varied settings will take other values too, so the ranges that depend on them stay. Call For first.
func (s *Solver) Search(varied ...string) []Range {
	if s.entry.search == nil {
		return nil
	}
	space, fixed := s.entry.search(s.values()), maps.Clone(s.given)
	for _, r := range space {
		// A setting that the user gave must keep its effect.
		if key, value, ok := strings.Cut(r.When, "="); ok && s.given.has(r.Name) && !fixed.has(key) {
			fixed[key] = value
		}
	}
	return slices.DeleteFunc(space, func(r Range) bool {
		key, value, exact := strings.Cut(r.When, "=")
		// The absolute form of a setting rules out the relative one, and what depends on that.
		absolute := func(name string) bool {
			return name != "relative-rate" && strings.HasPrefix(name, "relative-") && fixed.has(name[len("relative-"):])
		}
		unmet := fixed.has(key) && !slices.Contains(varied, key) && (exact && fixed[key] != value || fixed[key] == "0")
		return fixed.has(r.Name) || absolute(r.Name) || !exact && absolute(key) || unmet
	})
}

// New makes the solver for one run. Call For first.
func (s *Solver) New(run Run) (gorgonia.Solver, error) { return s.entry.make(s.values(), run) }

// rates returns a problem's presets from the best rates of the three families of baselines.
func rates(sgd, momentum, adam float64) map[string]string {
	rate := func(r float64) string { return fmt.Sprintf("rate=%.2g,decay=cosine", r) }
	return map[string]string{
		"sgd": rate(sgd), "sam": rate(sgd), "slgh": rate(sgd),
		"momentum": rate(momentum), "adam": rate(adam), "adamw": rate(adam),
		"muon": rate(adam) + fmt.Sprintf(",weight-decay=%.2g", 1e-4/adam), "soap": rate(adam), "lion": rate(adam / 5),
		"schedule-free": fmt.Sprintf("rate=%.2g,warm-up=0.05", adam),
		"powerhp-paper": fmt.Sprintf("alpha=%.2g", sgd/paperFirstPower),
	}
}
