package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/catalog"
)

// listed is an entry of the catalog, as "basin list" shows it.
type listed struct {
	Kind string `json:"kind"`
	catalog.Entry
	Search []catalog.Range `json:"search,omitempty"`
}

func newListCommand() *cobra.Command {
	var asJSON bool
	var problem string
	command := &cobra.Command{
		Use:     "list [NAME]...",
		Short:   "Show the problems, models and solvers, and their settings",
		Example: "  basin list\n  basin list solvers\n  basin list phase-retrieval sgd\n  basin list adam --problem digits",
		RunE: func(command *cobra.Command, names []string) error {
			entries, err := selectEntries(names)
			if err == nil {
				err = addSearch(entries, problem)
			}
			if err != nil {
				return usage(err)
			}
			out := command.OutOrStdout()
			switch {
			case asJSON:
				for _, e := range entries {
					if err := json.NewEncoder(out).Encode(e); err != nil {
						return err
					}
				}
				return nil
			case len(names) == 0:
				return printOverview(out, entries)
			}
			return printSettings(out, entries)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each")
	command.Flags().StringVar(&problem, "problem", "", "show the solvers' search spaces as they are on this `problem`")
	return command
}

// addSearch gives each solver its default search space, on a problem if one is named.
func addSearch(entries []listed, problemText string) (err error) {
	problem := new(catalog.Problem)
	if problemText != "" {
		if problem, err = catalog.ParseProblem(problemText, ""); err != nil {
			return err
		}
	}
	for i, e := range entries {
		if e.Kind == "solver" {
			solver, err := catalog.ParseSolver(e.Name)
			if err != nil {
				return err
			}
			entries[i].Search = solver.For(problem).Search()
		}
	}
	return nil
}

// selectEntries returns the entries with the given names or kinds, or all of them.
func selectEntries(names []string) (chosen []listed, err error) {
	var all []listed
	valid := []string{"problems", "models", "solvers"}
	for i, entries := range [][]catalog.Entry{catalog.Problems(), catalog.Models(), catalog.Solvers()} {
		for _, e := range entries {
			all, valid = append(all, listed{strings.TrimSuffix(valid[i], "s"), e, nil}), append(valid, e.Name)
		}
	}
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return nil, fmt.Errorf("nothing is called %q; choose from %s", name, strings.Join(valid, ", "))
		}
		for _, e := range all {
			if name == e.Name || name == e.Kind+"s" {
				chosen = append(chosen, e)
			}
		}
	}
	return chosen, nil
}

func printOverview(out io.Writer, entries []listed) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, e := range entries {
		if i == 0 || e.Kind != entries[i-1].Kind {
			fmt.Fprintf(table, "--%s\n", e.Kind)
		}
		fmt.Fprintf(table, "  %s\t%s\n", e.Name, e.Help)
		var names []string
		for _, s := range e.Settings {
			names = append(names, s.Name)
		}
		for line := range slices.Chunk(names, 8) {
			fmt.Fprintf(table, "  \t  [%s]\n", strings.Join(line, " "))
		}
	}
	fmt.Fprintln(table, "\nSettings follow a name, as in phase-retrieval:d=200,m=400. 'basin list NAME' explains them, and what tuning searches.")
	return table.Flush()
}

func printSettings(out io.Writer, entries []listed) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, e := range entries {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "--%s %s: %s\n", e.Kind, e.Name, e.Help)
		for _, s := range e.Settings {
			fmt.Fprintf(table, "  %s\t%s\t%s (%s)\n", s.Name, cmp.Or(s.Default, "-"), s.Help, s.Valid)
		}
		if len(e.Search) > 0 {
			fmt.Fprintln(table, "  Tuning searches these; a range around a preset moves with --problem:")
		}
		for _, r := range e.Search {
			fmt.Fprintf(table, "    %s\t%s\n", r.Name, r)
		}
	}
	return table.Flush()
}
