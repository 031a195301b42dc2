package language

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/internal/safetensors"
)

// Export writes a folder that transformers and [Open] read as a plain model: the pretrained weights with the adapter
// added, each in the type that it was stored in, and the tokenizer, chat template and generation settings.
//
// The weights pass through a row at a time, so the model need not fit in memory. dir must be new or empty, and it
// appears whole or not at all.
func (l Location) Export(ctx context.Context, dir string) error {
	return replace.NewFolder(dir, func(partial string) error {
		p, err := l.open(ctx, Tuning{AllWeights: true}, false)
		if err != nil {
			return err
		} else if len(p.Unfetched) > 0 && l.Notify != nil {
			l.Notify(fmt.Sprintf("The hub could not be asked for %s. If the model has them, the export does not.", strings.Join(p.Unfetched, ", ")))
		}
		return p.export(ctx, partial)
	})
}

func (p *Pretrained) export(ctx context.Context, dir string) error {
	file, err := p.openWeights()
	if err != nil {
		return err
	}
	defer file.Close()
	sources := map[string]safetensors.Source{}
	for _, w := range p.weights() {
		t, err := p.find(file, w)
		if err != nil {
			return err
		} else if w.part > 0 {
			continue
		}
		addChange, change := p.merger(w), make([]float32, t.Shape[len(t.Shape)-1])
		sources[w.stored] = safetensors.Rewrite(t, func(row int, values []float64) error {
			if addChange != nil {
				clear(change)
				addChange(change, row, 0)
				for i, v := range change {
					values[i] += float64(v)
				}
			}
			for _, v := range values {
				if !(math.Abs(v) <= t.Largest()) {
					return fmt.Errorf("%s, with any adapter added, is not finite in %s", w.stored, t.Type)
				}
			}
			return ctx.Err()
		})
	}
	if err := writeTensors(filepath.Join(dir, weightsFile), sources); err != nil {
		return err
	}
	return p.saveDescription(dir, "")
}

// merger returns a function that adds the starting adapter's change to a row of w's stored matrix, from a column on.
// It is nil if there is no change.
func (p *Pretrained) merger(w weight) func(dst []float32, row, column int) {
	module, isMatrix := strings.CutSuffix(w.stored, ".weight")
	if p.start == nil || !isMatrix || p.start.changes[module] == nil {
		return nil
	}
	c, columns := p.start.changes[module], w.storedShape()[1]
	left, right := c.b, c.a
	if !p.outputsFirst {
		left, right = transposed(c.a, c.rank), transposed(c.b, columns)
	}
	return func(dst []float32, row, column int) {
		for k, factor := range left[row*c.rank:][:c.rank] {
			kernel.AddScaled(dst, dst, float32(c.scale)*factor, right[k*columns+column:][:len(dst)])
		}
	}
}

func transposed(matrix []float32, rows int) []float32 {
	result, columns := make([]float32, len(matrix)), len(matrix)/rows
	for i, v := range matrix {
		result[i%columns*rows+i/columns] = v
	}
	return result
}

// mergeStart adds the starting adapter to weights that are all tuned.
func (m *Model) mergeStart() {
	for _, w := range m.weights() {
		if addChange := m.merger(w); addChange != nil {
			for row := range w.shape[0] {
				addChange(m.elements(w.name)[row*w.shape[1]:][:w.shape[1]], row, w.part*w.shape[1])
			}
		}
	}
}
