// Ownmodel trains a Gorgonia graph of its own on a table, saves it, loads it into a new graph and predicts.
// The table may be any with a numeric target; rents.csv is made up.
//
//	go run ./examples/ownmodel -data examples/ownmodel/rents.csv -target rent
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func main() {
	file := datasets.File{Task: "regression"}
	flag.StringVar(&file.Path, "data", "examples/ownmodel/rents.csv", "the table")
	flag.StringVar(&file.Target, "target", "", "the column to predict (default the last)")
	dir := flag.String("out", "ownmodel-run", "folder for the model")
	flag.Parse()

	rmse, err := fit(context.Background(), file, *dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintf(os.Stderr, "test error %.4g; saved in %s\n", rmse, *dir)
	if err := predict(os.Stdout, file, *dir); err != nil {
		log.Fatal(err)
	}
}

// newModel builds a gated layer beside a linear one: (tanh(xA) ⊙ sigmoid(xB))·v + xw + c.
func newModel(features int) *models.Model {
	const batch, units = 32, 16
	g, rng, must := gorgonia.NewGraph(), rand.New(rand.NewPCG(1, 2)), gorgonia.Must
	m := &models.Model{
		Input:  gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithShape(batch, features), gorgonia.WithName("x")),
		Target: gorgonia.NewVector(g, tensor.Float64, gorgonia.WithShape(batch), gorgonia.WithName("y")),
	}
	times := func(x *gorgonia.Node, name string, shape ...int) *gorgonia.Node {
		start := make([]float64, tensor.Shape(shape).TotalSize())
		for i := range start {
			start[i] = rng.NormFloat64() / math.Sqrt(float64(shape[0]))
		}
		w := gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(start)), gorgonia.WithName(name))
		m.Weights = append(m.Weights, w)
		return must(gorgonia.Mul(x, w))
	}
	value := must(gorgonia.Tanh(times(m.Input, "A", features, units)))
	gate := must(gorgonia.Sigmoid(times(m.Input, "B", features, units)))
	sum := must(gorgonia.Add(times(must(gorgonia.HadamardProd(value, gate)), "v", units), times(m.Input, "w", features)))
	offset := gorgonia.NodeFromAny(g, 0.0, gorgonia.WithName("c"))
	m.Weights = append(m.Weights, offset)
	m.Output = must(gorgonia.Add(sum, offset))
	m.Loss = must(gorgonia.Square(must(gorgonia.Sub(m.Output, m.Target))))
	return m
}

// fit trains and saves a model, and returns its test error in the target's units.
func fit(ctx context.Context, file datasets.File, dir string) (float64, error) {
	table, err := file.Read()
	if err != nil {
		return 0, err
	}
	fmt.Fprintln(os.Stderr, table)
	parts, err := datasets.Split[float64](table, 1)
	if err != nil {
		return 0, err
	}
	const steps = 3000
	model := newModel(parts.Train.Features)
	task := &train.Task{Model: model, Train: parts.Train, Validation: parts.Validation, Test: parts.Test}
	result, err := train.Run(ctx, task, &solvers.PowerHP{Loss: model.Loss, Steps: steps}, train.Options{Steps: steps})
	if err != nil {
		return 0, err
	}
	schema, err := json.MarshalIndent(parts.Schema, "", "  ")
	if err != nil {
		return 0, err
	}
	return result.Test * parts.Schema.Target.Scale, errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "schema.json"), schema, 0o644),
		models.SaveWeights(filepath.Join(dir, "weights.safetensors"), model.Weights))
}

// predict needs only the two saved files and the code of the graph.
func predict(out io.Writer, file datasets.File, dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "schema.json"))
	if err != nil {
		return err
	}
	var schema datasets.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return err
	}
	rows, notices, err := datasets.Encode[float64](&schema, file)
	if err != nil {
		return err
	}
	for _, notice := range notices {
		fmt.Fprintln(os.Stderr, notice)
	}
	model := newModel(rows.Features)
	if err := models.LoadWeights(filepath.Join(dir, "weights.safetensors"), model.Weights); err != nil {
		return err
	}
	evaluator, err := train.NewEvaluator(model, 0)
	if err != nil {
		return err
	}
	outputs, err := evaluator.Predict(rows)
	if err != nil {
		return err
	}
	return schema.WritePredictions(out, outputs)
}
