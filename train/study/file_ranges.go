package study

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/decode"
)

// rangeLines has the line of each range of a search, by its setting.
type rangeLines map[string]decode.Line

func ranges(dst *[]Range, lines rangeLines) decode.Reader {
	return func(_ string, n *yaml.Node) error {
		if n.Kind != yaml.MappingNode {
			return decode.Line(n.Line).Errorf("search needs a range for each setting, such as {rate: [1e-4, 1]}")
		}
		return decode.EachPair(n, func(key, value *yaml.Node) error {
			if decode.IsNull(value) {
				return nil
			}
			r, err := parseRange(key.Value, value)
			*dst, lines[key.Value] = append(*dst, r), decode.Line(key.Line)
			return err
		})
	}
}

func (p *Problem) readSearch(_ string, n *yaml.Node) error {
	const form = "a problem's search needs ranges for each solver, such as {sgd: {rate: [1e-4, 1]}}"
	if n.Kind != yaml.MappingNode {
		return decode.Line(n.Line).Errorf(form)
	}
	p.searchLines = map[string]rangeLines{}
	return decode.EachPair(n, func(solver, value *yaml.Node) error {
		if decode.IsNull(value) {
			return nil
		}
		if value.Kind != yaml.MappingNode {
			return decode.Line(value.Line).Errorf(form)
		}
		var space []Range
		p.searchLines[solver.Value] = rangeLines{}
		err := ranges(&space, p.searchLines[solver.Value])(solver.Value, value)
		p.Search[solver.Value] = space
		return err
	})
}

// parseRange reads [low, high], {low, high, scale} or {choices}.
func parseRange(name string, n *yaml.Node) (r Range, err error) {
	r.Name = name
	var scale, low, high decode.Line
	switch {
	case n.Kind == yaml.SequenceNode && len(n.Content) == 2:
		if err = decode.Number(&r.Low)(name, decode.Resolve(n.Content[0])); err == nil {
			err = decode.Number(&r.High)(name, decode.Resolve(n.Content[1]))
		}
		if err != nil {
			err = fmt.Errorf("%w; for a list of values, write {choices: [a, b]}", err)
		}
	case n.Kind == yaml.MappingNode:
		err = decode.Keys{
			"low": decode.Located(&low, decode.Number(&r.Low)), "high": decode.Located(&high, decode.Number(&r.High)),
			"scale": decode.Located(&scale, decode.Either(&r.Log, "log", "linear")), "choices": decode.Texts(&r.Choices),
			"optional": decode.Bool(&r.Optional), "when": decode.Text(&r.When),
		}.Read("a range", n)
		if err == nil && (r.Choices == nil && low*high == 0 || r.Choices != nil && low+high+scale > 0) {
			err = decode.Line(n.Line).Errorf("the range of %s needs either low and high, or choices", name)
		}
	default:
		err = decode.Line(n.Line).Errorf("the range of %s needs [low, high], with decimal points, or {choices: [a, b, c]}", name)
	}
	if err != nil {
		return r, err
	}
	if scale == 0 {
		r.Log = r.Low > 0 && r.High >= 10*r.Low
	}
	if err := searchspace.Check(r); err != nil {
		return r, decode.Line(n.Line).Errorf("%w", err)
	}
	return r, nil
}
