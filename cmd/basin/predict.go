package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/train/finetune"
)

func newPredictCommand() *cobra.Command {
	var file datasets.File
	var language languageFlags
	var asJSON bool
	command := &cobra.Command{
		Use:   "predict DIR --data FILE",
		Short: "Predict with a model that train or finetune saved",
		Long: `Predict writes CSV to standard output, with one row for each row of the file, in order: the label and the
probability of each class, the value in the target's units, or a language model's completion.
Columns are matched by name; others are ignored.`,
		Example: `  basin train --data penguins.csv --target species --out model
  basin predict model --data new.csv > predictions.csv`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if file.Path == "" {
				return usage(errors.New("give the rows to predict with --data FILE"))
			}
			format := datasets.CSV
			if asJSON {
				format = datasets.JSONLines
			}
			if finetune.IsSaved(args[0]) {
				return language.predict(command, args[0], file, format)
			} else if err := language.refuse(command); err != nil {
				return usage(err)
			}
			model, err := predict.Open(args[0])
			if err != nil {
				return err
			}
			return interruptible(command.Context(), func() error {
				return model.PredictFile(command.OutOrStdout(), format, file, func(notice string) {
					fmt.Fprintln(command.ErrOrStderr(), printable(file.Path+": "+inFlags(notice)))
				})
			})
		},
	}
	addReadingFlags(command, &file)
	command.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines, with exact text and numbers, in place of CSV")
	language.addTo(command)
	return command
}
