package catalog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

const (
	charactersName = "characters"
	// Validation and the test each get a tenth of the text, up to this many characters.
	maxHeldOut = 50_000
)

// characters is the problem of predicting each next character of a text.
func characters(text func() string) problemEntry {
	return problemEntry{
		Entry: Entry{charactersName, "predict the next character of Newton's Opticks, or of the text given with --data, by a transformer", []Setting{
			integer("length", 32, 1, 4096, "characters in a row"),
			integer("width", 48, 1, 4096, "features of each character"),
			integer("heads", 4, 1, 256, "of attention; they divide the width"),
			integer("blocks", 2, 1, 64, "of attention and a dense layer"),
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
	tokens, vocabulary := tokenise(text)
	net := models.Transformer{Vocabulary: vocabulary, Length: v.int("length"), Width: v.int("width"), Heads: v.int("heads"), Blocks: v.int("blocks")}
	batch, rows := v.int("batch"), (len(tokens)-1)/net.Length
	const fewestRows = 10
	if rows < fewestRows {
		return nil, fmt.Errorf("the text has %d characters, and rows of length %d need at least %d", len(tokens), net.Length, fewestRows*net.Length+1)
	}
	if err := cmp.Or(
		checkSize("the model", net.Width, 12*net.Blocks*net.Width+2*vocabulary+net.Length),
		checkSize("a batch's way through the model", batch, net.Length, net.Blocks*(16*net.Width+net.Heads*net.Length)+vocabulary),
	); err != nil {
		return nil, err
	}
	// Building it once refuses a model that cannot work before any trial starts.
	if _, err := models.NewTransformer[T](net, batch, 0); err != nil {
		return nil, err
	}
	// The rows do not overlap, so no character is a target in two sets.
	present, next := make(datasets.Vectors[int], rows), make(datasets.Vectors[int], rows)
	for i := range rows {
		present[i], next[i] = tokens[i*net.Length:][:net.Length], tokens[i*net.Length+1:][:net.Length]
	}
	all, heldOut := datasets.Fields{"tokens": present, "next": next}, min(0.1, maxHeldOut/float64(len(tokens)))

	p := &Problem{Steps: 4000, Metric: train.Metric{Name: "loss", Measure: (*train.Evaluator).Loss}, Overlap: heldOut / (1 - heldOut), presets: rates(0.5, 0.05, 0.005)}
	p.New = func(seed uint64) (_ *Instance, err error) {
		task := &train.Task{Metric: p.Metric, Seed: random.Named(seed, "batches")}
		if task.Train, task.Validation, task.Test, err = all.Split(heldOut, heldOut, random.Named(seed, "data")); err != nil {
			return nil, err
		}
		if task.Model, err = models.NewTransformer[T](net, batch, random.Named(seed, "start")); err != nil {
			return nil, err
		}
		return &Instance{Task: task, Rows: rows, Features: net.Length}, nil
	}
	return p, nil
}
