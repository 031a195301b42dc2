package bench

import (
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/language"
)

// inTurns runs each piece of work in every round, after one to warm up, and returns their least times in seconds.
func inTurns(b *testing.B, work ...func()) []float64 {
	least := make([]float64, len(work))
	round := func() {
		for i, f := range work {
			start := time.Now()
			f()
			if took := time.Since(start).Seconds(); least[i] == 0 || took < least[i] {
				least[i] = took
			}
		}
	}
	round()
	for b.Loop() {
		round()
	}
	return least
}

// probing returns two ways to draw and evaluate a step's probes, and a function that tells the size of the first's groups.
func probing(b *testing.B, m *models.Model, count int) (together, oneByOne func(), group func() float64) {
	o, err := graph.NewObjective[float32](m.Loss, m.Weights)
	check(b, err)
	var w []float32
	for _, n := range m.Weights {
		w = append(w, n.Value().(*tensor.Dense).Float32s()...)
	}
	probes := &graph.Probes[float32]{Count: count, Write: func(dst []float32, k int) { random.Perturb(dst, w, 1e-3, uint64(k), 0) }}
	one := make([]float32, len(w))
	held := func(step func() error) func() {
		return func() {
			o.Hold()
			defer o.Release()
			if err := step(); err != nil {
				b.Fatal(err)
			}
		}
	}
	together = held(func() (err error) {
		_, err = o.ProbeLosses(probes)
		return err
	})
	oneByOne = held(func() (err error) {
		for k := 0; k < count && err == nil; k++ {
			probes.Write(one, k)
			_, err = o.Losses(one)
		}
		return err
	})
	return together, oneByOne, func() float64 { return float64(len(probes.Buffer) / len(w)) }
}

// BenchmarkProbesOfAdapters sets 16 probes on 2 rows of 16 tokens beside one pass over 32 such rows, and beside the probes
// one by one. It takes the models in BASIN_TEST_MODELS.
func BenchmarkProbesOfAdapters(b *testing.B) {
	const probes, rows, length = 16, 2, 16
	for _, name := range strings.Fields(os.Getenv("BASIN_TEST_MODELS")) {
		b.Run(path.Base(name), func(b *testing.B) {
			pretrained, err := language.Open(b.Context(), name, language.Tuning{}, nil)
			check(b, err)
			model, err := pretrained.NewModel(1)
			check(b, err)
			few, many := choices(b, model, rows, length), choices(b, model, probes*rows, length)
			together, oneByOne, group := probing(b, few, probes)
			o, err := graph.NewObjective[float32](many.Loss, many.Weights)
			check(b, err)
			times := inTurns(b, together, oneByOne, func() {
				_, err := o.Losses(nil)
				check(b, err)
			})
			b.ReportMetric(1e9*times[0], "ns/op")
			b.ReportMetric(group(), "probes/group")
			b.ReportMetric(times[1]/times[0], "×one-by-one")
			b.ReportMetric(100*times[2]/times[0], "%-of-one-pass")
		})
	}
}

// choices returns the model of a choice between two tokens after a prompt, with a batch bound.
func choices(b *testing.B, model *language.Model, rows, length int) *models.Model {
	m, _, err := model.Answers(rows, []language.Example{{Prompt: make([]int, length), Answers: [][]int{{1}, {2}}}})
	check(b, err)
	for _, n := range append(m.Inputs, m.Target) {
		data := tensor.New(tensor.Of(n.Dtype()), tensor.WithShape(n.Shape()...))
		for i := range data.Size() {
			switch {
			case n.Name() == "places" && i%length == length-1:
				data.Set(i, float32(1))
			case n.Dtype() == tensor.Int && n != m.Target:
				data.Set(i, 31*i%100)
			}
		}
		check(b, gorgonia.Let(n, data))
	}
	return m
}

// BenchmarkProbesOfNetworks sets 16 probes of all a network's weights beside the same probes one by one.
func BenchmarkProbesOfNetworks(b *testing.B) {
	small := []workload{mlp[float32]("4-8-10", 4, 4, 8), mlp[float32]("16-16-10", 16, 16, 16), mlp[float32]("64-32-10", 32, 64, 32), mlp[float32]("784-4-10", 256, 784, 4)}
	for _, w := range append(small, workloads[float32]()...) {
		b.Run(w.name, func(b *testing.B) {
			together, oneByOne, group := probing(b, prepare[float32](b, w), 16)
			times := inTurns(b, together, oneByOne)
			b.ReportMetric(1e9*times[0], "ns/op")
			b.ReportMetric(group(), "probes/group")
			b.ReportMetric(times[1]/times[0], "×one-by-one")
		})
	}
}
