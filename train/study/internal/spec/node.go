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
		if k[key.Value] != nil {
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

func eachPair(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if first, ok := seen[key.Value]; ok {
			return Line(key.Line).Errorf("%q was already given on line %d", key.Value, first)
		}
		seen[key.Value] = key.Line
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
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
		case value == "":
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
