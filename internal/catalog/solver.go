package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models"
)

// A Solver is a method with its settings. It is immutable, and safe for concurrent use.
type Solver struct {
	// Name is as the user typed it.
	Name string

	entry   solverEntry
	presets values // from the problem
	given   values // from the user
}

// A Run is what a solver needs to know about the run it is made for.
type Run struct {
	Model   *models.Model // at its starting weights
	Steps   int           // the horizon of the schedules; for a budget in evaluations, that budget over Solver.Cost
	Seed    uint64
	Threads int
}

// A Range is one dimension of a search space: either Choices, or the numbers from Low to High.
type Range struct {
	Setting   string
	Low, High float64
	Log       bool
	Choices   []string
	// When, if not empty, is a "setting=value" without which this setting has no effect.
	When string
}

type solverEntry struct {
	Entry
	zerothOrder bool
	// cost gives the forward passes a step; nil means 1.
	cost func(v values) int
	// search gives the default search space, the rate first.
	search func(v values) []Range
	// check refuses settings that contradict each other; it may be nil.
	check func(given values) error
	make  func(v values, run Run) (gorgonia.Solver, error)
}

func solverEntries() []solverEntry {
	return slices.Concat(gradientSolvers(), zerothOrderSolvers())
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
	fitted := *s
	fitted.presets, _ = s.entry.parse(p.presets[s.entry.Name]) // a test parses every preset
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
	return s.entry.complete(presets, s.given)
}

// Canonical spells out every setting in sorted order. ParseSolver reads it back.
func (s *Solver) Canonical() string { return s.values().format(s.entry.Name) }

// ZerothOrder reports whether the solver uses loss values alone.
func (s *Solver) ZerothOrder() bool { return s.entry.zerothOrder }

// Cost returns the number of evaluations in a step.
func (s *Solver) Cost() int {
	if s.entry.cost == nil {
		return 1
	}
	return s.entry.cost(s.values())
}

// Search returns the default search space, without the settings that the user fixed. Call For first.
func (s *Solver) Search() []Range {
	if s.entry.search == nil {
		return nil
	}
	space, fixed := s.entry.search(s.values()), maps.Clone(s.given)
	for _, r := range space {
		// A setting that the user gave must keep its effect.
		if key, value, ok := strings.Cut(r.When, "="); ok && s.given.has(r.Setting) && !fixed.has(key) {
			fixed[key] = value
		}
	}
	return slices.DeleteFunc(space, func(r Range) bool {
		key, value, _ := strings.Cut(r.When, "=")
		return fixed.has(r.Setting) || fixed.has(key) && fixed[key] != value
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
	}
}
