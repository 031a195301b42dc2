package finetune

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
)

// A template is text in which {column} stands for a cell, and {{ and }} for braces.
type template struct {
	texts  []string // before each cell, and after the last
	fields []field
}

func parseTemplate(text string, find func(name string) (field, error)) (t template, err error) {
	var literal strings.Builder
	for rest := text; rest != ""; {
		switch name, after, closed := strings.Cut(rest[1:], "}"); {
		case strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "}}"):
			literal.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '}' || rest[0] == '{' && (!closed || name == "" || strings.Contains(name, "{")):
			return t, fmt.Errorf("%.80q has a brace that encloses no column; for the brace itself, write it twice", text)
		case rest[0] == '{':
			f, err := find(name)
			if err != nil {
				return t, fmt.Errorf("{%.60s}: %w", name, err)
			}
			t.texts, t.fields, rest = append(t.texts, literal.String()), append(t.fields, f), after
			literal.Reset()
		default:
			literal.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	t.texts = append(t.texts, literal.String())
	return t, nil
}

// fill puts a row's cells in, as the parts that are Plain. They are not searched for braces.
func (t template) fill(row int) (parts []language.Part) {
	for i, text := range t.texts {
		if parts = append(parts, language.Part{Text: text}); i < len(t.fields) {
			parts = append(parts, language.Part{Text: t.fields[i].cells[row], Plain: true})
		}
	}
	return slices.DeleteFunc(parts, func(p language.Part) bool { return p.Text == "" })
}

// A field is a column, or something within its cells, as in meta.title or choices[0].
type field struct {
	name  string
	cells []string
}

// findField takes the longest start of a name that is a column, and the rest as a path through the JSON in it.
func findField(file *datasets.Text, name string) (f field, err error) {
	column, unknown := file.Column(name)
	end := len(name)
	for err = unknown; err != nil; column, err = file.Column(name[:end]) {
		if end = strings.LastIndexAny(name[:end], ".["); end <= 0 {
			return f, unknown
		}
	}
	path := strings.FieldsFunc(name[end:], func(r rune) bool { return strings.ContainsRune(`.[]'"`, r) })
	f = field{file.Columns[column] + name[end:], make([]string, len(file.Rows))}
	found := false
	for i, row := range file.Rows {
		cell, ok := follow(row[column], path)
		f.cells[i], found = cell, found || ok
	}
	if !found {
		return f, fmt.Errorf("no cell of the column %q has %.60s", file.Columns[column], name[end:])
	}
	return f, file.Check(column)
}

// follow returns what lies at the end of a path of keys and indices. A negative index counts from the end.
func follow(cell string, path []string) (_ string, found bool) {
	for _, step := range path {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		var value json.RawMessage
		if json.Unmarshal([]byte(cell), &object) == nil {
			value = object[step]
		} else if i, err := strconv.Atoi(step); err == nil && json.Unmarshal([]byte(cell), &list) == nil && i >= -len(list) && i < len(list) {
			value = list[(i+len(list))%len(list)]
		}
		if cell = ""; value == nil {
			return "", false
		} else if json.Unmarshal(value, &cell) != nil { // which leaves null empty
			cell = string(value)
		}
	}
	return cell, true
}
