// Lstm learns to spell from the clauses of Newton's Opticks. They vary in length, so there is a graph for each
// length. All the graphs share one set of weights and one solver.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// A full stop stands before and after each clause.
const alphabet = ". abcdefghijklmnopqrstuvwxyz"

func main() {
	model, result, err := learn(clauses(60), 1500)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loss on unseen clauses: %.2f a letter; a blind guess has %.2f\n", result.Test, math.Log(float64(len(alphabet))))
	for _, start := range []string{"the pri", "of refr"} {
		text, err := complete(model, start, 20)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s|%s\n", start, text)
	}
}

// build makes the graph for one shape of batch. Its weights need no values, as train binds them to the first graph's.
func build(batch, length int) (*models.Model, error) {
	const features, units = 16, 96
	g := gorgonia.NewGraph()
	node := func(name string, dtype tensor.Dtype, shape ...int) *gorgonia.Node {
		return gorgonia.NewTensor(g, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
	}
	m := &models.Model{
		Input:  node("letters", tensor.Int, batch, length),
		Target: node("next", tensor.Int, batch, length),
		Mask:   node("mask", tensor.Float32, batch, length),
		Resize: build,
	}
	weight := func(name string, shape ...int) *gorgonia.Node {
		w := node(name, tensor.Float32, shape...)
		m.Weights = append(m.Weights, w)
		return w
	}

	x, err := layers.Embedding(weight("embedding", len(alphabet), features), m.Input)
	if err != nil {
		return nil, err
	}
	lstm := layers.LSTM{Input: weight("input", features, 4*units), Recurrent: weight("recurrent", units, 4*units), Bias: weight("bias", 4*units)}
	if x, _, err = lstm.Run(x, layers.State{}); err != nil {
		return nil, err
	}
	if m.Output, err = layers.Linear(x, weight("output", units, len(alphabet)), weight("output bias", len(alphabet))); err != nil {
		return nil, err
	}
	m.Loss, err = layers.CrossEntropy(m.Output, m.Target, m.Mask)
	return m, err
}

func learn(data datasets.Fields, steps int) (*models.Model, *train.Result, error) {
	model, err := build(16, 8)
	if err != nil {
		return nil, nil, err
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for _, w := range model.Weights {
		start := make([]float32, w.Shape().TotalSize())
		for i := range start {
			start[i] = 0.1 * float32(rng.NormFloat64())
		}
		if err := gorgonia.Let(w, tensor.New(tensor.WithShape(w.Shape()...), tensor.WithBacking(start))); err != nil {
			return nil, nil, err
		}
	}
	task := &train.Task{Model: model, Seed: 1}
	if task.Train, task.Validation, task.Test, err = data.Split(0.1, 0.1, 1); err != nil {
		return nil, nil, err
	}
	solver := &solvers.AdamW{Rate: solvers.Cosine(0.02, 0), Steps: steps}
	result, err := train.Run(context.Background(), task, solver, train.Options{Steps: steps, ValidateEvery: steps / 5})
	return model, result, err
}

// clauses returns each distinct clause of at most so many letters, and the letter that follows each of its own.
func clauses(longest int) datasets.Fields {
	var letters, next datasets.Sequences[int]
	seen, word := map[string]bool{}, regexp.MustCompile(`[a-z]+`)
	for _, clause := range regexp.MustCompile(`[.,;:?]`).Split(strings.ToLower(datasets.Opticks()), -1) {
		clause = strings.Join(word.FindAllString(clause, -1), " ")
		if len(clause) > 6 && len(clause) <= longest && !seen[clause] {
			ids := encode("." + clause + ".")
			letters, next, seen[clause] = append(letters, ids[:len(ids)-1]), append(next, ids[1:]), true
		}
	}
	return datasets.Fields{"letters": letters, "next": next}
}

func encode(text string) (ids []int) {
	for _, letter := range text {
		ids = append(ids, strings.IndexRune(alphabet, letter))
	}
	return ids
}

// complete returns the likeliest letters after start, one at a time, up to the end of the clause.
func complete(model *models.Model, start string, most int) (string, error) {
	evaluator, err := train.NewEvaluator(model, 0)
	if err != nil {
		return "", err
	}
	var rest string
	for len(rest) < most && !strings.HasSuffix(rest, ".") {
		logits, err := evaluator.Predict(datasets.Fields{"letters": datasets.Sequences[int]{encode("." + start + rest)}})
		if err != nil {
			return "", err
		}
		last := logits[len(logits)-len(alphabet):]
		rest += string(alphabet[slices.Index(last, slices.Max(last))])
	}
	return rest, nil
}
