package spec

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Line is a place in the study file.
type Line int

// Errorf returns an error that starts with the line.
func (l Line) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", l, fmt.Errorf(format, args...))
}

// A reader takes the value of one key. Values are read from the text as
// typed, since YAML's own rules make 010 eight and "no" false.
type reader func(key string, n *yaml.Node) error

// keys maps each key that a mapping may hold to its reader.
type keys map[string]reader

func (k keys) read(what string, n *yaml.Node) error {
	valid := strings.Join(slices.Sorted(maps.Keys(k)), ", ")
	if n.Kind != yaml.MappingNode {
		return Line(n.Line).Errorf("%s needs lines of the form \"key: value\"; the keys are %s", what, valid)
	}
	return eachPair(n, func(key, value *yaml.Node) error {
		switch {
		case k[key.Value] != nil && isNull(value), strings.HasPrefix(key.Value, "x-"):
			return nil
		case k[key.Value] != nil:
			return k[key.Value](key.Value, value)
		}
		hint := ""
		switch {
		case strings.Contains(key.Value, "="):
			hint = " (" + QuoteHint + ")"
		case strings.Contains(key.Value, ":"):
			hint = " (put a space after the colon)"
		case strings.Contains(value.Value, "="):
			hint = " (write name:setting=value without a space)"
		}
		return Line(key.Line).Errorf("%s has no key %q%s; the keys are %s", what, key.Value, hint, valid)
	})
}

// QuoteHint explains the commonest surprise of YAML's short forms.
const QuoteHint = `inside [ ] or { }, put quotes around a name whose settings hold a comma`

// isNull is true of null and ~, which mean that a key is left out. A key with nothing after it is more likely a slip.
func isNull(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value != "" }

// eachPair visits a mapping's own pairs, and then those that it merges with << and does not override.
func eachPair(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	return eachNewPair(n, map[string]bool{}, visit)
}

func eachNewPair(n *yaml.Node, visited map[string]bool, visit func(key, value *yaml.Node) error) error {
	lines := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		if first, ok := lines[key.Value]; ok {
			return Line(key.Line).Errorf("%q was already given on line %d", key.Value, first)
		}
		switch lines[key.Value] = key.Line; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.Tag == "!!merge":
			merged = pair[1:]
		case !visited[key.Value]:
			visited[key.Value] = true
			if err := visit(key, value); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if resolve(other).Kind != yaml.MappingNode {
			return Line(other.Line).Errorf("<< merges a mapping, or a list of mappings")
		}
		if err := eachNewPair(resolve(other), visited, visit); err != nil {
			return err
		}
	}
	return nil
}

// mostNodes bounds a file with its aliases written out.
const mostNodes = 2 * MaxBytes

// expandedSize counts the nodes under n with every alias written out, up to just past mostNodes.
func expandedSize(n *yaml.Node, known map[*yaml.Node]int) int {
	n = resolve(n)
	if size, ok := known[n]; ok {
		return size
	}
	known[n] = mostNodes + 1 // an alias inside its own anchor has no end
	size := 1
	for _, child := range n.Content {
		size = min(size+expandedSize(child, known), mostNodes+1)
	}
	known[n] = size
	return size
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// list reads each item of a list; a lone value is a list of one.
func list(item reader) reader {
	return func(key string, n *yaml.Node) error {
		if n.Kind != yaml.SequenceNode {
			return item(key, n)
		}
		if len(n.Content) == 0 {
			return Line(n.Line).Errorf("%s is empty", key)
		}
		for _, child := range n.Content {
			if err := item(key, resolve(child)); err != nil {
				return err
			}
		}
		return nil
	}
}

// scalar reads a single value with parse, which reports whether it was what is wanted.
func scalar(wanted string, parse func(string) bool) reader {
	return func(key string, n *yaml.Node) error {
		value := strings.TrimSpace(n.Value)
		switch {
		case n.Kind != yaml.ScalarNode:
			return Line(n.Line).Errorf("%s needs %s, not a list or a mapping", key, wanted)
		case value == "" || isNull(n):
			return Line(n.Line).Errorf("%s needs %s, and has no value", key, wanted)
		case !parse(value):
			return Line(n.Line).Errorf("%s needs %s, not %q", key, wanted, value)
		}
		return nil
	}
}

func text(dst *string) reader {
	return scalar("some text", func(s string) bool { *dst = s; return true })
}

func texts(dst *[]string) reader {
	return list(scalar("some text", func(s string) bool { *dst = append(*dst, s); return true }))
}

func either(dst *bool, yes, no string) reader {
	return scalar(yes+" or "+no, func(s string) bool {
		*dst = strings.EqualFold(s, yes)
		return *dst || strings.EqualFold(s, no)
	})
}

// boolean takes YAML 1.1's words too, as most people and tools still write them.
func boolean(dst *bool) reader {
	return scalar("true or false", func(s string) bool {
		s = strings.ToLower(s)
		*dst = slices.Contains([]string{"true", "yes", "on"}, s)
		return *dst || slices.Contains([]string{"false", "no", "off"}, s)
	})
}

// yesOrNo reads a boolean into a field that is empty when it is not given.
func yesOrNo(dst *string) reader {
	return func(key string, n *yaml.Node) error {
		var yes bool
		if boolean(&yes)(key, n) != nil {
			return text(dst)(key, n) // the data's reader says what it takes
		}
		*dst = map[bool]string{true: "yes", false: "no"}[yes]
		return nil
	}
}

// wholeNumber leaves out 5.000 and 5,000, which mean different things in different countries.
var wholeNumber = regexp.MustCompile(`^\+?(\d+(_\d{3})*|\d+(\.\d+)?[eE]\+?\d+)$`)

func count(dst *int) reader {
	return scalar(fmt.Sprintf("a whole number from 1 to %d, such as 5000", math.MaxInt32), func(s string) bool {
		v, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
		*dst = int(v)
		return err == nil && wholeNumber.MatchString(s) && v == math.Trunc(v) && v >= 1 && v <= math.MaxInt32
	})
}

func seed(dst *uint64) reader {
	return scalar("a whole number, 0 or more", func(s string) bool {
		v, err := strconv.ParseUint(s, 10, 64)
		*dst = v
		return err == nil
	})
}

func positive(dst *float64) reader {
	return scalar("a number above 0", func(s string) bool {
		v, err := strconv.ParseFloat(s, 64)
		*dst = v
		return err == nil && v > 0 && !math.IsInf(v, 0)
	})
}

func number(dst *float64) reader {
	return scalar("a number, such as 0.01 or 1e-4", func(s string) bool {
		v, err := strconv.ParseFloat(s, 64)
		*dst = v
		return err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
	})
}
