package spec

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/basinopt/basin/internal/search"
)

// Lines has the line of each range of a search, by its setting.
type Lines map[string]Line

func ranges(dst *[]search.Range, lines Lines) reader {
	return func(_ string, n *yaml.Node) error {
		if n.Kind != yaml.MappingNode {
			return Line(n.Line).Errorf("search needs a range for each setting, such as {rate: [1e-4, 1]}")
		}
		return eachPair(n, func(key, value *yaml.Node) error {
			if isNull(value) {
				return nil
			}
			r, err := parseRange(key.Value, value)
			*dst, lines[key.Value] = append(*dst, r), Line(key.Line)
			return err
		})
	}
}

func (p *Problem) readSearch(_ string, n *yaml.Node) error {
	const form = "a problem's search needs ranges for each solver, such as {sgd: {rate: [1e-4, 1]}}"
	if n.Kind != yaml.MappingNode {
		return Line(n.Line).Errorf(form)
	}
	p.Search, p.SearchLines = map[string][]search.Range{}, map[string]Lines{}
	return eachPair(n, func(solver, value *yaml.Node) error {
		if isNull(value) {
			return nil
		}
		if value.Kind != yaml.MappingNode {
			return Line(value.Line).Errorf(form)
		}
		var space []search.Range
		p.SearchLines[solver.Value] = Lines{}
		err := ranges(&space, p.SearchLines[solver.Value])(solver.Value, value)
		p.Search[solver.Value] = space
		return err
	})
}

// parseRange reads [low, high], {low, high, scale} or {choices}.
func parseRange(name string, n *yaml.Node) (r search.Range, err error) {
	r.Name = name
	var scale, low, high Line
	switch {
	case n.Kind == yaml.SequenceNode && len(n.Content) == 2:
		if err = number(&r.Low)(name, resolve(n.Content[0])); err == nil {
			err = number(&r.High)(name, resolve(n.Content[1]))
		}
		if err != nil {
			err = fmt.Errorf("%w; for a list of values, write {choices: [a, b]}", err)
		}
	case n.Kind == yaml.MappingNode:
		err = keys{
			"low": located(&low, number(&r.Low)), "high": located(&high, number(&r.High)),
			"scale": located(&scale, either(&r.Log, "log", "linear")), "choices": texts(&r.Choices),
			"optional": boolean(&r.Optional), "when": text(&r.When),
		}.read("a range", n)
		if err == nil && (r.Choices == nil && low*high == 0 || r.Choices != nil && low+high+scale > 0) {
			err = Line(n.Line).Errorf("the range of %s needs either low and high, or choices", name)
		}
	default:
		err = Line(n.Line).Errorf("the range of %s needs [low, high], with decimal points, or {choices: [a, b, c]}", name)
	}
	if err != nil {
		return r, err
	}
	if scale == 0 {
		r.Log = r.Low > 0 && r.High >= 10*r.Low
	}
	if err := search.Check(r); err != nil {
		return r, Line(n.Line).Errorf("%w", err)
	}
	return r, nil
}
