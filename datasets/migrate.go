package datasets

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

var firstRevision = regexp.MustCompile(`^[0-9a-f]{64}$`)

// ReadAs is [File.Read] for a run that has begun, and that stored its table's Hash. An upgrade may change what is
// inferred from a file; ReadAs follows the rules of that run, and so gives the same columns, splits and Hash.
// If the file or the fields have changed since, so has the Hash.
func (f File) ReadAs(hash string) (*Table, error) {
	if !firstRevision.MatchString(hash) {
		return f.Read()
	}
	t, err := f.read(&table.Rules{First: true})
	if info, statErr := os.Stat(f.Path); err != nil || t.hash == hash || statErr != nil || !info.Mode().IsRegular() {
		return t, err
	}
	if other, err := t.asInFirstRelease(f).read(&table.Rules{First: true}); err == nil && other.hash == hash {
		return other, nil
	}
	return t, nil
}

// asInFirstRelease returns f with the fields that give that release's reading. It had no revision of its own, though it
// left out more columns for their names, and always took NA as missing.
func (t *Table) asInFirstRelease(f File) File {
	s := t.data
	kept, _ := s.findAll("", f.Keep) // reading has checked it
	for _, j := range s.features {
		name, p := s.spacedName(j), s.profiles[j]
		words, _ := s.words(j)
		many := max(min(p.numbers/4, 1000), fewValues)
		identifies := !p.fractional && identifierName.MatchString(name) && len(s.distinctNumbers(j, many)) > min(many, p.numbers-1)
		if !kept[j] && words < p.numbers && s.Mixed && (identifies || dateName.MatchString(name)) {
			f.Ignore = append(slices.Clip(f.Ignore), s.names[j])
		}
	}
	if slices.ContainsFunc(s.profiles, func(p profile) bool { return p.naIsCode }) {
		f.Missing = []string{`?,NA,N/A,n/a,#N/A,NaN,nan,NULL,null,\N`}
	}
	return f
}

// FormerHash returns the Hash that earlier releases gave, if they read and split the file in the same way, and else "".
func (t *Table) FormerHash() string { return t.formerHash }

// migrate gives the table the first revision's hash where that is true of it. content has had the bytes of the files.
func (t *Table) migrate(content hash.Hash, f File) {
	if rules := t.data.rules; rules.Differs && !rules.First {
		return
	} else if rules.Differs {
		t.notices = append(t.notices, "this is how an earlier release read and split the file when the run began; a new run would do it otherwise, and better")
	}
	plain := t.data.shortestSpellings(t.schema)
	describe := func(c Column) string {
		var categories []string
		for _, name := range c.Categories {
			categories = append(categories, cmp.Or(plain[name], name))
		}
		return fmt.Sprintf("datasets.Column{Name:%q, Position:%d, Mean:0, Scale:0, Categories:%#v, Shares:[]float64(nil)}", c.Name, c.Position, categories)
	}
	var features []string
	var rounded []int
	for _, c := range t.schema.Features {
		features = append(features, describe(c))
		if p := t.data.profiles[c.Position-1]; c.Categories == nil && p.low != p.high && p.isConstant() {
			rounded = append(rounded, c.Position-1)
		}
	}
	fmt.Fprintf(content, "datasets.Schema{Header:%t, Columns:%d, Features:[]datasets.Column{%s}, Target:%s, Shape:%#v} %q %q",
		t.schema.Header, t.schema.Columns, strings.Join(features, ", "), describe(t.schema.Target), t.schema.Shape, f.Decimal, f.Encoding)
	if unusual := slices.DeleteFunc(slices.Clone(t.schema.Missing), table.Missing); len(unusual) > 0 || f.AllRows || f.Separator != "" {
		fmt.Fprintf(content, " %q %t %q", unusual, f.AllRows, f.Separator)
	}
	if slices.Sort(rounded); rounded != nil {
		fmt.Fprintf(content, " constant %d", rounded)
	}
	if t.formerHash = hex.EncodeToString(content.Sum(nil)); t.data.rules.First {
		t.hash = t.formerHash
	}
}

// shortestSpellings maps each category that is the one spelling of a number, such as 0.50, to the shortest: 0.5.
func (s *sheet) shortestSpellings(schema Schema) map[string]string {
	shortest := map[string]string{}
	for _, c := range append(slices.Clip(schema.Features), schema.Target) {
		if c.Categories == nil {
			continue
		}
		j, names, spelled := c.Position-1, newVocabulary(c.Categories).exact, map[float64][]string{}
		for _, word := range s.Columns[j].Words {
			text, v := spelling.Clean(word.Text), s.number(j, word.Value)
			if _, ok := names[text]; ok && !math.IsNaN(v) && !slices.Contains(spelled[v], text) {
				spelled[v] = append(spelled[v], text)
			}
		}
		for v, texts := range spelled {
			if len(texts) == 1 && !padded.MatchString(texts[0]) {
				shortest[texts[0]] = s.Columns[j].Text(table.Cell(v))
			}
		}
	}
	return shortest
}

// WithoutLists returns the text as earlier releases read it, which left out Parquet's lists.
func (t *Text) WithoutLists() *Text {
	kept, columns := *t.header.Table, t.header.Columns
	kept.Columns = slices.DeleteFunc(slices.Clone(columns), func(c table.Column) bool { return c.List })
	without := &Text{header: newHeader(&kept), Rows: make([][]string, len(t.Rows))}
	without.Columns = without.header.names
	for i, row := range t.Rows {
		for j, cell := range row {
			if !columns[j].List {
				without.Rows[i] = append(without.Rows[i], cell)
			}
		}
	}
	return without
}
