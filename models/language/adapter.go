package language

import (
	"cmp"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/internal/safetensors"
)

const (
	// The names of an adapter's A (rank, inputs) and B (outputs, rank) end so, in the graph as in PEFT's files.
	loraA = ".lora_A.weight"
	loraB = ".lora_B.weight"
)

// firstAdapted is the lowest block that has anything to train.
func (p *Pretrained) firstAdapted() int { return p.blocks - cmp.Or(p.Tuning.Blocks, p.blocks) }

// adapted lists the projections that have adapters, module by module.
func (p *Pretrained) adapted() (modules [][]projection) {
	for block := p.firstAdapted(); block < p.blocks; block++ {
		for _, q := range p.projections(block) {
			switch last := len(modules) - 1; {
			case !slices.Contains(p.Tuning.Projections, q.role):
			case last >= 0 && modules[last][0].module == q.module:
				modules[last] = append(modules[last], q)
			default:
				modules = append(modules, []projection{q})
			}
		}
	}
	return modules
}

// addAdapters starts them as PEFT does: A uniform within ±1/√inputs, and B at zero.
func (m *Model) addAdapters(seed uint64) {
	rank := m.Tuning.Rank
	for _, q := range slices.Concat(m.adapted()...) {
		a := make([]float32, rank*q.inputs)
		random.Uniform(a, random.Named(seed, q.name()), 0)
		for i, u := range a {
			a[i] = (2*u - 1) / float32(math.Sqrt(float64(q.inputs)))
		}
		m.values[q.name()+loraA] = newTensor(a, rank, q.inputs)
		m.values[q.name()+loraB] = newTensor(make([]float32, q.outputs*rank), q.outputs, rank)
		m.trained = append(m.trained, q.name()+loraA, q.name()+loraB)
	}
}

// A storedAdapter is a module's A or B as PEFT keeps it.
//
// PEFT has one adapter for a module, and GPT-2 has its query, key and value in one. Their adapters then lie side by side
// in one of a higher rank, whose B is zero outside their blocks.
type storedAdapter struct {
	name   string
	shape  []int
	blocks []adapterBlock
}

// An adapterBlock is a matrix of the model, and where it starts in a storedAdapter.
type adapterBlock struct {
	elements     []float32
	width, start int
}

// storedAdapters returns the tensors of PEFT's file, and their rank.
func (m *Model) storedAdapters() (all []storedAdapter, storedRank int) {
	rank, modules := m.Tuning.Rank, m.adapted()
	for _, parts := range modules {
		storedRank = max(storedRank, rank*len(parts))
	}
	for _, parts := range modules {
		name := peftPrefix + parts[0].module
		a := storedAdapter{name: name + loraA, shape: []int{storedRank, parts[0].inputs}}
		b := storedAdapter{name: name + loraB, shape: []int{parts[0].parts * parts[0].outputs, storedRank}}
		for i, q := range parts {
			a.blocks = append(a.blocks, adapterBlock{m.elements(q.name() + loraA), q.inputs, i * rank * q.inputs})
			b.blocks = append(b.blocks, adapterBlock{m.elements(q.name() + loraB), rank, q.part*q.outputs*storedRank + i*rank})
		}
		all = append(all, a, b)
	}
	return all, storedRank
}

func (s storedAdapter) elements() []float32 {
	all := make([]float32, s.shape[0]*s.shape[1])
	for _, b := range s.blocks {
		for row := range len(b.elements) / b.width {
			copy(all[b.start+row*s.shape[1]:], b.elements[row*b.width:][:b.width])
		}
	}
	return all
}

func (m *Model) saveAdapters(dir string) error {
	stored, rank := m.storedAdapters()
	sources := map[string]safetensors.Source{}
	for _, s := range stored {
		elements := s.elements()
		sources[s.name] = safetensors.NewSource(s.shape, func(piece []float32) { elements = elements[copy(piece, elements):] })
	}
	var targets []string
	for _, role := range m.Tuning.Projections {
		targets = append(targets, m.modules[role])
	}
	config := map[string]any{
		"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": m.Name, "inference_mode": true,
		"r": rank, "lora_alpha": m.Tuning.Alpha * float64(rank/m.Tuning.Rank), "lora_dropout": 0, "bias": "none",
		"target_modules": slices.Compact(targets), "fan_in_fan_out": !m.outputsFirst,
	}
	if m.Tuning.Blocks > 0 {
		blocks := make([]int, m.Tuning.Blocks)
		for i := range blocks {
			blocks[i] = m.firstAdapted() + i
		}
		config["layers_to_transform"] = blocks
	}
	if !filepath.IsAbs(m.Name) {
		config["base_model_name_or_path"], config["revision"], _ = strings.Cut(m.Name, "@")
	}
	text, err := json.MarshalIndent(config, "", "  ")
	return cmp.Or(err, m.saveText(dir), writeTensors(filepath.Join(dir, adapterFile), sources), replace.File(filepath.Join(dir, adapterConfigFile), append(text, '\n')))
}
