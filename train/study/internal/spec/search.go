package spec

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/basinopt/basin/train/study/internal/plan"
)

// A Search replaces the default range of one setting.
type Search struct {
	Line Line
	plan.Range
}

func search(dst *[]Search) reader {
	return func(_ string, n *yaml.Node) error {
		if n.Kind != yaml.MappingNode {
			return Line(n.Line).Errorf("search needs a range for each setting, such as {rate: [1e-4, 1]}")
		}
		return eachPair(n, func(key, value *yaml.Node) error {
			r, err := parseRange(key.Value, value)
			*dst = append(*dst, Search{Line(key.Line), r})
			return err
		})
	}
}

func (p *Problem) readSearch(_ string, n *yaml.Node) error {
	const form = "a problem's search needs ranges for each solver, such as {sgd: {rate: [1e-4, 1]}}"
	if n.Kind != yaml.MappingNode {
		return Line(n.Line).Errorf(form)
	}
	p.Search = map[string][]Search{}
	return eachPair(n, func(solver, value *yaml.Node) error {
		if value.Kind != yaml.MappingNode {
			return Line(value.Line).Errorf(form)
		}
		var ranges []Search
		err := search(&ranges)(solver.Value, value)
		p.Search[solver.Value] = ranges
		return err
	})
}

// parseRange reads [low, high], {low, high, scale} or {choices}.
func parseRange(name string, n *yaml.Node) (r plan.Range, err error) {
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
	if err := r.Check(); err != nil {
		return r, Line(n.Line).Errorf("%w", err)
	}
	return r, nil
}
