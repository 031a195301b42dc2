// Under the race detector, sync.Pool drops some of what it is given.
//go:build !race

package predict_test

import (
	"runtime"
	"testing"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/predict"
)

func TestOneRowAllocatesNothing(t *testing.T) {
	for name, model := range map[string]*models.Model{
		"784-128-10":  must(models.NewNetwork[float32](mnist, 64, 1)),
		"cnn":         must(models.NewNetwork[float32](networks["cnn"], 64, 1)),
		"transformer": must(models.NewTransformer[float32](models.Transformer{Vocabulary: 7, Length: 4, Width: 8, Heads: 2, Blocks: 1}, 4, 1)),
	} {
		p := must(predict.New[float32](model))
		x, y := make([]float32, model.Input.Shape()[1:].TotalSize()), make([]float32, p.Outputs())
		if n := testing.AllocsPerRun(20, func() { must(p.Predict(y[:0], x)) }); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

// Every size of batch has working memory of its own, as every goroutine does.
func TestThereIsOneCopyOfTheWeights(t *testing.T) {
	const weights = 4 * 1000 * 1000
	model, x := must(models.NewNetwork[float32](models.Network{Shape: []int{1000}, Hidden: []int{1000}}, 16, 1)), make([]float32, 16*1000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := must(predict.New[float32](model))
	for rows := range 17 {
		must(p.Predict(nil, x[:rows*1000]))
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1.5*weights {
		t.Errorf("%d bytes for weights of %d", used, weights)
	}
}
