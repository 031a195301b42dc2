// Package decode reads the values of a study file from YAML, with errors that name the line and say what to write.
package decode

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

// A Reader takes the value of one key. Values are read from the text as
// typed, since YAML's own rules make 010 eight and "no" false.
type Reader func(key string, n *yaml.Node) error

// Keys maps each key that a mapping may hold to its reader.
type Keys map[string]Reader

// Read reads a mapping, which errors call what.
func (k Keys) Read(what string, n *yaml.Node) error {
	valid := strings.Join(slices.Sorted(maps.Keys(k)), ", ")
	if n.Kind != yaml.MappingNode {
		return Line(n.Line).Errorf("%s needs lines of the form \"key: value\"; the keys are %s", what, valid)
	}
	return EachPair(n, func(key, value *yaml.Node) error {
		switch {
		case k[key.Value] != nil && IsNull(value), strings.HasPrefix(key.Value, "x-"):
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

// IsNull is true of null and ~, which mean that a key is left out. A key with nothing after it is more likely a slip.
func IsNull(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value != "" }

// EachPair visits a mapping's own pairs, and then those that it merges with << and does not override.
func EachPair(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	return eachNewPair(n, map[string]bool{}, visit)
}

func eachNewPair(n *yaml.Node, visited map[string]bool, visit func(key, value *yaml.Node) error) error {
	lines := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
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
		if Resolve(other).Kind != yaml.MappingNode {
			return Line(other.Line).Errorf("<< merges a mapping, or a list of mappings")
		}
		if err := eachNewPair(Resolve(other), visited, visit); err != nil {
			return err
		}
	}
	return nil
}

// Resolve follows an alias.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// List reads each item of a list; a lone value is a list of one.
func List(item Reader) Reader {
	return func(key string, n *yaml.Node) error {
		if n.Kind != yaml.SequenceNode {
			return item(key, n)
		}
		if len(n.Content) == 0 {
			return Line(n.Line).Errorf("%s is empty", key)
		}
		for _, child := range n.Content {
			if err := item(key, Resolve(child)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Scalar reads a single value with parse, which reports whether it was what is wanted.
func Scalar(wanted string, parse func(string) bool) Reader {
	return func(key string, n *yaml.Node) error {
		value := strings.TrimSpace(n.Value)
		switch {
		case n.Kind != yaml.ScalarNode:
			return Line(n.Line).Errorf("%s needs %s, not a list or a mapping", key, wanted)
		case value == "" || IsNull(n):
			return Line(n.Line).Errorf("%s needs %s, and has no value", key, wanted)
		case !parse(value):
			return Line(n.Line).Errorf("%s needs %s, not %q", key, wanted, value)
		}
		return nil
	}
}

// Text reads any value as it is written.
func Text(dst *string) Reader {
	return Scalar("some text", func(s string) bool { *dst = s; return true })
}

// Texts reads a list of texts.
func Texts(dst *[]string) Reader {
	return List(Scalar("some text", func(s string) bool { *dst = append(*dst, s); return true }))
}

// Either reads one of two words.
func Either(dst *bool, yes, no string) Reader {
	return Scalar(yes+" or "+no, func(s string) bool {
		*dst = strings.EqualFold(s, yes)
		return *dst || strings.EqualFold(s, no)
	})
}

// Bool takes YAML 1.1's words too, as most people and tools still write them.
func Bool(dst *bool) Reader {
	return Scalar("true or false", func(s string) bool {
		s = strings.ToLower(s)
		*dst = slices.Contains([]string{"true", "yes", "on"}, s)
		return *dst || slices.Contains([]string{"false", "no", "off"}, s)
	})
}

// YesOrNo reads a boolean into a field that is empty when it is not given.
func YesOrNo(dst *string) Reader {
	return func(key string, n *yaml.Node) error {
		var yes bool
		if Bool(&yes)(key, n) != nil {
			return Text(dst)(key, n) // the data's reader says what it takes
		}
		*dst = map[bool]string{true: "yes", false: "no"}[yes]
		return nil
	}
}

// wholeNumber leaves out 5.000 and 5,000, which mean different things in different countries.
var wholeNumber = regexp.MustCompile(`^\+?(\d+(_\d{3})*|\d+(\.\d+)?[eE]\+?\d+)$`)

// Count reads a whole number above 0.
func Count(dst *int) Reader {
	return Scalar(fmt.Sprintf("a whole number from 1 to %d, such as 5000", math.MaxInt32), func(s string) bool {
		v, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
		*dst = int(v)
		return err == nil && wholeNumber.MatchString(s) && v == math.Trunc(v) && v >= 1 && v <= math.MaxInt32
	})
}

// Seed reads a whole number from 0 on.
func Seed(dst *uint64) Reader {
	return Scalar("a whole number, 0 or more", func(s string) bool {
		v, err := strconv.ParseUint(s, 10, 64)
		*dst = v
		return err == nil
	})
}

// Positive reads a finite number above 0.
func Positive(dst *float64) Reader {
	return Scalar("a number above 0", func(s string) bool {
		v, err := strconv.ParseFloat(s, 64)
		*dst = v
		return err == nil && v > 0 && !math.IsInf(v, 0)
	})
}

// Number reads a finite number.
func Number(dst *float64) Reader {
	return Scalar("a number, such as 0.01 or 1e-4", func(s string) bool {
		v, err := strconv.ParseFloat(s, 64)
		*dst = v
		return err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
	})
}

// Located also notes the line of the value.
func Located(line *Line, read Reader) Reader {
	return func(key string, n *yaml.Node) error {
		*line = Line(n.Line)
		return read(key, n)
	}
}
