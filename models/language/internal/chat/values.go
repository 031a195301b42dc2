package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
)

// Parse turns JSON into a template's value. It keeps the order of keys, and passes each string through change.
func Parse(content []byte, change func(string) string) (jinja.Value, error) {
	d := json.NewDecoder(bytes.NewReader(content))
	d.UseNumber()
	return parse(d, change, maxNesting/2)
}

func parse(d *json.Decoder, change func(string) string, depth int) (v jinja.Value, err error) {
	token, err := d.Token()
	if text, ok := token.(string); ok {
		return jinja.NewString(change(text)), nil
	} else if _, ok := token.(json.Delim); !ok {
		return jinja.FromGoValue(token), err
	} else if depth == 0 {
		return v, fmt.Errorf("its JSON is nested over %d deep", maxNesting/2)
	}
	var items []jinja.Value
	for d.More() {
		if v, err = parse(d, change, depth-1); err != nil {
			return v, err
		}
		items = append(items, v)
	}
	if _, err = d.Token(); err != nil || token == json.Delim('[') {
		return jinja.NewList(items), err
	}
	v = jinja.NewDict()
	for pair := range slices.Chunk(items, 2) {
		v.AsDict().Set(pair[0].AsString(), pair[1])
	}
	return v, nil
}

// A notation writes values as Python's json.dumps does, or as its repr.
type notation struct {
	strings.Builder
	python, ascii, sorted bool
	comma, colon, indent  string
	lines                 bool
}

// str is Python's function of that name.
func str(v jinja.Value) string {
	switch {
	case v.IsString():
		return v.AsString()
	case v.IsUndefined():
		return ""
	}
	n := notation{python: true, comma: ", ", colon: ": "}
	n.write(v, 0)
	return n.String()
}

func toJSON(a arguments, k keywords) (jinja.Value, error) {
	if len(a) > 1 || a[0].IsUndefined() {
		return a[0], errors.New("tojson takes a value that is defined, and options by name")
	} else if size(a[0], nil, maxValue, maxNesting) > maxValue {
		return a[0], errTooLarge
	}
	n := notation{ascii: k["ensure_ascii"].IsTruthy(), sorted: k["sort_keys"].IsTruthy(), comma: ", ", colon: ": "}
	if k["indent"].IsInt() {
		n.lines, n.comma, n.indent = true, ",", strings.Repeat(" ", int(k["indent"].AsInt()))
	}
	if s := k["separators"]; s.IsList() {
		n.comma, n.colon = str(s.AsList().Get(0)), str(s.AsList().Get(1))
	}
	n.write(a[0], 0)
	return jinja.NewString(n.String()), nil
}

func (n *notation) write(v jinja.Value, depth int) {
	switch {
	case v.IsString():
		n.quote(v.AsString())
	case v.IsList():
		n.items("[]", v.AsList().Len(), depth, func(i int) { n.write(v.AsList().Get(i), depth+1) })
	case v.IsDict():
		keys := v.AsDict().OrderedKeys()
		if n.sorted {
			slices.Sort(keys)
		}
		n.items("{}", len(keys), depth, func(i int) {
			n.quote(keys[i])
			n.WriteString(n.colon)
			n.write(v.AsDict().Data[keys[i]], depth+1)
		})
	case v.IsFloat():
		text := strconv.FormatFloat(v.AsFloat(), 'e', -1, 64)
		if exponent, _ := strconv.Atoi(text[strings.IndexByte(text, 'e')+1:]); exponent >= -4 && exponent < 16 {
			if text = strconv.FormatFloat(v.AsFloat(), 'f', -1, 64); !strings.Contains(text, ".") {
				text += ".0"
			}
		}
		n.WriteString(text)
	case n.python:
		n.WriteString(v.String())
	case v.IsBool() || v.IsInt():
		n.WriteString(strings.ToLower(v.String()))
	default:
		n.WriteString("null")
	}
}

func (n *notation) items(brackets string, count, depth int, item func(int)) {
	newLine := func(depth int) {
		if n.lines && count > 0 {
			n.WriteString("\n" + strings.Repeat(n.indent, depth))
		}
	}
	n.WriteByte(brackets[0])
	for i := range count {
		if i > 0 {
			n.WriteString(n.comma)
		}
		newLine(depth + 1)
		item(i)
	}
	newLine(depth)
	n.WriteByte(brackets[1])
}

func (n *notation) quote(text string) {
	mark := '"'
	if n.python && (!strings.Contains(text, "'") || strings.Contains(text, `"`)) {
		mark = '\''
	}
	n.WriteRune(mark)
	for _, r := range text {
		switch short := strings.IndexRune("\n\r\t\b\f", r); {
		case r == mark || r == '\\':
			n.WriteString(`\` + string(r))
		case short >= 0 && (short < 3 || !n.python):
			n.WriteString(`\` + "nrtbf"[short:short+1])
		case r < ' ' && n.python:
			fmt.Fprintf(n, `\x%02x`, r)
		case r < ' ' || n.ascii && r > '~' && !unicode.Is(unicode.Noncharacter_Code_Point, r): // which are the caller's marks
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(n, `\u%04x`, unit)
			}
		default:
			n.WriteRune(r)
		}
	}
	n.WriteRune(mark)
}
