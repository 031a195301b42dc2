package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/datasets"
	_ "github.com/basinopt/basin/datasets/parquet" // one more format for --data
	"github.com/basinopt/basin/train/catalog"
)

// addReadingFlags adds the flags that say how to read a file.
func addReadingFlags(command *cobra.Command, file *datasets.File) {
	flags := command.Flags()
	flags.StringVar(&file.Path, "data", "", "`file` of rows: CSV, TSV, JSON Lines, Parquet, npy, npz, IDX or LIBSVM, each also gzipped")
	addTextFlags(command, file, "inferred")
	flags.Var(choiceFlag{&file.Decimal, []string{"point", "comma"}}, "decimal", "the decimal mark (default inferred)")
	flags.StringArrayVar(&file.Missing, "missing", nil, "`words` and numbers that stand for no value, in place of NA, null and the like")
	flags.BoolVar(&file.AllRows, "all-rows", false, "keep the rows that look like units, totals, notes or the header again")
}

// addTextFlags adds those that say how to find the cells of a text file.
func addTextFlags(command *cobra.Command, file *datasets.File, header string) {
	flags := command.Flags()
	flags.StringVar(&file.Encoding, "encoding", "", "`name` of the text encoding, such as windows-1252 (default UTF-8)")
	flags.Var(choiceFlag{&file.Header, []string{"yes", "no"}}, "header", "whether a row names the columns (default "+header+")")
	flags.Var(choiceFlag{&file.Separator, []string{"comma", "semicolon", "tab", "bar", "space"}}, "separator", "what separates the cells (default inferred)")
}

// dataFlags make a problem of a user's file.
type dataFlags struct {
	datasets.File
	settings string
	began    string // the table's hash in the run that is carried on, if any
}

func addDataFlags(command *cobra.Command) *dataFlags {
	d, flags := new(dataFlags), command.Flags()
	addReadingFlags(command, &d.File)
	flags.StringVar(&d.Target, "target", "", "`column` to predict, by name or position from 1 (default the last)")
	flags.StringVar(&d.Test, "test", "", "`file` of test rows (default a fifth of --data)")
	flags.Var(choiceFlag{&d.Task, []string{"classification", "regression"}}, "task", "what to learn (default inferred)")
	flags.StringArrayVar(&d.Ignore, "ignore", nil, "`columns` to leave out")
	flags.StringArrayVar(&d.Keep, "keep", nil, "`columns` to use although they look like identifiers, dates or free text")
	flags.StringArrayVar(&d.Categories, "categories", nil, "`columns` whose cells are categories as they are written, even numbers")
	flags.BoolVar(&d.SplitCopies, "split-copies", false, "let copies of a row fall on both sides of the split")
	flags.StringVar(&d.settings, "data-settings", "", "`settings` for --data (default batch=32,label-noise=0,precision=float32)")
	return d
}

// problem reads the file and tells the user what was understood. Without --data it returns nil.
func (d *dataFlags) problem(command *cobra.Command, model string) (*catalog.Problem, error) {
	if d.Path == "" {
		if command.Flags().Changed("data") {
			return nil, usage(errors.New("--data needs a file"))
		}
		for _, name := range []string{"target", "test", "task", "ignore", "keep", "data-settings", "encoding", "header", "decimal", "separator", "missing", "categories", "all-rows", "split-copies"} {
			if command.Flags().Changed(name) {
				return nil, usage(fmt.Errorf("--%s needs --data", name))
			}
		}
		return nil, nil
	}
	var table *datasets.Table
	if err := interruptible(command.Context(), func() (err error) { table, err = d.ReadAs(d.began); return err }); err != nil {
		return nil, err
	}
	fmt.Fprintln(command.ErrOrStderr(), printable(inFlags(table.String())))
	problem, err := catalog.FileProblem(table, d.Path, d.settings, model)
	return problem, usage(err)
}

// fileField matches where a message names a field of datasets.File, and the quoted text in which it cannot.
var fileField = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|(^|[ (])(?:File|Job|Predictor)\.(Limit|Prompt|Rendered|MaxLength|Test|Target|Task|Ignore|Keep|Header|Decimal|Encoding|Separator|Missing|Categories|AllRows|SplitCopies)\b(?: = "([\w/-]+)")?`)

// inFlags turns the fields in a message of package datasets into the flags that set them.
func inFlags(message string) string {
	return fileField.ReplaceAllStringFunc(message, func(match string) string {
		m := fileField.FindStringSubmatch(match)
		if m[2] == "" {
			return match
		}
		return m[1] + strings.TrimSpace("--"+strings.ToLower(strings.NewReplacer("AllRows", "all-rows", "Limit", "max-new-tokens", "MaxLength", "max-length", "SplitCopies", "split-copies").Replace(m[2]))+" "+m[3])
	})
}

// A flagWriter passes on each message through inFlags.
type flagWriter struct{ io.Writer }

func (w flagWriter) Write(message []byte) (int, error) {
	_, err := io.WriteString(w.Writer, inFlags(string(message)))
	return len(message), err
}

// interruptible returns when work does or ctx ends. It is for work that has nothing to save, and that may be
// blocked on a pipe; the process exits without it.
func interruptible(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A choiceFlag takes one of a few words.
type choiceFlag struct {
	value   *string
	choices []string
}

func (c choiceFlag) String() string { return *c.value }
func (c choiceFlag) Type() string   { return strings.Join(c.choices, "|") }

func (c choiceFlag) Set(text string) error {
	if *c.value = strings.ToLower(text); !slices.Contains(c.choices, *c.value) {
		return fmt.Errorf("choose %s", strings.Join(c.choices, " or "))
	}
	return nil
}
