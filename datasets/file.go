package datasets

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets/internal/table"
	"github.com/basinopt/basin/internal/spelling"
)

// A File says where data is and how to read it: CSV or TSV, JSON Lines, npy or npz, IDX, or LIBSVM, each also gzipped,
// and Parquet in a program that imports [github.com/basinopt/basin/datasets/parquet].
// Only Path is required; the format is told by the content and the rest is inferred.
// A column is given by its name, or by its position from 1 (or from -1, at the end).
type File struct {
	// Path is a file, or a folder of IDX files named as MNIST's are.
	Path string
	// Test is a file of test rows. Without one, a fifth of the rows are set aside.
	Test string
	// Target is the column to predict, by default the last. For arrays it may name an array of the
	// npz file, or a second file.
	Target string
	// Task is "classification" or "regression".
	Task string
	// Ignore lists columns to leave out.
	Ignore []string
	// Keep lists columns to use although they look like identifiers, dates or free text, or mix numbers with words.
	Keep []string
	// Header is "yes" or "no": whether a row of names comes before the data.
	Header string
	// Decimal is "point" or "comma". It is needed only where a file cannot settle what 1,234 means.
	Decimal string
	// Encoding is that of text with no byte-order mark, such as "windows-1252". The default is UTF-8.
	Encoding string
	// Separator is "comma", "semicolon", "tab", "bar" or "space".
	Separator string
	// Missing lists the words and numbers that stand for no value, in place of the usual ones such as NA.
	// An empty cell always does. An entry may join several by commas.
	Missing []string
	// Categories lists columns whose cells are categories as they are written, even numbers or words that differ by case.
	Categories []string
	// AllRows keeps the rows that look like units, totals, notes or the header again.
	AllRows bool
	// SplitCopies deals out the copies of a row like any other rows, so that a test row may also be a training row.
	SplitCopies bool
}

const (
	classification = "classification"
	regression     = "regression"
)

// options checks the fields that have a few valid values, and returns those that concern parsing.
func (f File) options() (table.Options, error) {
	_, headerErr := choose("Header", f.Header, map[string]bool{"yes": true, "no": true})
	_, taskErr := choose("Task", f.Task, map[string]bool{classification: true, regression: true})
	decimal, decimalErr := choose("Decimal", f.Decimal, map[string]byte{"point": '.', "comma": ','})
	separator, separatorErr := choose("Separator", f.Separator, map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "bar": '|', "space": ' '})
	labels := labelColumns{}
	labels.add(2*maxClasses, cmp.Or(f.Target, "-1,-2,-3,-4")) // the last columns may be ignored, or padding
	labels.add(table.MaxColumns+1, slices.Concat(f.Keep, f.Categories)...)
	return table.Options{
		Encoding: f.Encoding, Header: f.Header, Decimal: decimal, Separator: separator, AllRows: f.AllRows,
		Spellings: labels.spellings,
	}, errors.Join(headerErr, taskErr, decimalErr, separatorErr)
}

// missingWords returns the words of Missing one by one, or nil if it has no entry.
func (f File) missingWords() (words []string) {
	for _, entry := range f.Missing {
		for word := range strings.SplitSeq(entry, ",") {
			words = append(words, spelling.Clean(word))
		}
	}
	return words
}

func choose[V any](field, text string, choices map[string]V) (V, error) {
	v, ok := choices[text]
	if !ok && text != "" {
		return v, fmt.Errorf("the field %s must be %s, not %q", field, strings.Join(slices.Sorted(maps.Keys(choices)), " or "), text)
	}
	return v, nil
}

// A Table is a file that has been read and understood, but not yet scaled. [Split] turns it into sets.
// It never changes, so it may be split by many goroutines at once.
type Table struct {
	path       string
	data, test *sheet // test is nil unless the test rows came apart
	schema     Schema // without what is fitted on the training rows
	notices    []string
	copies     []int32 // for each of data.rows, the first that equals it; nil if rows are split one by one

	hash, formerHash string
}

// Read reads the file and works out its features, target and task.
func (f File) Read() (*Table, error) { return f.read(new(table.Rules)) }

func (f File) read(rules *table.Rules) (*Table, error) {
	o, err := f.options()
	if err != nil {
		return nil, err
	}
	content, missing := sha256.New(), newMissingValues(f.missingWords())
	o.Content, o.Target, o.Sentinels, o.Rules = content, f.Target, missing.sentinels, rules
	if f.Target != "" {
		o.Names = []string{f.Target}
	}
	raw, err := table.Read(f.Path, o)
	if err != nil {
		return nil, err
	}
	t := &Table{path: f.Path, data: newSheet(raw, missing, rules)}
	if err := t.inferSchema(f); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	t.notices = t.data.Notices
	if err := t.readTest(f, o); err != nil {
		return nil, err
	}
	if !f.SplitCopies {
		t.findCopies()
	}
	t.hash = t.identify(content.Sum(nil))
	t.migrate(content, f)
	return t, nil
}

// readTest reads the separate test rows, if there are any, and lines their columns up with the data's.
func (t *Table) readTest(f File, o table.Options) (err error) {
	raw, name := t.data.Test, "the test rows of "+f.Path
	if f.Test != "" {
		if t.schema.expect(&o); !t.data.Mixed && t.schema.Target.Name != f.Target {
			o.Target = "" // it named the file of the training targets
		}
		if raw, err = table.Read(f.Test, o); err != nil {
			return err
		}
		name = f.Test
	}
	if raw == nil {
		return nil
	}
	t.test = newSheet(raw, t.data.missing, o.Rules)
	if err = t.test.bind(&t.schema, true); err == nil {
		err = t.test.readTargets(t.schema.Target.Categories)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, notice := range t.test.Notices {
		t.notices = append(t.notices, "test rows: "+notice)
	}
	return nil
}

// Schema returns the columns that were chosen, before any fitting: it has no means, scales or shares,
// and all the categories of the file. The caller must not change its slices.
func (t *Table) Schema() Schema { return t.schema }

// HasTest reports whether the test rows are given apart, and so are the same in every split.
func (t *Table) HasTest() bool { return t.test != nil }

// Hash identifies the content of the files and how it was understood, but not their paths.
func (t *Table) Hash() string { return t.hash }

// String tells, in a few lines, what was understood and what was left out. Show it to the user.
func (t *Table) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s", t.path, plural(len(t.data.rows), "row"))
	if t.test != nil {
		fmt.Fprintf(&b, " and %d to test on", len(t.test.rows))
	}
	fmt.Fprintf(&b, ", %s", plural(len(t.schema.Features), "feature"))
	if t.data.Mixed && !t.schema.Header {
		b.WriteString(", no header")
	}
	if target := t.schema.Target; target.Categories == nil {
		fmt.Fprintf(&b, "\n  regression on column %q", target.Name)
	} else {
		fmt.Fprintf(&b, "\n  classification of column %q into %d classes: %s", target.Name, len(target.Categories), some(target.Categories))
	}
	for _, notice := range t.notices {
		b.WriteString("\n  " + notice)
	}
	return b.String()
}
