package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train/finetune"
)

// languageFlags are those of "generate" and "predict".
type languageFlags struct {
	file   datasets.File
	asJSON bool
	device deviceFlags

	// Only a language model takes the rest.
	prompt, system, model, precision string
	limit, batch, threads            int
	sampling                         language.Sampling
	seed                             uint64
}

func samplingFlags() []string { return []string{"temperature", "top-k", "top-p", "min-p"} }

// addTo takes a description of the default sampling.
func (f *languageFlags) addTo(command *cobra.Command, sampling string) {
	flags := command.Flags()
	flags.Var(once(&f.prompt), "prompt", `the text to answer, in which \n is a new line; with --data, that of a row, in which {column} is that cell`)
	flags.Var(once(&f.system), "system", "a system turn to put before the --prompt of a chat model")
	flags.BoolVar(&f.asJSON, "json", false, "write JSON Lines, with exact text and numbers")
	flags.IntVar(&f.limit, "max-new-tokens", 0, "the most `tokens` in an answer (default 256, or what the run or the model suggests)")
	flags.Float64Var(&f.sampling.Temperature, "temperature", 0, "sample at this temperature; 0 takes the likeliest token (default: "+sampling+")")
	flags.IntVar(&f.sampling.TopK, "top-k", 0, "sample among so many of the likeliest tokens; 0 means all")
	flags.Float64Var(&f.sampling.TopP, "top-p", 0, "sample among the likeliest tokens that together have this probability")
	flags.Float64Var(&f.sampling.MinP, "min-p", 0, "sample among the tokens that have this share of the likeliest one's probability")
	flags.Float64Var(&f.sampling.RepetitionPenalty, "repetition-penalty", 0, "above 1, makes the tokens that the text has already less likely")
	flags.Uint64Var(&f.seed, "seed", 1, "fixes the samples")
	flags.Var(choiceFlag{&f.precision, []string{"float32", "bfloat16", "int8"}}, "precision", "of a language model's weights (default that of the run, or float32)")
	flags.StringVar(&f.model, "model", "", "the `folder` or name of the model under an adapter, if it has moved")
	flags.IntVar(&f.batch, "batch", 16, "rows that a language model takes at a time; no written answer depends on it")
	flags.IntVar(&f.threads, "threads", 0, "cores for a language model (default: all)")
	f.device.addTo(command)
}

func (f *languageFlags) format() datasets.OutputFormat {
	if f.asJSON {
		return datasets.JSONLines
	}
	return datasets.CSV
}

func (f *languageFlags) refuse(command *cobra.Command) error {
	names := append(samplingFlags(), "prompt", "system", "max-new-tokens", "repetition-penalty", "seed", "precision", "model", "batch", "threads")
	if i := slices.IndexFunc(names, command.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for a language model, or a folder that 'basin finetune' has finished", names[i])
	}
	return nil
}

func (f *languageFlags) check(given func(string) bool) error {
	switch {
	case f.batch < 1 || f.batch > 65536 || f.threads < 0 || f.threads > 1024:
		return errors.New("--batch must be from 1 to 65536, and --threads from 0 to 1024")
	case given("max-new-tokens") && f.limit < 1:
		return errors.New("--max-new-tokens must be at least 1")
	case given("top-p") && f.sampling.TopP == 0 || given("repetition-penalty") && f.sampling.RepetitionPenalty == 0:
		return errors.New("--top-p and --repetition-penalty must be above 0; 1 turns them off")
	case given("system") && f.file.Path != "":
		return errors.New("--system is for a single --prompt; in a file, put the system turn in each conversation")
	}
	return f.sampling.Check()
}

// override lays the flags that were given over a model's own settings. Any flag of sampling turns it on.
func (f *languageFlags) override(s language.Sampling, given func(string) bool) language.Sampling {
	if slices.ContainsFunc(samplingFlags(), given) {
		s.Temperature = cmp.Or(s.Temperature, 1)
	}
	if given("temperature") {
		s.Temperature = f.sampling.Temperature
	}
	if given("top-k") {
		s.TopK = f.sampling.TopK
	}
	if given("min-p") {
		s.MinP = f.sampling.MinP
	}
	s.TopP, s.RepetitionPenalty = cmp.Or(f.sampling.TopP, s.TopP), cmp.Or(f.sampling.RepetitionPenalty, s.RepetitionPenalty)
	return s
}

// answer runs a language model, with its own settings of generation or else with plain greedy decoding, under the flags.
func (f *languageFlags) answer(command *cobra.Command, name string, ownSettings bool) error {
	given := command.Flags().Changed
	if err := f.check(given); err != nil {
		return usage(err)
	}
	p, err := finetune.NewPredictor(name)
	if err != nil {
		return err
	}
	collectEarly()
	status := &downloads{out: command.ErrOrStderr()}
	p.Model, p.Batch, p.Threads, p.Notify, p.Progress = cmp.Or(f.model, p.Model), f.batch, f.threads, status.notify, status.progress
	p.Format, p.Precision, p.Prompt, p.Limit, p.Seed, p.ModelSettings = f.format(), f.precision, unescape(f.prompt), f.limit, f.seed, ownSettings
	p.Adjust = func(s language.Sampling) language.Sampling { return f.override(s, given) }
	return f.onDevice(command, func(gpu *graph.Device) error {
		defer status.close()
		p.Device = gpu
		out := guarded(command.OutOrStdout())
		switch {
		case f.file.Path != "":
			return p.Predict(command.Context(), out, f.file)
		case given("system"):
			return p.Chat(command.Context(), out, []language.Message{{Role: "system", Content: unescape(f.system)}, {Role: "user", Content: p.Prompt}})
		}
		return p.Generate(command.Context(), out, p.Prompt)
	})
}

// onDevice runs work that an interruption may cut short.
func (f *languageFlags) onDevice(command *cobra.Command, work func(*graph.Device) error) error {
	return f.device.using(command, 0, func(gpu *graph.Device) error {
		return interruptible(command.Context(), func() error { return work(gpu) })
	})
}

// guarded keeps text from controlling the terminal, if out is one. Anywhere else the text stays exact.
func guarded(out io.Writer) io.Writer {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return out
	}
	return printableWriter(out)
}

func printableWriter(out io.Writer) io.Writer {
	return transform.NewWriter(out, runes.Map(printableRune))
}
