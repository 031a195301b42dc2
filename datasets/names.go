package datasets

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// A header finds the columns of a table by name or position.
type header struct {
	*table.Table
	names  []string         // a blank name is replaced by the column's position
	byName map[string][]int // columns by folded name
}

func newHeader(t *table.Table) header {
	h := header{t, make([]string, len(t.Columns)), map[string][]int{}}
	for _, blank := range []bool{false, true} {
		for j, c := range t.Columns {
			if (c.Name == "") != blank {
				continue
			}
			if h.names[j] = c.Name; blank {
				if h.names[j] = strconv.Itoa(j + 1); h.byName[h.names[j]] != nil {
					h.names[j] = fmt.Sprint("Unnamed: ", j) // as pandas has it
				}
			}
			folded := spelling.FoldName(h.names[j])
			h.byName[folded] = append(h.byName[folded], j)
		}
	}
	return h
}

// quote returns column j as messages call it.
func (h header) quote(j int) string {
	if h.Columns[j].Name == "" {
		return fmt.Sprintf("%d (unnamed)", j+1)
	}
	return fmt.Sprintf("%.60q", h.names[j])
}

// quoteAll lists the first of the columns.
func (h header) quoteAll(columns []int) string { return list(columns, h.quote) }

// named returns the column with this very name, else the one whose name is like it, else -1.
func (h header) named(name string) (int, error) {
	like := h.byName[spelling.FoldName(name)]
	same := slices.DeleteFunc(slices.Clone(like), func(j int) bool { return h.names[j] != spelling.Clean(name) })
	if len(same) > 0 {
		like = same
	}
	switch len(like) {
	case 0:
		return -1, nil
	case 1:
		return like[0], nil
	}
	return -1, fmt.Errorf("columns %d and %d are both named %q; rename or remove one", like[0]+1, like[1]+1, name)
}

// find returns the column that a user gave by name or position.
func (h header) find(text string) (int, error) {
	if j, err := h.named(text); j >= 0 || err != nil {
		return j, err
	}
	switch n, _ := strconv.Atoi(strings.TrimSpace(text)); {
	case n > 0 && n <= len(h.Columns):
		return n - 1, nil
	case n < 0 && n >= -len(h.Columns):
		return len(h.Columns) + n, nil
	}
	return -1, fmt.Errorf("there is no column %q; %s", text, h.listColumns())
}

// findAll finds each entry of a field's list, which is one column or several joined by commas.
func (h header) findAll(field string, entries []string) (map[int]bool, error) {
	found := map[int]bool{}
	for _, entry := range entries {
		parts := []string{entry}
		if len(h.byName[spelling.FoldName(entry)]) == 0 {
			parts = strings.Split(entry, ",")
		}
		for _, part := range parts {
			j, err := h.find(part)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", field, err)
			}
			found[j] = true
		}
	}
	return found, nil
}

func (h header) listColumns() string {
	if !h.Header {
		return fmt.Sprintf("the file has no header, and its columns go from 1 to %d", len(h.Columns))
	}
	return "the columns are " + h.quoteAll(upTo(len(h.Columns)))
}

// labelColumns says how many numbers keep their spelling in the columns that may hold labels, by name or position.
type labelColumns map[string]int

func (l labelColumns) add(room int, entries ...string) {
	for _, entry := range entries {
		for _, part := range append(strings.Split(entry, ","), entry) {
			key := spelling.FoldName(part) // which also drops the sign of a position
			l[key] = max(l[key], room)
		}
	}
}

// spellings is table.Options.Spellings. Other columns keep enough for a feature's categories, unless they are very many.
func (l labelColumns) spellings(name string, j, columns int) int {
	ordinary := min(maxCategories+1, max(2*fewValues, 1<<17/columns))
	return max(ordinary, l[spelling.FoldName(name)], l[strconv.Itoa(j+1)], l[strconv.Itoa(columns-j)])
}

// some quotes the first words of a list.
func some(words []string) string {
	return list(words, func(word string) string { return fmt.Sprintf("%.60q", word) })
}

func list[E any](all []E, show func(E) string) string {
	const most = 20
	var shown []string
	for _, e := range all[:min(len(all), most)] {
		shown = append(shown, show(e))
	}
	if len(all) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(shown, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
