package bench

import (
	"math"
	"os"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/device/devicetest"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// timeSteps times whole steps of train.Run, each on a new batch, once their graphs are captured.
func timeSteps(b *testing.B, m *models.Model, data datasets.Source, solver gorgonia.Solver, warmUp int) {
	_, err := train.Run(b.Context(), &train.Task{Model: m, Train: data, KeepLast: true}, solver, train.Options{
		Steps: math.MaxInt32, ValidateEvery: math.MaxInt32,
		OnStep: func(steps int, _ float64) error {
			if steps >= warmUp && !b.Loop() {
				return train.ErrStop
			}
			return nil
		},
	})
	check(b, err)
}

func randomTokens(rows, length, vocabulary int, seed uint64) (all datasets.Sequences[int]) {
	for row := range rows {
		all = append(all, make([]int, length))
		for i := range length {
			all[row][i] = random.Index(seed, uint64(row*length+i), vocabulary)
		}
	}
	return all
}

// BenchmarkGPUAdamW has its twins in scripts/gpu_speed.py.
func BenchmarkGPUAdamW(b *testing.B) {
	const warmUp = 4
	d := devicetest.Open(b)
	for _, w := range workloads[float32]()[2:] {
		b.Run(w.name, func(b *testing.B) {
			m, err := w.build()
			check(b, err)
			rows := 2 * m.Input.Shape()[0]
			set := &datasets.Set[float32]{X: make([]float32, rows*784), Y: make([]float32, rows), Features: 784, Classes: 10}
			for row := range set.Y {
				set.Y[row] = float32(row % set.Classes)
			}
			random.Normal(set.X, 1, 0)
			m.Device = d
			timeSteps(b, m, set, &solvers.AdamW{Rate: solvers.Constant(rate)}, warmUp)
		})
	}
	b.Run("transformer", func(b *testing.B) {
		m, err := models.NewTransformer[float32](models.Transformer{Vocabulary: 96, Length: 64, Width: 128, Heads: 4, Blocks: 4}, 16, 1)
		check(b, err)
		m.Device = d
		data := datasets.Fields{"tokens": randomTokens(32, 64, 96, 1), "next": randomTokens(32, 64, 96, 2)}
		timeSteps(b, m, data, &solvers.AdamW{Rate: solvers.Constant(rate)}, warmUp)
	})
}

// BenchmarkGPUZoVH tunes adapters of the model in the folder BASIN_BENCH_MODEL, on 16 rows of 32 tokens with two answers.
func BenchmarkGPUZoVH(b *testing.B) {
	folder := os.Getenv("BASIN_BENCH_MODEL")
	if folder == "" {
		b.Skip("needs BASIN_BENCH_MODEL")
	}
	d := devicetest.Open(b)
	pretrained, err := language.Location{Name: folder, Device: d}.Open(b.Context(), language.Tuning{BFloat16: true})
	check(b, err)
	model, err := pretrained.NewModel(1)
	check(b, err)
	var examples []language.Example
	for i, prompt := range randomTokens(32, 32, 300, 1) {
		examples = append(examples, language.Example{Prompt: prompt, Answers: [][]int{{5}, {7}}, Right: i % 2})
	}
	m, data, err := model.Answers(16, examples)
	check(b, err)
	m.Device = d
	const warmUp = 16 // its history is full after 4, and each place in that must come twice
	timeSteps(b, m, data[0], &solvers.ZoVH{Loss: m.Loss, Rate: solvers.Constant(rate), Radius: solvers.Constant(1e-3)}, warmUp)
}
