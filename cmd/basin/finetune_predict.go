package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train/finetune"
)

// languageFlags are those of "predict" that only a fine-tuned model takes.
type languageFlags struct {
	model          string
	batch, threads int
}

func (f *languageFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.model, "model", "", "after finetune: the pretrained model's `folder` or name, if it has moved")
	flags.IntVar(&f.batch, "batch", 16, "after finetune: rows in a batch")
	flags.IntVar(&f.threads, "threads", 0, "after finetune: cores to use (default: all)")
}

func (f *languageFlags) refuse(command *cobra.Command) error {
	names := []string{"model", "batch", "threads"}
	if i := slices.IndexFunc(names, command.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for a folder that 'basin finetune' has finished", names[i])
	}
	return nil
}

func (f *languageFlags) predict(command *cobra.Command, dir string, file datasets.File, format datasets.OutputFormat) error {
	if f.batch < 1 || f.batch > 65536 || f.threads < 0 || f.threads > 1024 {
		return usage(errors.New("--batch must be from 1 to 65536, and --threads from 0 to 1024"))
	}
	p, err := finetune.Load(dir)
	if err != nil {
		return err
	}
	collectEarly()
	status := &downloads{out: command.ErrOrStderr()}
	p.Model, p.Batch, p.Threads, p.Notify, p.Progress = cmp.Or(f.model, p.Model), f.batch, f.threads, status.notify, status.progress
	p.Format = format
	return interruptible(command.Context(), func() error {
		defer status.close()
		return p.Predict(command.Context(), command.OutOrStdout(), file)
	})
}
