package study

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/store"
)

// ownMaker makes the candidates of a user's solver. Code cannot be hashed, so it is known by what it does
// in the middle of its space and, if it is tuned, at each end of each range.
func (s Solver) ownMaker(space []Range, tuned bool, source *source) maker {
	var middle []string
	for _, r := range space {
		middle = append(middle, searchspace.Middle(r))
	}
	probed := [][]string{middle}
	for i := 0; tuned && i < len(space); i++ {
		ends := space[i].Choices
		if len(ends) == 0 {
			ends = []string{searchspace.At(space[i], 0), searchspace.At(space[i], 1)}
		}
		for _, value := range ends {
			probed = append(probed, slices.Replace(slices.Clone(middle), i, i+1, value))
		}
	}
	behaviour, cost := s.describe(space, probed, source)
	return func(values []string) (plan.Candidate, method, error) {
		if values == nil {
			values = middle
		}
		m, err := s.ownMethod(space, values, source)
		if err != nil {
			return plan.Candidate{}, m, err
		}
		m.cost = cost
		text := printable(spell(s.Name, pairs(space, values)))
		return plan.Candidate{
			Key: fmt.Sprintf("own %q %q %s", text, s.Version, behaviour), Text: text,
			Adds: additions(m.settings, space[len(s.Search):], values[len(s.Search):]),
		}, m, nil
	}
}

// describe tells what the solver does at the points, and what a step costs if that is the same at all of them.
func (s Solver) describe(space []Range, points [][]string, source *source) (behaviour string, cost int) {
	var behaviours []string
	var costs []int
	for i, values := range points {
		m, err := s.ownMethod(space, values, source)
		if err != nil || m.settings.Suits(source.Problem) != nil {
			continue // a candidate will report it
		}
		first, cost := m.probe()
		if i == 0 {
			if again, _ := m.probe(); again != first {
				behaviour = "random"
			}
		}
		behaviours, costs = append(behaviours, first), append(costs, cost)
	}
	if costs = slices.Compact(costs); len(costs) == 1 {
		cost = costs[0]
	}
	switch {
	case behaviour != "":
		return behaviour, cost
	case len(behaviours) == 1:
		return behaviours[0], cost
	}
	return store.Identify([]byte(strings.Join(behaviours, " "))).String(), cost
}

func (s Solver) ownMethod(space []Range, values []string, source *source) (m method, err error) {
	training := map[string]string{}
	for i := len(s.Search); i < len(space); i++ {
		if values[i] != "" {
			training[space[i].Name] = values[i]
		}
	}
	m = method{source: source, own: true, make: func(run catalog.Run) (gorgonia.Solver, error) {
		setup := Setup{Model: run.Model, Steps: run.Steps, Seed: run.Seed, Values: map[string]float64{}, Choices: map[string]string{}}
		for i, r := range s.Search {
			switch {
			case values[i] == "":
			case len(r.Choices) > 0:
				setup.Choices[r.Name] = values[i]
			default:
				setup.Values[r.Name], _ = strconv.ParseFloat(values[i], 64) // written by searchspace.At
			}
		}
		return s.New(setup), nil
	}}
	m.settings, err = catalog.Outside(s.Name).With(training)
	return m, err
}

// probe makes a few steps, to describe what they do and to learn what one costs.
func (m method) probe() (behaviour string, cost int) {
	const steps = 4
	var made gorgonia.Solver
	plain := m.make
	m.make = func(run catalog.Run) (_ gorgonia.Solver, err error) {
		made, err = plain(run)
		return made, err
	}
	result, _ := m.run(context.Background(), 0, 0, train.Options{Steps: steps, ValidateEvery: steps})
	if result == nil || result.Last.Step == 0 {
		return "fails", 1
	}
	behaviour, cost = fmt.Sprint(result.Last.ValidationLoss), max(1, (result.Last.Forward+result.Last.Step-1)/result.Last.Step)
	if _, reports := made.(train.Reporter); !reports && cost > 1 {
		// What Run charges such a solver decides how many steps its budget buys.
		behaviour += fmt.Sprintf(" in %d passes", cost)
	}
	return behaviour, cost
}
