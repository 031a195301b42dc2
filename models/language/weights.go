package language

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/models/internal/safetensors"
)

var errNotFinite = errors.New("it holds NaN or an infinity, so the file is damaged")

// checkWeights reads the headers, and decides whether the output layer is tied.
func (p *Pretrained) checkWeights() error {
	file, err := p.openWeights()
	if err != nil {
		return err
	}
	defer file.Close()
	for _, name := range slices.Sorted(maps.Keys(file.Tensors)) {
		var block int
		if _, err := fmt.Sscanf(strings.TrimPrefix(name, p.prefix), p.block, &block); err == nil && block >= p.blocks {
			return fmt.Errorf("the weights have more blocks than the %d in %s: there is a tensor %.200s", p.blocks, configFile, name)
		}
	}
	// As in transformers, a stored output layer that differs from the table of tokens overrules the configuration.
	if output := file.Tensors[outputLayer]; p.tied && output != nil {
		table, err := p.find(file, p.weights()[0])
		if err != nil {
			return err
		}
		if p.tied, err = safetensors.Equal(table, output); err != nil {
			return fmt.Errorf("reading %s: %w", outputLayer, err)
		}
	}
	for _, w := range p.weights() {
		if _, err := p.find(file, w); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pretrained) openWeights() (*safetensors.Archive, error) {
	file, err := safetensors.Open(p.folder)
	if err != nil {
		return nil, fmt.Errorf("the weights in %s are damaged: %w", p.folder, err)
	}
	return file, nil
}

// find returns the tensor that a weight is stored in.
func (p *Pretrained) find(file *safetensors.Archive, w weight) (*safetensors.Tensor, error) {
	t := cmp.Or(file.Tensors[w.stored], file.Tensors[strings.TrimPrefix(w.stored, p.prefix)])
	if t == nil && p.tied && w.stored == p.prefix+p.tokenTable {
		t = file.Tensors[outputLayer] // a file may keep either of two tied tensors
	}
	if err := checkTensor(t, w.stored, w.storedShape()); err != nil {
		return nil, fmt.Errorf("the weights do not fit %s: %w", configFile, err)
	}
	return t, nil
}

func (p *Pretrained) eachWeight(visit func(weight, *safetensors.Tensor) error) error {
	file, err := p.openWeights()
	if err != nil {
		return err
	}
	defer file.Close()
	for _, w := range p.weights() {
		t, err := p.find(file, w)
		if err != nil {
			return err
		}
		if err := visit(w, t); err != nil {
			return fmt.Errorf("reading %s: %w", w.stored, err)
		}
	}
	return nil
}

func checkTensor(t *safetensors.Tensor, name string, shape []int) error {
	switch {
	case t == nil:
		return fmt.Errorf("there is no tensor %s", name)
	case !t.IsFloat():
		return fmt.Errorf("%s is stored as %.20s, and basin reads F16, BF16, F32 and F64", name, t.Type)
	case !slices.Equal(t.Shape, shape):
		return fmt.Errorf("%s has shape %v and not %v", name, t.Shape, shape)
	}
	return nil
}

// readWeights returns every weight by its node's name. Matrices are frozen, unless all weights are tuned.
func (p *Pretrained) readWeights() (map[string]gorgonia.Value, error) {
	values, reader := map[string]gorgonia.Value{}, new(safetensors.Reader[float32])
	return values, p.eachWeight(func(w weight, t *safetensors.Tensor) (err error) {
		reader.Tensor = t
		fill := func(first int, dst []float32) error { return w.read(reader, first*w.rowSize(), dst) }
		if len(w.shape) == 2 && !p.Tuning.AllWeights {
			packing := graph.Packing{Transposed: w.transposed, BFloat16: p.Tuning.BFloat16, Int8: p.Tuning.Int8}
			values[w.name], err = graph.FreezeRows(w.shape[0], w.shape[1], packing, fill)
			return err
		}
		data := make([]float32, w.size())
		values[w.name] = newTensor(data, w.shape...)
		return fill(0, data)
	})
}

// read fills dst with the weight's elements from the given one on.
func (w weight) read(reader *safetensors.Reader[float32], at int, dst []float32) error {
	const piece = 1 << 16
	run := w.shape[len(w.shape)-1] // elements that stand together in the file
	if w.parts == 1 {
		run = w.size()
	}
	for len(dst) > 0 {
		n := min(len(dst), run-at%run, piece)
		if err := reader.ReadAt(dst[:n], int64((at/run*w.parts+w.part)*run+at%run)); err != nil {
			return err
		}
		if !kernel.Finite(dst[:n]) {
			return errNotFinite
		}
		at, dst = at+n, dst[n:]
	}
	return nil
}

func newTensor[E int | float32](data []E, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}
