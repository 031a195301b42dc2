package predict_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/train"
)

var mnist = models.Network{Shape: []int{784}, Hidden: []int{128}, Classes: 10}

func pixels(rows int) []float32 {
	x := make([]float32, rows*784)
	random.Uniform(x, 1, 0)
	return x
}

// scripts/serving_speed.py runs this beside ONNX Runtime, with -cpu 1,2.
func BenchmarkPredict(b *testing.B) {
	p := must(predict.New[float32](must(models.NewNetwork[float32](mnist, 64, 1)), graph.Threads(1)))
	for _, rows := range []int{1, 64} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(calls *testing.PB) {
				x, y := pixels(rows), make([]float32, rows*10)
				for calls.Next() {
					must(p.Predict(y[:0], x))
				}
			})
		})
	}
}

// Each model is built for a batch of 32.
func BenchmarkOneRowBesideTheEvaluator(b *testing.B) {
	tokens := make([]float32, 64)
	for name, model := range map[string]*models.Model{
		"mlp":         must(models.NewNetwork[float32](mnist, 32, 1)),
		"cnn":         must(models.NewNetwork[float32](models.Network{Shape: []int{1, 28, 28}, Filters: []int{16, 32}, Classes: 10, BatchNorm: true}, 32, 1)),
		"transformer": must(models.NewTransformer[float32](models.Transformer{Vocabulary: 80, Length: 64, Width: 64, Heads: 4, Blocks: 2}, 32, 1)),
		"lstm":        must(models.NewRecurrent[float32](models.Recurrent{Vocabulary: 80, Length: 64, Width: 64}, 32, 1)),
	} {
		x := pixels(1)
		if model.Input.Name() == "tokens" {
			x = tokens
		}
		b.Run(name+"/predictor", func(b *testing.B) {
			p := must(predict.New[float32](model))
			for y := make([]float32, p.Outputs()); b.Loop(); {
				must(p.Predict(y[:0], x))
			}
		})
		b.Run(name+"/evaluator", func(b *testing.B) {
			for e := must(train.NewEvaluator(model, 1)); b.Loop(); {
				must(e.Predict(&datasets.Set[float32]{X: x, Features: len(x)}))
			}
		})
	}
}

func BenchmarkTable(b *testing.B) {
	schema := &datasets.Schema{Columns: 21, Target: datasets.Column{Name: "y", Position: 21, Categories: []string{"no", "yes"}}}
	row := datasets.Row{Cells: map[string]string{}}
	for i := range 20 {
		schema.Features = append(schema.Features, datasets.Column{Name: "x" + strconv.Itoa(i), Position: i + 1, Scale: 1})
		row.Cells[schema.Features[i].Name] = "1.25"
	}
	table := must(predict.NewTable[float32](must(models.NewNetwork[float32](models.Network{Shape: []int{20}, Hidden: []int{64}, Classes: 2}, 32, 1)), schema))
	b.ReportAllocs()
	for b.Loop() {
		must(table.Predict(row))
	}
}
