package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
)

type finetuneFlags struct {
	runFlags
	job    finetune.Job
	words  []string
	epochs float64
	reward rewardFlags
}

// finetuneSettings are the flags that pass their text to the catalog, which checks it.
func finetuneSettings() [][2]string {
	return [][2]string{
		{"rank", "`rank` of the adapters; 0 tunes all weights (default 8)"},
		{"alpha", "an adapter counts `alpha`/rank times (default twice the rank)"},
		{"adapt", "`projections` that get adapters, from query, key, value, output, gate, up and down (default query,value)"},
		{"adapt-blocks", "`number` of blocks that get adapters, from the top (default all, or for a zeroth-order solver the top one, with up and down too)"},
		{"batch", "`rows` in a batch (default 16, or 8 with a reward; with gradients and under 640 rows to train on, down to 4)"},
		{"max-length", "`tokens` in a row; a longer one is cut (default 1024, or 512 with --prompt, or the model's context)"},
		{"precision", "`float32|bfloat16|int8` for the frozen weights; the last two take a half and about a quarter of the memory (default float32)"},
	}
}

func newFinetuneCommand() *cobra.Command {
	var f finetuneFlags
	command := &cobra.Command{
		Use:   "finetune MODEL --data FILE",
		Short: "Fine-tune a pretrained language model",
		Long: `Fine-tune a GPT-2, OPT, Llama or Qwen model, from a folder or by its name on the Hugging Face hub.
MODEL may also be an adapter or an earlier run, which training then starts from.
It learns conversations, prompts with completions, instructions or plain text from a file that has TRL's or Alpaca's columns.
For other columns give --prompt: it then learns to continue that with the target column, or to choose among --words.
With --out the run is saved as it goes, the same command carries on, and the adapters are left in PEFT's format.`,
		Example: `  basin finetune HuggingFaceTB/SmolLM2-135M-Instruct --data chats.jsonl --out run
  basin generate run --prompt 'Where is my parcel?'

  basin finetune distilbert/distilgpt2 --data train.csv --test dev.csv --target label \
      --prompt '{text} It was' --words negative=terrible,positive=great --out run
  basin predict run --data new.csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.job.Model = cmp.Or(args...)
			if err := f.openEarlier(); err != nil {
				return err
			}
			if err := f.inherit(command); err != nil {
				return usage(err)
			}
			f.options.Checkpoint.Notes = noteFlags(command)
			return f.run(command)
		},
	}
	flags, data := command.Flags(), &f.job.Data
	flags.SortFlags = false
	flags.StringVar(&data.Path, "data", "", "`file` of rows: JSON Lines, JSON, CSV, TSV, Parquet or .txt, each also gzipped")
	flags.StringVar(&data.Test, "test", "", "`file` of test rows (default a twentieth of --data, or with --words a fifth; at most 1,000)")
	flags.StringVar(&data.Target, "target", "", "`column` with the class or the completion, by name or position from 1 (default the last)")
	flags.Var(once(&f.job.Prompt), "prompt", `the text of a row, in which {column} is that cell, {{ and }} are braces, and \n is a new line`)
	flags.StringArrayVar(&f.words, "words", nil, "`class=word` for each class, with commas between; a word may be several, or hold a {column}")
	flags.BoolVar(&f.job.Rendered, "rendered", false, "the cells are laid out for the model already, so special tokens in them count as such")
	f.reward.addTo(command)
	flags.Var(once(&f.solver), "solver", "a solver, with settings; zovh needs no backward pass (default adamw, or with a reward zovh)")
	for _, setting := range finetuneSettings() {
		flags.String(setting[0], "", setting[1])
	}
	f.addBudget(command)
	addTextFlags(command, data, "yes")
	return command
}

// unescape reads the escapes that are hard to type in a shell.
func unescape(text string) string {
	return strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t").Replace(text)
}

// parseWords reads lists of class=word. A pair that has a comma is put in double quotes, or given alone.
func parseWords(lists []string) (words []finetune.Word, err error) {
	for _, list := range lists {
		reader := csv.NewReader(strings.NewReader(strings.ReplaceAll(list, "\n", `\n`)))
		reader.TrimLeadingSpace, reader.LazyQuotes = true, true
		pairs, err := reader.Read()
		if err != nil || len(lists) > 1 && strings.Count(list, "=") == 1 && !strings.HasPrefix(list, `"`) {
			pairs = []string{list}
		}
		for _, pair := range pairs {
			class, text, ok := strings.Cut(pair, "=")
			if !ok {
				return nil, fmt.Errorf(`--words takes pairs such as negative=terrible,positive=great, and has %q; put a pair with a comma in double quotes`, pair)
			}
			words = append(words, finetune.Word{Class: strings.TrimSpace(class), Text: unescape(strings.Trim(text, " "))})
		}
	}
	return words, nil
}

// defaultSolver is the one that gave the best models, or for a reward, which has no gradient, ZoVH.
func (f *finetuneFlags) defaultSolver() string {
	if f.job.Reward != nil {
		return "zovh"
	}
	return "adamw"
}

// parse finds every mistake on the command line.
func (f *finetuneFlags) parse(command *cobra.Command) (job *catalog.LanguageJob, solver *catalog.Solver, err error) {
	if f.job.Model == "" {
		return nil, nil, errors.New("give the pretrained MODEL: a folder, or a name on the Hugging Face hub")
	}
	if f.job.Data.Path == "" {
		return nil, nil, errors.New("give the rows, as in --data chats.jsonl")
	}
	f.job.Prompt = unescape(f.job.Prompt)
	f.job.Words, err = parseWords(f.words)
	if err = cmp.Or(err, f.check(command), f.checkEpochs(command)); err != nil {
		return nil, nil, err
	}
	if f.job.Reward, err = f.reward.parse(command, f.earlier, f.job.Words); err != nil {
		return nil, nil, err
	}
	f.job.Threads, f.shown = f.options.Threads, shownLoss{reward: f.job.Reward != nil}
	var settings []string
	for _, setting := range finetuneSettings() {
		if flag := command.Flags().Lookup(setting[0]); flag.Changed {
			settings = append(settings, flag.Name+"="+strings.ReplaceAll(flag.Value.String(), ",", "+"))
		}
	}
	if job, err = catalog.NewLanguageJob(f.job, strings.Join(settings, ",")); err != nil {
		return nil, nil, err
	}
	solver, err = f.chosenSolver(f.defaultSolver())
	if err == nil && solver.ZerothOrder() && !f.earlier.exists() && !job.Tuning.AllWeights {
		// The blocks below run once for all of a step's probes.
		job.Tuning.Blocks = cmp.Or(job.Tuning.Blocks, language.TopBlock)
	}
	return job, solver, err
}

func (f *finetuneFlags) run(command *cobra.Command) error {
	job, solver, err := f.parse(command)
	if err != nil {
		return usage(err)
	}
	return f.device.using(command, f.localRank, func(gpu *graph.Device) error {
		job.Device = gpu
		return f.tune(command, job, solver)
	})
}

func (f *finetuneFlags) tune(command *cobra.Command, job *catalog.LanguageJob, solver *catalog.Solver) error {
	stop, err := f.reward.start(command)
	if err != nil {
		return err
	}
	defer stop()
	collectEarly()
	status := &downloads{out: command.ErrOrStderr()}
	job.Notify, job.Progress = status.notify, status.progress
	var opened *finetune.Problem
	if err := interruptible(command.Context(), func() (err error) {
		defer status.close()
		opened, err = finetune.Open(command.Context(), job.Job)
		return err
	}); err != nil {
		return err
	}
	dir := f.options.Checkpoint.Dir
	if err := opened.Pretrained().CheckDestination(dir); err != nil {
		return usage(err)
	}
	if (!solver.ZerothOrder() || job.Reward != nil) && !command.Flags().Changed("batch") {
		job.SetBatch(opened.Batch())
	}
	problem, err := job.Problem(opened)
	if err != nil {
		return err
	}
	if err := f.settleBudget(opened, problem, solver); err != nil {
		return usage(err)
	}
	training, validation, test := opened.Sizes()
	status.notify(fmt.Sprintf("%s: %d rows to train on, %d to validate on and %d to test on.", opened.Pretrained().Name, training, validation, test))
	f.options.Checkpoint.Notes[modelNote], f.modelFiles = cmp.Or(opened.Pretrained().Adapter, opened.Pretrained().Name), adapterFiles
	if f.options.WatchStart, f.slowSteps = true, true; job.Tuning.AllWeights {
		f.options.Scratch, f.modelFiles = cmp.Or(dir, os.TempDir()), tunedFiles
		if !command.Flags().Changed("checkpoint-every") {
			f.options.Checkpoint.Every *= 20 // each is twice the size of the model
		}
	}
	return f.fit(command, job.Device, problem, solver)
}

// collectEarly keeps the heap near the size of a model. By default Go lets garbage grow as large as all that is live.
// Weights hold no pointers, so collecting more often costs little.
func collectEarly() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(1)
	}
}
