package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study/internal/plan"
)

func (s Solver) name() string { return cmp.Or(s.Name, s.Spec) }

func (s Solver) check() error {
	switch {
	case s.New != nil && s.Spec != "":
		return fmt.Errorf("%s has New, and so takes no Spec", s.name())
	case s.New != nil:
		return nil
	case s.Training != nil:
		return fmt.Errorf("%s is built in: give its training settings in Spec or Search", s.name())
	}
	_, err := catalog.ParseSolver(s.Spec)
	return withHint(err, s.Spec, s.line)
}

// A maker turns a point of a solver's space into a candidate. The point is nil for the solver's defaults.
type maker func(values []string) (plan.Candidate, method, error)

// newCell draws a solver's candidates for one problem.
func (s *Study) newCell(solver Solver, source *source, problem *plan.Problem) (cell plan.Cell, methods []method, err error) {
	cell = plan.Cell{Solver: solver.name(), Stream: solver.Name}
	space, builtIn, err := s.space(solver, source.Problem)
	if err != nil {
		return cell, nil, err
	}
	points := [][]string{nil}
	if s.Tune.Candidates > 0 && !solver.Untuned && len(space) > 0 {
		var known [][]string
		if builtIn != nil && len(solver.Search) == 0 {
			known = knownPoints(builtIn, space)
		}
		cell.Space, points = space, s.draw(space, known)
	}
	newCandidate := solver.builtInMaker(space, source)
	if solver.New != nil {
		newCandidate = solver.ownMaker(space, cell.Tuned(), source)
	} else {
		parsed, _ := catalog.ParseSolver(solver.Spec) // checked before
		cell.Stream, cell.Variant = cmp.Or(solver.Name, parsed.Method()), parsed.Variant()
	}
	for _, values := range points {
		candidate, m, err := newCandidate(values)
		if err == nil {
			err = m.settings.Suits(source.Problem)
		}
		if err == nil && problem.Evaluations > 0 && m.cost > 0 && m.steps(problem.Evaluations) == 0 {
			err = fmt.Errorf("one step of %s takes %g evaluations, and the budget is %d", solver.name(), float64(m.cost)*m.settings.BatchShare(source.Problem), problem.Evaluations)
		}
		if err != nil {
			return cell, nil, s.invalid(solver.line, err)
		}
		candidate.Values = values
		cell.Candidates, methods = append(cell.Candidates, candidate), append(methods, m)
	}
	return cell, methods, nil
}

// draw returns the candidates of every tuning. Each has the known points, and others of its own.
func (s *Study) draw(space []Range, known [][]string) (points [][]string) {
	repeats, _ := s.tuningSize()
	for repeat := range repeats {
		drawn := searchspace.Sample(space, s.Tune.Candidates, random.Derive(random.Named(s.Seed, "candidates"), uint64(repeat)))
		points = append(points, slices.Concat(known, drawn)[:s.Tune.Candidates]...)
	}
	return points
}

// knownPoints are the problem's recipe, if the space allows it, and the solver's defaults. They come first, and so win ties.
func knownPoints(solver *catalog.Solver, space []Range) [][]string {
	recipe, point := solver.Recipe(), make([]string, len(space))
	for name, value := range recipe {
		i := searchspace.Index(space, name)
		if i < 0 {
			return [][]string{nil}
		}
		point[i] = value
	}
	if len(recipe) == 0 {
		return [][]string{nil}
	}
	return [][]string{point, nil}
}

// space returns the user's ranges, followed by the default ranges that still apply. builtIn is nil for one's own solver.
func (s *Study) space(solver Solver, source *catalog.Problem) (space []Range, builtIn *catalog.Solver, err error) {
	narrowed := catalog.Outside(solver.name())
	if solver.New == nil {
		builtIn, _ = catalog.ParseSolver(solver.Spec) // checked before
		builtIn = builtIn.For(source)
		narrowed = builtIn
	}
	for i, r := range slices.Concat(solver.Search, solver.Training) {
		if err = searchspace.Check(r); err == nil && (builtIn != nil || i >= len(solver.Search)) {
			narrowed, err = narrow(narrowed, &r)
		}
		if err == nil && searchspace.Index(space, r.Name) >= 0 {
			err = fmt.Errorf("%s has two ranges", r.Name)
		}
		if err != nil {
			return nil, nil, s.invalid(solver.searchLines[r.Name], err)
		}
		space = append(space, r)
	}
	var varied []string
	for _, r := range space {
		if len(r.Choices) != 1 {
			varied = append(varied, r.Name)
		}
	}
	space = append(space, narrowed.Search(varied...)...)
	for _, r := range slices.Concat(solver.Search, solver.Training) {
		if name, _, _ := strings.Cut(r.When, "="); r.When != "" && (name == r.Name || searchspace.Index(space, name) < 0) {
			return nil, nil, s.invalid(solver.searchLines[r.Name], fmt.Errorf("the range of %s depends on %q, which is no other range of %s", r.Name, name, solver.name()))
		}
	}
	return space, builtIn, nil
}

// narrow checks a user's range against a solver's settings, and takes the setting out of its default space.
func narrow(solver *catalog.Solver, r *Range) (narrowed *catalog.Solver, err error) {
	with := func(value string) (*catalog.Solver, error) { return solver.With(map[string]string{r.Name: value}) }
	values := r.Choices
	if len(values) == 0 {
		values = []string{fmt.Sprint(r.Low), fmt.Sprint(r.High)}
		_, fractionErr := with(fmt.Sprint(r.Low + min(0.5, (r.High-r.Low)/math.Pi)))
		r.Whole = r.Whole || fractionErr != nil
	}
	r.Choices = slices.Clone(r.Choices)
	for i, value := range values {
		if narrowed, err = with(value); err != nil {
			return nil, err
		}
		if given := narrowed.Given(r.Name); len(r.Choices) > 0 && (given == "true" || given == "false") {
			r.Choices[i] = given // other ranges depend on this spelling, and not on "yes"
		}
	}
	return narrowed, nil
}

// spell adds the values of a candidate to a solver's text.
func spell(text string, settings []string) string {
	if len(settings) == 0 {
		return text
	}
	if name, given, _ := strings.Cut(text, ":"); strings.TrimSpace(given) == "" {
		return name + ":" + strings.Join(settings, ",")
	}
	return text + "," + strings.Join(settings, ",")
}

func pairs(space []Range, values []string) (settings []string) {
	for i, value := range values {
		if value != "" {
			settings = append(settings, space[i].Name+"="+value)
		}
	}
	return settings
}

// additions names what the values add to the plain method.
func additions(solver *catalog.Solver, space []Range, values []string) (names []string) {
	for i, value := range values {
		if name := solver.Addition(space[i].Name, value); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (s Solver) builtInMaker(space []Range, source *source) maker {
	return func(values []string) (plan.Candidate, method, error) {
		text := spell(s.Spec, pairs(space, values))
		plain, err := catalog.ParseSolver(text)
		if err != nil {
			return plan.Candidate{}, method{}, err
		}
		fitted := plain.For(source.Problem)
		// The text also shows what the problem preset, where that can be pasted back to the same effect.
		settings := func(s *catalog.Solver) []string {
			_, all, _ := strings.Cut(s.Canonical(), ":")
			return strings.Split(all, ",")
		}
		defaults := settings(plain)
		full := spell(text, slices.DeleteFunc(settings(fitted), func(pair string) bool { return slices.Contains(defaults, pair) }))
		if pasted, err := catalog.ParseSolver(full); err == nil && pasted.For(source.Problem).Canonical() == fitted.Canonical() {
			text = full
		}
		return plan.Candidate{Key: fitted.Identity(), Text: text, Adds: additions(fitted, space, values)},
			method{source: source, settings: fitted, make: fitted.New, cost: fitted.Cost()}, nil
	}
}
