package language

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

// BenchmarkGeneration times the real models of BASIN_TEST_MODELS: one row, a batch, and a step of tuning by reward.
func BenchmarkGeneration(b *testing.B) {
	for name := range strings.FieldsSeq(os.Getenv("BASIN_TEST_MODELS")) {
		b.Run(name+"/float32", func(b *testing.B) { benchGeneration(b, name, Tuning{Blocks: 6}) })
		b.Run(name+"/bfloat16", func(b *testing.B) { benchGeneration(b, name, Tuning{Blocks: 6, BFloat16: true}) })
		b.Run(name+"/int8", func(b *testing.B) { benchGeneration(b, name, Tuning{Blocks: 6, Int8: true}) })
	}
}

func benchGeneration(b *testing.B, name string, tuning Tuning) {
	p, err := Open(b.Context(), name, tuning, nil)
	if err != nil {
		b.Fatal(err)
	}
	m, err := p.NewModel(1)
	if err != nil {
		b.Fatal(err)
	}
	m.stops = func() []int { return nil }
	for _, c := range []struct {
		name                               string
		rows, variants, shared, own, limit int
	}{{"row", 1, 0, 0, 1, 64}, {"batch", 16, 0, 0, 1, 16}, {"probes", 8, 16, 30, 16, 4}} {
		prompts := make([][]int, c.rows)
		for row := range prompts {
			for i := range c.shared + c.own {
				prompts[row] = append(prompts[row], 1000+i+row*max(0, i+1-c.shared))
			}
		}
		g, variants := m.NewGenerator(runtime.GOMAXPROCS(0)), probes(m, c.variants)
		b.Run(c.name, func(b *testing.B) {
			run := func() {
				if _, err := g.GenerateEach(b.Context(), variants, prompts, Decoding{Limit: c.limit}); err != nil {
					b.Fatal(err)
				}
			}
			for run(); b.Loop(); { // the first call compiles
				run()
			}
			b.ReportMetric(float64(b.N*c.rows*max(1, c.variants)*c.limit)/b.Elapsed().Seconds(), "tokens/s")
		})
	}
}
