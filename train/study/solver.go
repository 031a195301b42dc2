package study

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/catalog"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// A method is a solver with one candidate's settings.
type method struct {
	cost int // evaluations a step
	make func(catalog.Run) (gorgonia.Solver, error)
}

func (s Solver) name() string { return cmp.Or(s.Name, s.Spec) }

func (s Solver) check() error {
	if s.New == nil {
		_, err := catalog.ParseSolver(s.Spec)
		return withHint(err, s.Spec, s.line)
	}
	if s.Spec != "" {
		return fmt.Errorf("%s has New, and so takes no Spec", s.name())
	}
	return nil
}

// newCell draws a solver's candidates for one problem.
func (s *Study) newCell(solver Solver, source *catalog.Problem, problem *plan.Problem) (cell plan.Cell, methods []method, err error) {
	cell = plan.Cell{Solver: solver.name(), Stream: solver.Name}
	tuned := s.Tune.Candidates > 0 && !solver.Untuned
	space, err := s.space(solver, source)
	if err != nil {
		return cell, nil, err
	}
	points := [][]string{nil}
	if tuned && len(space) > 0 {
		cell.Space, points = space, plan.Sample(space, s.Tune.Candidates, random.Named(s.Seed, "candidates"))
		if len(solver.Search) == 0 {
			// The defaults are one of the candidates, so that tuning does no harm.
			points = append([][]string{nil}, points[:len(points)-1]...)
		}
	}
	for _, values := range points {
		var candidate plan.Candidate
		var m method
		if solver.New != nil {
			candidate, m = solver.ownCandidate(space, values, source)
		} else if candidate, m, err = solver.builtInCandidate(space, values, source); err != nil {
			return cell, nil, s.invalid(solver.line, err)
		}
		if problem.Evaluations > 0 && problem.Evaluations < m.cost {
			return cell, nil, s.invalid(solver.line, fmt.Errorf("one step of %s takes %d evaluations, and the budget is %d", solver.name(), m.cost, problem.Evaluations))
		}
		cell.Candidates, methods = append(cell.Candidates, candidate), append(methods, m)
	}
	if solver.Name == "" {
		parsed, _ := catalog.ParseSolver(solver.Spec) // checked before
		cell.Stream = parsed.Canonical()
	}
	return cell, methods, nil
}

// space returns the user's ranges, followed by the default ranges that still apply.
func (s *Study) space(solver Solver, source *catalog.Problem) (space []plan.Range, err error) {
	var builtIn *catalog.Solver
	if solver.New == nil {
		builtIn, _ = catalog.ParseSolver(solver.Spec) // checked before
		builtIn = builtIn.For(source)
	}
	for _, given := range solver.Search {
		r := plan.Range{Name: given.Name, Low: given.Low, High: given.High, Log: given.Log, Choices: given.Choices}
		if err = r.Check(); err == nil && builtIn != nil {
			builtIn, err = narrow(builtIn, &r)
		}
		if err == nil && slices.ContainsFunc(space, func(other plan.Range) bool { return other.Name == r.Name }) {
			err = fmt.Errorf("%s has two ranges", r.Name)
		}
		if err != nil {
			return nil, s.invalid(given.line, err)
		}
		space = append(space, r)
	}
	if builtIn != nil {
		for _, r := range builtIn.Search() {
			space = append(space, plan.Range{Name: r.Setting, Low: r.Low, High: r.High, Log: r.Log, Choices: r.Choices, When: r.When})
		}
	}
	return space, nil
}

// narrow checks a user's range against a built-in solver, and takes the setting out of its default space.
func narrow(solver *catalog.Solver, r *plan.Range) (narrowed *catalog.Solver, err error) {
	with := func(value string) (*catalog.Solver, error) { return solver.With(map[string]string{r.Name: value}) }
	values := r.Choices
	if len(values) == 0 {
		values = []string{fmt.Sprint(r.Low), fmt.Sprint(r.High)}
		_, fractionErr := with(fmt.Sprint(r.Low + min(0.5, (r.High-r.Low)/math.Pi)))
		r.Whole = fractionErr != nil
	}
	for _, value := range values {
		if narrowed, err = with(value); err != nil {
			return nil, err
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

func pairs(space []plan.Range, values []string) (settings []string) {
	for i, value := range values {
		if value != "" {
			settings = append(settings, space[i].Name+"="+value)
		}
	}
	return settings
}

func (s Solver) builtInCandidate(space []plan.Range, values []string, source *catalog.Problem) (plan.Candidate, method, error) {
	text := spell(s.Spec, pairs(space, values))
	plain, err := catalog.ParseSolver(text)
	if err != nil {
		return plan.Candidate{}, method{}, err
	}
	fitted := plain.For(source)
	// The text also shows what the problem preset, where that can be pasted back to the same effect.
	settings := func(s *catalog.Solver) []string {
		_, all, _ := strings.Cut(s.Canonical(), ":")
		return strings.Split(all, ",")
	}
	defaults := settings(plain)
	full := spell(text, slices.DeleteFunc(settings(fitted), func(pair string) bool { return slices.Contains(defaults, pair) }))
	if pasted, err := catalog.ParseSolver(full); err == nil && pasted.For(source).Canonical() == fitted.Canonical() {
		text = full
	}
	return plan.Candidate{Key: fitted.Canonical(), Text: text, Values: values}, method{fitted.Cost(), fitted.New}, nil
}

func (s Solver) ownCandidate(space []plan.Range, values []string, source *catalog.Problem) (plan.Candidate, method) {
	candidate := plan.Candidate{Values: values}
	for _, r := range space[len(values):] {
		values = append(values, r.Middle())
	}
	m := method{cost: 1, make: func(run catalog.Run) (gorgonia.Solver, error) {
		setup := Setup{Model: run.Model, Steps: run.Steps, Seed: run.Seed, Values: map[string]float64{}, Choices: map[string]string{}}
		for i, r := range space {
			if len(r.Choices) > 0 {
				setup.Choices[r.Name] = values[i]
			} else {
				setup.Values[r.Name], _ = strconv.ParseFloat(values[i], 64) // written by Range.At
			}
		}
		return s.New(setup), nil
	}}
	behaviour := m.probe(source)
	if m.probe(source) != behaviour {
		behaviour = "random"
	}
	candidate.Text = printable(spell(s.Name, pairs(space, values)))
	candidate.Key = fmt.Sprintf("own %q %q %s", candidate.Text, s.Version, behaviour)
	return candidate, m
}

// probe makes a few steps, to learn what one costs and to describe what they do: code cannot be hashed.
func (m *method) probe(source *catalog.Problem) string {
	const steps = 4
	result, _ := m.run(context.Background(), source, 0, 0, train.Options{Steps: steps, ValidateEvery: steps})
	if result == nil || result.Last.Step == 0 {
		return "fails"
	}
	m.cost = max(1, (result.Last.Forward+result.Last.Step-1)/result.Last.Step)
	return fmt.Sprint(result.Last.ValidationLoss)
}
