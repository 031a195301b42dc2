package language

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Model is a pretrained model with weights of its own to train. All the graphs that it builds share them.
// It is for one goroutine.
type Model struct {
	*Pretrained
	values  map[string]gorgonia.Value // by the name of their node
	trained []string
}

// NewModel reads the weights, unless an earlier model has frozen them. The adapters' start follows from the seed,
// and leaves the model as it was.
func (p *Pretrained) NewModel(seed uint64) (*Model, error) {
	read := p.frozen
	if p.Tuning.AllWeights {
		read = p.readWeights
	}
	values, err := read()
	if err != nil {
		return nil, fmt.Errorf("the model %s: %w", p.Name, err)
	}
	m := &Model{Pretrained: p, values: maps.Clone(values)}
	if !p.Tuning.AllWeights {
		m.addAdapters(seed)
		return m, nil
	}
	for _, w := range p.weights() {
		m.trained = append(m.trained, w.name)
	}
	return m, nil
}

// elements returns the memory of a weight that is not frozen.
func (m *Model) elements(name string) []float32 { return m.values[name].(*tensor.Dense).Float32s() }

// Save writes what was trained to a folder: adapters in PEFT's format or, with all weights, a model that [Open]
// and transformers read. It returns the name of the file that has the numbers.
func (m *Model) Save(dir string) (file string, err error) {
	if err := cmp.Or(m.CheckDestination(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return "", err
	}
	if m.Tuning.AllWeights {
		return weightsFile, m.saveWeights(dir)
	}
	return adapterFile, m.saveAdapters(dir)
}

// CheckDestination refuses to have the pretrained model's own folder written to.
func (p *Pretrained) CheckDestination(dir string) error {
	ours, err := os.Stat(p.folder)
	if theirs, theirErr := os.Stat(dir); err == nil && theirErr == nil && os.SameFile(ours, theirs) {
		return errors.New(dir + " holds the pretrained model; save to another folder")
	}
	return nil
}
