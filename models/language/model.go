package language

import (
	"fmt"
	"maps"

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
// and leaves the model as it was, or as its Adapter makes it.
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
		if m.addAdapters(seed); p.start != nil {
			m.startFrom(p.start)
		}
		return m, nil
	}
	m.mergeStart()
	for _, w := range p.weights() {
		m.trained = append(m.trained, w.name)
	}
	return m, nil
}

// elements returns the memory of a weight that is not frozen.
func (m *Model) elements(name string) []float32 { return m.values[name].(*tensor.Dense).Float32s() }
