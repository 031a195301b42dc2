package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/models/internal/safetensors"
)

// peftPrefix comes before a module's name in PEFT's files.
const peftPrefix = "base_model.model."

// A savedAdapter is a folder in PEFT's format, whoever wrote it.
type savedAdapter struct {
	config *peftConfig
	path   string // of the tensors
	// changes is by module, once the model is known.
	changes map[string]*lowRank
}

// A lowRank adds scale·B·A to the matrix of a module. A is (rank, inputs), and B (outputs, rank).
type lowRank struct {
	a, b  []float32
	rank  int
	scale float64
}

func fetchAdapter(ctx context.Context, from source, into files) (s *savedAdapter, err error) {
	if _, err := into.fetch(ctx, from, adapterConfigFile); err != nil {
		return nil, err
	}
	s = new(savedAdapter)
	if s.config, err = parsePEFT(into[adapterConfigFile]); err != nil {
		return nil, fmt.Errorf("%s: %w", adapterConfigFile, err)
	}
	if s.path, err = from.File(ctx, adapterFile); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("it has no %s; save_pretrained in peft writes that from adapter_model.bin", adapterFile)
	}
	return s, err
}

// read takes exactly the tensors that the configuration names for a model.
func (s *savedAdapter) read(a *architecture) error {
	file, err := safetensors.Open(s.path)
	if err != nil {
		return fmt.Errorf("%s: %w", adapterFile, err)
	}
	defer file.Close()
	take := func(name string, shape ...int) ([]float32, error) {
		reader := safetensors.Reader[float32]{Tensor: file.Tensors[name]}
		if err := checkTensor(reader.Tensor, name, shape); err != nil {
			return nil, fmt.Errorf("%s does not fit %s and the model: %w", adapterFile, adapterConfigFile, err)
		}
		delete(file.Tensors, name)
		elements := make([]float32, shape[0]*shape[1])
		if err := reader.ReadAt(elements, 0); err != nil || kernel.Finite(elements) {
			return elements, err
		}
		return nil, fmt.Errorf("%s: %w", name, errNotFinite)
	}
	s.changes = map[string]*lowRank{}
	for block := range a.blocks {
		for _, q := range a.projections(block) {
			if q.part > 0 || !s.config.adapts(block, q.module) {
				continue
			}
			c := new(lowRank)
			if c.rank, c.scale = s.config.sizes(q.module); c.rank < 1 || !kernel.Finite([]float32{float32(c.scale)}) {
				return fmt.Errorf("%s: r or lora_alpha is out of range for %s", adapterConfigFile, q.module)
			}
			if c.a, err = take(peftPrefix+q.module+loraA, c.rank, q.inputs); err == nil {
				c.b, err = take(peftPrefix+q.module+loraB, q.parts*q.outputs, c.rank)
			}
			if err != nil {
				return err
			}
			s.changes[q.module] = c
		}
	}
	if left := slices.Sorted(maps.Keys(file.Tensors)); len(left) > 0 {
		return fmt.Errorf("%s has %.200s, which is no adapter of a block's projection that target_modules and layers_to_transform name", adapterFile, left[0])
	} else if len(s.changes) == 0 {
		return fmt.Errorf("%s has no tensors", adapterFile)
	}
	return nil
}

// components lists the rows of A that act on a projection. Where projections share a module, B is zero for the others.
// A row of zeros only pads the rank.
func (c *lowRank) components(q projection) (live []int) {
	if c == nil {
		return nil
	}
	for k := range c.rank {
		acts := q.parts == 1 && slices.ContainsFunc(c.a[k*q.inputs:][:q.inputs], func(v float32) bool { return v != 0 })
		for row := 0; !acts && row < q.outputs; row++ {
			acts = c.b[(q.part*q.outputs+row)*c.rank+k] != 0
		}
		if acts {
			live = append(live, k)
		}
	}
	return live
}

// tuning returns the least that holds the adapter, with the scale of its first module.
func (s *savedAdapter) tuning(a *architecture) (t Tuning) {
	var scale float64
	for block := range a.blocks {
		for _, q := range a.projections(block) {
			c := s.changes[q.module]
			if rank := len(c.components(q)); rank > 0 {
				t.Rank, t.Blocks, scale = max(t.Rank, rank), cmp.Or(t.Blocks, a.blocks-block), cmp.Or(scale, c.scale)
				if !slices.Contains(t.Projections, q.role) {
					t.Projections = append(t.Projections, q.role)
				}
			}
		}
	}
	t.Alpha = max(0, scale*float64(t.Rank))
	return t
}

// complete fills in what t leaves open from the adapter. A higher rank keeps the adapter's scale.
func (s *savedAdapter) complete(t Tuning, a *architecture) Tuning {
	own := s.tuning(a)
	if t.AllWeights || own.Rank == 0 {
		return t
	}
	if len(t.Projections) == 0 {
		t.Projections = own.Projections
	}
	t.Rank, t.Blocks = cmp.Or(t.Rank, own.Rank), cmp.Or(max(t.Blocks, 0), own.Blocks)
	t.Alpha = cmp.Or(t.Alpha, own.Alpha*(float64(t.Rank)/float64(own.Rank)))
	return t
}

// fits returns an error if the model's adapters cannot hold all of s.
func (s *savedAdapter) fits(p *Pretrained) error {
	own, t := s.tuning(p.architecture), p.Tuning
	lacks := func(role string) bool { return !slices.Contains(t.Projections, role) }
	if !t.AllWeights && (own.Rank > t.Rank || own.Blocks > p.blocks-p.firstAdapted() || slices.ContainsFunc(own.Projections, lacks)) {
		return fmt.Errorf("it has rank %d on the projections %q of the top %d blocks, and less than that cannot hold it", own.Rank, own.Projections, own.Blocks)
	}
	return nil
}

// startFrom makes the model's adapters compute what s does. What s has no use for keeps its A, and has a B of zero.
func (m *Model) startFrom(s *savedAdapter) {
	rank := m.Tuning.Rank
	for _, q := range slices.Concat(m.adapted()...) {
		c, a, b := s.changes[q.module], m.elements(q.name()+loraA), m.elements(q.name()+loraB)
		clear(b)
		for i, k := range c.components(q) {
			copy(a[i*q.inputs:], c.a[k*q.inputs:][:q.inputs])
			factor := float32(c.scale * float64(rank) / m.Tuning.Alpha)
			for row := range q.outputs {
				b[row*rank+i] = factor * c.b[(q.part*q.outputs+row)*c.rank+k]
			}
		}
	}
}

// LoadAdapters reads adapters in PEFT's format, which the model's Tuning must be able to hold. After an error nothing has changed.
func (m *Model) LoadAdapters(dir string) error {
	if m.Tuning.AllWeights {
		return errors.New("a model that tunes all weights has no adapters; open their folder instead")
	}
	s, err := fetchAdapter(context.Background(), folder(dir), files{})
	if err == nil {
		err = s.read(m.architecture)
	}
	if err == nil {
		err = s.fits(m.Pretrained)
	}
	if err != nil {
		return fmt.Errorf("the adapter %s: %w", dir, err)
	}
	m.startFrom(s)
	return nil
}
