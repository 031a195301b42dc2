package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/saved"
)

func newPredictCommand() *cobra.Command {
	var file datasets.File
	command := &cobra.Command{
		Use:   "predict DIR --data FILE",
		Short: "Predict with a model that train saved",
		Long: `Predict writes CSV to standard output, with one row for each row of the file, in order: the label and the
probability of each class, or the value in the target's units. Columns are matched by name; others are ignored.`,
		Example: `  basin train --data penguins.csv --target species --out model
  basin predict model --data new.csv > predictions.csv`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if file.Path == "" {
				return usage(errors.New("give the rows to predict with --data FILE"))
			}
			model, err := saved.Open(args[0])
			if err != nil {
				return err
			}
			return interruptible(command.Context(), func() error {
				return model.Predict(command.OutOrStdout(), file, func(notice string) {
					fmt.Fprintln(command.ErrOrStderr(), printable(file.Path+": "+inFlags(notice)))
				})
			})
		},
	}
	addReadingFlags(command, &file)
	return command
}
