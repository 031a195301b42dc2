package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newGenerateCommand() *cobra.Command {
	var f languageFlags
	command := &cobra.Command{
		Use:   "generate MODEL (--prompt TEXT | --data FILE)",
		Short: "Have a language model answer a prompt, or a file of them",
		Long: `Generate answers with a folder that 'basin finetune' saved, an adapter in PEFT's format, or a plain model,
from a folder or by its name on the Hugging Face hub. A chat model takes the prompt as the user's turn.
It samples as the model's generation_config.json says, unless the flags say otherwise.
With --data it writes CSV, with a row for each row of the file.`,
		Example: `  basin generate run --prompt 'Where is my parcel?'
  basin generate HuggingFaceTB/SmolLM2-135M-Instruct --data chats.jsonl --temperature 0.7 --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.file.Path == "" && !command.Flags().Changed("prompt") {
				return usage(errors.New("give a --prompt, or a file of rows with --data"))
			}
			return f.answer(command, args[0], true)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&f.file.Path, "data", "", "`file` of rows or conversations, as 'basin finetune' takes them")
	f.addTo(command, "the model's own")
	addTextFlags(command, &f.file, "yes")
	return command
}
