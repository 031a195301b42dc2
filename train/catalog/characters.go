package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

const (
	charactersName = "characters"
	// Validation and the test each get a tenth of the text, up to this many characters.
	maxHeldOut = 50_000
	// The start must not change with a solver's batch size.
	pretrainingBatch = 8
)

// characters is the problem of predicting each next character of a text.
func characters(text func() string) problemEntry {
	return problemEntry{
		Entry: Entry{charactersName, "predict the next character of Newton's Opticks, or of the text given with --data, by a transformer or an LSTM", []Setting{
			choice("network", "an lstm has one layer, and no heads or blocks", "transformer", "lstm"),
			integer("length", 32, 1, 4096, "characters in a row"),
			integer("width", 48, 1, 4096, "features of each character"),
			integer("heads", 4, 1, 256, "of attention; they divide the width"),
			integer("blocks", 2, 1, 64, "of attention and a dense layer"),
			integer("pretrain", 0, 0, 1_000_000, "steps of AdamW on the first nine tenths in lower case; the run then fine-tunes on the rest"),
			batchSetting(8), precisionSetting(),
		}},
		make: func(v values, _ *Model) (*Problem, error) {
			return inPrecision(v, nextCharacter[float32], nextCharacter[float64])(v, text())
		},
	}
}

// TakesText reports whether spec names the problem whose data is a text, and not a table.
func TakesText(spec string) bool {
	name, _, _ := strings.Cut(spec, ":")
	return tidy(name) == charactersName
}

// TextProblem returns the problem that spec names, on a user's text. Its Canonical depends on the text, not on the path.
func TextProblem(text, path, spec, model string) (*Problem, error) {
	if model != "" {
		return nil, fmt.Errorf("%s has a graph of its own and takes no model", charactersName)
	}
	e, given, err := lookup("problem", []problemEntry{withSharedSettings(characters(func() string { return text }))}, spec)
	if err != nil {
		return nil, err
	}
	p, err := e.build(e.complete(given, values{"sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}), nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.Name = path
	return p, nil
}

// tokenise numbers the characters that occur in text, in the order of their code points.
func tokenise(text string) (tokens []int, vocabulary int) {
	number := map[rune]int{}
	for _, c := range text {
		number[c] = 0
	}
	for i, c := range slices.Sorted(maps.Keys(number)) {
		number[c] = i
	}
	tokens = make([]int, 0, utf8.RuneCountInString(text))
	for _, c := range text {
		tokens = append(tokens, number[c])
	}
	return tokens, len(number)
}

func nextCharacter[T kernel.Float](v values, text string) (*Problem, error) {
	var earlier string
	if v.int("pretrain") > 0 {
		characters := []rune(text)
		cut := len(characters) * 9 / 10
		earlier = strings.ToLower(string(characters[:cut]))
		text = earlier + string(characters[cut:])
	}
	tokens, vocabulary := tokenise(text)
	cut, length := utf8.RuneCountInString(earlier), v.int("length")
	before, tokens := tokens[:cut], tokens[cut:]
	all, rows := rowsOf(tokens, length)
	const fewestRows = 10
	if rows < fewestRows {
		return nil, fmt.Errorf("the text has %d characters to learn from, and rows of length %d need at least %d", len(tokens), length, fewestRows*length+1)
	}
	build, err := languageModel[T](v, vocabulary)
	if err != nil {
		return nil, err
	}
	heldOut := min(0.1, maxHeldOut/float64(len(tokens)))
	p := &Problem{Steps: 4000, Metric: train.Metric{Name: "loss", Measure: (*train.Evaluator).Loss}, Overlap: heldOut / (1 - heldOut), presets: rates(0.5, 0.05, 0.005)}
	if steps := v.int("pretrain"); steps > 0 {
		source, _ := rowsOf(before, length)
		build, p.Steps, p.presets = pretrainedOn[T](source, steps, build), 500, rates(0.1, 0.01, 0.001)
	}
	p.New = func(seed uint64) (_ *Instance, err error) {
		task := &train.Task{Metric: p.Metric, Seed: random.Named(seed, "batches")}
		if task.Train, task.Validation, task.Test, err = all.Split(heldOut, heldOut, random.Named(seed, "data")); err != nil {
			return nil, err
		}
		if task.Model, err = build(v.int("batch"), random.Named(seed, "start")); err != nil {
			return nil, err
		}
		return &Instance{Task: task, Rows: rows, Features: length}, nil
	}
	return p, nil
}

// rowsOf cuts tokens into rows that do not overlap, so that no character is a target in two sets.
func rowsOf(tokens []int, length int) (_ datasets.Fields, rows int) {
	rows = max(len(tokens)-1, 0) / length
	present, next := make(datasets.Vectors[int], rows), make(datasets.Vectors[int], rows)
	for i := range rows {
		present[i], next[i] = tokens[i*length:][:length], tokens[i*length+1:][:length]
	}
	return datasets.Fields{"tokens": present, "next": next}, rows
}

// A modelMaker builds a model at its start.
type modelMaker func(batch int, seed uint64) (*models.Model, error)

func languageModel[T kernel.Float](v values, vocabulary int) (modelMaker, error) {
	net := models.Transformer{Vocabulary: vocabulary, Length: v.int("length"), Width: v.int("width"), Heads: v.int("heads"), Blocks: v.int("blocks")}
	build := func(batch int, seed uint64) (*models.Model, error) { return models.NewTransformer[T](net, batch, seed) }
	if v["network"] == "lstm" {
		net.Blocks, net.Heads = 1, 0 // for the sizes below
		build = func(batch int, seed uint64) (*models.Model, error) {
			return models.NewRecurrent[T](models.Recurrent{Vocabulary: vocabulary, Length: net.Length, Width: net.Width}, batch, seed)
		}
	}
	if err := cmp.Or(
		checkSize("the model", net.Width, 12*net.Blocks*net.Width+2*vocabulary+net.Length),
		checkSize("a batch's way through the model", v.int("batch"), net.Length, net.Blocks*(16*net.Width+net.Heads*net.Length)+vocabulary),
	); err != nil {
		return nil, err
	}
	// Building it once refuses a model that cannot work before any trial starts.
	_, err := build(v.int("batch"), 0)
	return build, err
}

// pretrainedOn returns a maker whose models all start from the weights of one run of AdamW on source.
func pretrainedOn[T kernel.Float](source datasets.Fields, steps int, build modelMaker) modelMaker {
	trained := sync.OnceValues(func() (*models.Model, error) {
		model, err := build(pretrainingBatch, 0)
		if err != nil {
			return nil, err
		}
		solver := &solvers.AdamW{Rate: solvers.Cosine(0.01, 0).WarmUp(steps/20 + 1), Steps: steps, WeightDecay: 0.1}
		task := &train.Task{Model: model, Train: source, KeepLast: true}
		_, err = train.Run(context.Background(), task, solver, train.Options{Steps: steps, ValidateEvery: steps, Threads: 1})
		return model, err
	})
	return func(batch int, seed uint64) (*models.Model, error) {
		start, err := trained()
		if err != nil {
			return nil, fmt.Errorf("pretraining: %w", err)
		}
		model, err := build(batch, seed)
		if err != nil {
			return nil, err
		}
		for i, w := range model.Weights {
			copy(dense.Memory[T](w.Value()), dense.Memory[T](start.Weights[i].Value()))
		}
		return model, nil
	}
}
