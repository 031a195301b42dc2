package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Notes keep a command's flags in its --out, under keys such as "--data". No argument holds a NUL, so that ends each value.
const endOfValue = "\x00"

// noteFlags returns the flags that were given or inherited, but for those that concern this call alone.
func noteFlags(command *cobra.Command) map[string]string {
	notes := map[string]string{}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains([]string{"out", "overwrite", "json", "threads", "mpi", "workers", "shard", "tune-only"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.Name == "data" || flag.Name == "test" || flag.Name == "target" && isTargetFile(value) {
				value = absolute(value)
			}
			notes["--"+flag.Name] += value + endOfValue
		}
	})
	return notes
}

// isTargetFile tells a second file from the name of a column.
func isTargetFile(target string) bool {
	info, err := os.Stat(target)
	return err == nil && !info.IsDir() && strings.ContainsAny(target, ".-")
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

func notedValues(notes map[string]string, flag string) []string {
	text, ok := strings.CutSuffix(notes["--"+flag], endOfValue)
	if !ok {
		return nil
	}
	return strings.Split(text, endOfValue)
}

// repeats reports whether a flag is left out, or is as it was noted.
func repeats(command *cobra.Command, notes map[string]string, name string) bool {
	flag := command.Flags().Lookup(name)
	return !flag.Changed || slices.Equal(notedValues(notes, name), []string{flag.Value.String()})
}

// fillFlags gives each flag that was left out, and is no exception, its noted values.
func fillFlags(command *cobra.Command, notes map[string]string, except ...string) (err error) {
	flags := command.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || slices.Contains(except, flag.Name) {
			return
		}
		for _, value := range notedValues(notes, flag.Name) {
			if refusal := flags.Set(flag.Name, value); refusal != nil {
				err = fmt.Errorf("the run in --out has %w", refusal)
			}
		}
	})
	return err
}
