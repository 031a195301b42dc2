package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/train/finetune"
)

func newPredictCommand() *cobra.Command {
	var f languageFlags
	command := &cobra.Command{
		Use:   "predict MODEL --data FILE",
		Short: "Predict with a model that train or finetune saved",
		Long: `Predict writes CSV to standard output, with one row for each row of the file, in order: the label and the
probability of each class, the value in the target's units, or a language model's answer.
Columns are matched by name; others are ignored.
It takes the language models and flags that 'basin generate' does, but is greedy unless the flags say otherwise.`,
		Example: `  basin train --data penguins.csv --target species --out model
  basin predict model --data new.csv > predictions.csv`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.file.Path == "" && !command.Flags().Changed("prompt") {
				return usage(errors.New("give the rows to predict with --data FILE"))
			}
			if isLanguageModel(args[0]) {
				return f.answer(command, args[0], false)
			} else if err := f.refuse(command); err != nil {
				return usage(err)
			}
			return f.onDevice(command, func(gpu *graph.Device) error {
				model, err := predict.Open(args[0], graph.On(gpu))
				if err != nil {
					return err
				}
				return model.PredictFile(guarded(command.OutOrStdout()), f.format(), f.file, func(notice string) {
					fmt.Fprintln(command.ErrOrStderr(), printable(f.file.Path+": "+inFlags(notice)))
				})
			})
		},
	}
	command.Flags().SortFlags = false
	addReadingFlags(command, &f.file)
	f.addTo(command, "0")
	return command
}

// isLanguageModel takes owner/name for a model on the hub, unless it looks like a mistyped path.
func isLanguageModel(name string) bool {
	if finetune.IsSaved(name) || language.IsFolder(name) {
		return true
	}
	owner, rest, _ := strings.Cut(name, "/")
	_, err := os.Stat(owner)
	return rest != "" && filepath.IsLocal(name) && errors.Is(err, fs.ErrNotExist)
}
