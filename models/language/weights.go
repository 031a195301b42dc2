package language

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/internal/safetensors"
)

// checkWeights reads the headers alone.
func (p *Pretrained) checkWeights() error {
	return p.eachWeight(func(weight, *safetensors.Tensor) error { return nil })
}

func (p *Pretrained) eachWeight(visit func(weight, *safetensors.Tensor) error) error {
	file, err := safetensors.Open(p.folder)
	if err != nil {
		return fmt.Errorf("the weights in %s are damaged: %w", p.folder, err)
	}
	defer file.Close()
	find := func(name string) *safetensors.Tensor {
		return cmp.Or(file.Tensors[name], file.Tensors[strings.TrimPrefix(name, p.prefix)])
	}
	if find(p.inBlock(p.blocks, p.norms[0])+".weight") != nil {
		return fmt.Errorf("the weights have more blocks than the %d in %s", p.blocks, configFile)
	}
	for _, w := range p.weights() {
		t := find(w.stored)
		if t == nil && p.tied && w.stored == p.prefix+p.tokenTable {
			t = file.Tensors[outputLayer] // a file may keep either of two tied tensors
		}
		if err := checkTensor(t, w.stored, w.storedShape()); err != nil {
			return fmt.Errorf("the weights do not fit %s: %w", configFile, err)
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
			return errors.New("it holds NaN or an infinity, so the file is damaged")
		}
		at, dst = at+n, dst[n:]
	}
	return nil
}

func newTensor[E int | float32](data []E, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

// saveWeights writes a folder that Open and transformers read.
func (m *Model) saveWeights(dir string) error {
	parts, sources := map[string][][]float32{}, map[string]safetensors.Source{}
	for _, w := range m.weights() {
		parts[w.stored] = append(parts[w.stored], m.elements(w.name))
		all, run, at := parts[w.stored], w.shape[len(w.shape)-1], 0
		sources[w.stored] = safetensors.NewSource(w.storedShape(), func(piece []float32) {
			for len(piece) > 0 {
				n := copy(piece, all[at/run%w.parts][at/run/w.parts*run:][at%run:run])
				at, piece = at+n, piece[n:]
			}
		})
	}
	if err := writeTensors(filepath.Join(dir, weightsFile), sources); err != nil {
		return err
	}
	for name, content := range m.files {
		var err error
		if name == configFile {
			if content, err = inFloat32(content); err != nil {
				return err
			}
		}
		if err := replace.File(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}

// inFloat32 changes a configuration so that transformers does not round the tuned weights to the type of the old ones.
func inFloat32(config []byte) ([]byte, error) {
	var settings map[string]json.RawMessage
	if err := json.Unmarshal(config, &settings); err != nil {
		return nil, err
	}
	delete(settings, "torch_dtype")
	settings["dtype"] = json.RawMessage(`"float32"`)
	return json.MarshalIndent(settings, "", "  ")
}

func writeTensors(path string, sources map[string]safetensors.Source) error {
	return replace.Stream(path, func(w io.Writer) error { return safetensors.Write(w, sources, map[string]string{"format": "pt"}) })
}
