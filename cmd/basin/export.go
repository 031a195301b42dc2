package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/finetune"
)

func newExportCommand() *cobra.Command {
	var out, base string
	command := &cobra.Command{
		Use:   "export DIR --out FOLDER",
		Short: "Merge a fine-tuned model's adapters into a plain model",
		Long: `Export adds the adapters of a run, or any in PEFT's format, to the pretrained weights. It writes a model that
transformers opens, in the precision that those weights are stored in, with its tokenizer, chat template and
generation settings.`,
		Example: "  basin export run --out merged",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if out == "" {
				return usage(errors.New("give a new folder for the model with --out FOLDER"))
			}
			location, err := finetune.Locate(args[0])
			if err != nil {
				return err
			}
			status := &downloads{out: command.ErrOrStderr()}
			defer status.close()
			location.Base, location.Progress, location.Notify = base, status.progress, status.notify
			if err := location.Export(command.Context(), out); err != nil {
				return err
			}
			status.notify(fmt.Sprintf("The model is in %s.", out))
			return nil
		},
	}
	command.Flags().StringVar(&out, "out", "", "`folder` for the model, which must be new or empty")
	command.Flags().StringVar(&base, "model", "", "the pretrained model's `folder` or name, if it has moved")
	return command
}
