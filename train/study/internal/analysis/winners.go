package analysis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// Settings returns, as a user would type it, the candidate that a reported trial uses. It is empty until that is known.
func (c *Cell) Settings(trial int) string {
	if winner := c.Tunings[trial%len(c.Tunings)].Winner; winner >= 0 {
		return c.Candidates[winner].Text
	}
	return ""
}

// winners returns the choice of each tuning that is finished.
func (c *Cell) winners() (chosen []plan.Candidate) {
	for _, t := range c.Tunings {
		if t.Winner >= 0 {
			chosen = append(chosen, c.Candidates[t.Winner])
		}
	}
	return chosen
}

// chosen returns each winner's value for a range. It is empty where the setting kept its default.
func (c *Cell) chosen(setting int) (values []string) {
	for _, winner := range c.winners() {
		if values = append(values, ""); winner.Values != nil {
			values[len(values)-1] = winner.Values[setting]
		}
	}
	return values
}

// Edges names the settings that most tunings put at the same edge of their range.
func (c *Cell) Edges() (names []string) {
	for i, r := range c.Space {
		counts, values := map[int]int{}, c.chosen(i)
		for _, value := range values {
			counts[searchspace.Edge(r, value)]++
		}
		if 2*max(counts[-1], counts[1]) > len(values) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Spread describes the values that the tunings chose for a range.
func (c *Cell) Spread(setting int) string {
	values := c.chosen(setting)
	counts := map[string]int{}
	var numbers []float64
	for _, value := range values {
		counts[value]++
		if v, err := strconv.ParseFloat(value, 64); err == nil {
			numbers = append(numbers, v)
		}
	}
	var parts []string
	r := c.Space[setting]
	switch {
	case len(r.Choices) > 0:
		for _, choice := range r.Choices {
			if counts[choice] > 0 {
				parts = append(parts, fmt.Sprintf("%s in %d", choice, counts[choice]))
			}
		}
	case numbers != nil && slices.Min(numbers) == slices.Max(numbers):
		parts = append(parts, fmt.Sprintf("%g in %d", numbers[0], len(numbers)))
	case numbers != nil:
		parts = append(parts, fmt.Sprintf("%g to %g (median %.3g) in %d", slices.Min(numbers), slices.Max(numbers), median(numbers), len(numbers)))
	}
	if counts[""] > 0 {
		parts = append(parts, fmt.Sprintf("not set in %d", counts[""]))
	}
	return strings.Join(parts, "; ")
}
