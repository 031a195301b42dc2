package models

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/internal/safetensors"
)

// The metadata that versions a weights file. A file without it, as other programs write, is version 1.
const weightsKey, weightsVersion = "basin.weights", "1"

// SaveWeights writes the values of the nodes to a safetensors file, each under its node's name, together with the
// running statistics of every BatchNorm in their graph. The nodes may be those of any Gorgonia graph, in float32 or
// float64, but must have distinct names. An existing file is replaced only once the new one is whole.
func SaveWeights(path string, weights gorgonia.Nodes) error {
	return WeightFile{Path: path}.Save(weights)
}

// LoadWeights gives each node the tensor of its name in a safetensors file, and every BatchNorm in their graph its
// running statistics. It is [WeightFile.Load] for a file that uses the graph's own names and layout.
func LoadWeights(path string, weights gorgonia.Nodes) error {
	return WeightFile{Path: path}.Load(weights)
}

// A WeightFile says how a graph's weights lie in a safetensors file that another program, such as PyTorch, writes or reads.
//
// Names and Transposed speak of the graph's names. An entry may be a weight's whole name, or a layer's:
// "dense1" stands for every name that begins with "dense1.". The longest entry that fits counts.
type WeightFile struct {
	// Path is the file. To load, it may also be an index of shards (*.json), or a folder that has
	// model.safetensors or model.safetensors.index.json.
	Path string
	// Names gives the file's name for each of the graph's that differs.
	Names map[string]string
	// Transposed lists the matrices whose rows are columns in the file. PyTorch's Linear keeps (outputs, inputs).
	Transposed []string
}

// Save writes the weights as [SaveWeights] does, but under the file's names and in its layout.
func (f WeightFile) Save(weights gorgonia.Nodes) error {
	if err := f.save(weights); err != nil {
		return fmt.Errorf("models: saving %s: %w", f.Path, err)
	}
	return nil
}

func (f WeightFile) save(weights gorgonia.Nodes) error {
	statistics, err := f.check(weights)
	if err != nil {
		return err
	}
	sources := map[string]safetensors.Source{}
	add := func(name string, source safetensors.Source) {
		if _, taken := sources[name]; taken || name == safetensors.MetadataKey {
			err = fmt.Errorf("the name %q is taken; check Names", name)
		}
		sources[name] = source
	}
	for i, w := range weights {
		switch {
		case slices.Index(weights, w) < i:
		case w.Value() == nil:
			return fmt.Errorf("%q has no value", w.Name())
		case !isBound(w):
			return fmt.Errorf("the value of %q is not %v of shape %v", w.Name(), w.Dtype(), w.Shape())
		case w.Dtype() == tensor.Float32:
			add(f.storedName(w.Name()), safetensors.NewSource(f.storedShape(w), newCursor[float32](w.Value(), f.isTransposed(w)).read))
		default:
			add(f.storedName(w.Name()), safetensors.NewSource(f.storedShape(w), newCursor[float64](w.Value(), f.isTransposed(w)).read))
		}
	}
	for name, values := range statistics {
		fill := func(piece []float64) { values = values[copy(piece, values):] }
		if beside := f.besideScale(name, weights); beside != "" && f.storedName(name) == name && f.Names != nil {
			name = beside
		} else {
			name = f.storedName(name)
		}
		add(name, safetensors.NewSource([]int{len(values)}, fill))
	}
	if err != nil {
		return err
	}
	metadata := map[string]string{weightsKey: weightsVersion}
	if f.Names != nil || f.Transposed != nil {
		metadata["format"] = "pt" // which transformers asks for
	}
	return replace.Stream(f.Path, func(w io.Writer) error { return safetensors.Write(w, sources, metadata) })
}

// Load gives each node its tensor, and every BatchNorm in their graph its running statistics: those under basin's
// names, or else those beside the layer's scale, as bn1.running_mean is beside bn1.weight. Tensors may be F16, BF16,
// F32 or F64, and their shapes may differ from the nodes' by axes of length 1. Others in the file are ignored.
//
// Values are overwritten in place, so machines and solvers made earlier see them, and a node with no value gets one.
// Everything is checked first: after an error nothing has changed, unless the disk failed on the way.
//
// gorgonia.NewTapeMachine erases BatchNorm's statistics, so load after calling it.
func (f WeightFile) Load(weights gorgonia.Nodes) error {
	if err := f.load(weights); err != nil {
		return fmt.Errorf("models: loading %s: %w", f.Path, err)
	}
	return nil
}

func (f WeightFile) load(weights gorgonia.Nodes) error {
	statistics, err := f.check(weights)
	if err != nil {
		return err
	}
	file, err := f.open()
	if err != nil {
		return err
	}
	defer file.Close()
	stored := make([]*safetensors.Tensor, len(weights))
	for i, w := range weights {
		if stored[i], err = findTensor(file, f.storedName(w.Name()), f.storedShape(w)); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(statistics)) {
		from, rest := f.storedName(name), statistics[name]
		if beside := f.besideScale(name, weights); file.Tensors[from] == nil && file.Tensors[beside] != nil {
			from = beside
		}
		t, err := findTensor(file, from, []int{len(rest)})
		if err == nil {
			err = safetensors.Read(t, func(piece []float64) { rest = rest[copy(rest, piece):] })
		}
		if err != nil {
			return err
		}
	}
	err = graph.SetStatistics(weights[0].Graph(), statistics)
	for i := 0; err == nil && i < len(weights); i++ {
		if w := weights[i]; w.Dtype() == tensor.Float32 {
			err = assign[float32](w, stored[i], f.isTransposed(w))
		} else {
			err = assign[float64](w, stored[i], f.isTransposed(w))
		}
	}
	return err
}

// Shapes returns the shape of every tensor in the file, by the file's names. It reads only the headers.
func (f WeightFile) Shapes() (map[string][]int, error) {
	file, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("models: reading %s: %w", f.Path, err)
	}
	defer file.Close()
	shapes := map[string][]int{}
	for name, t := range file.Tensors {
		shapes[name] = t.Shape
	}
	return shapes, nil
}

func (f WeightFile) open() (*safetensors.Archive, error) {
	file, err := safetensors.Open(f.Path)
	if err != nil {
		return nil, err
	}
	if version, ok := file.Metadata[weightsKey]; ok && version != weightsVersion {
		file.Close()
		return nil, fmt.Errorf("the file has format version %q and this basin reads %s; upgrade basin", version, weightsVersion)
	}
	return file, nil
}

// check refuses nodes that cannot be stored by name, and returns their graph's statistics.
func (f WeightFile) check(weights gorgonia.Nodes) (map[string][]float64, error) {
	if len(weights) == 0 || slices.Contains(weights, nil) {
		return nil, errors.New("the list of weights is empty or holds a nil node")
	}
	statistics, seen := graph.Statistics(weights[0].Graph()), map[string]*gorgonia.Node{}
	for i, w := range weights {
		switch name := w.Name(); {
		case !w.IsVar():
			return nil, fmt.Errorf("weight %d, %q, is the result of an operation, not an input", i, name)
		case w.Graph() != weights[0].Graph():
			return nil, fmt.Errorf("%q and %q belong to different graphs", weights[0].Name(), name)
		case w.Dtype() != tensor.Float32 && w.Dtype() != tensor.Float64:
			return nil, fmt.Errorf("%q is %v, not float32 or float64", name, w.Dtype())
		case isUnnamed(w):
			return nil, fmt.Errorf("weight %d has no name; give it one with gorgonia.WithName", i)
		case seen[name] != nil && seen[name] != w || statistics[name] != nil || name == safetensors.MetadataKey:
			return nil, fmt.Errorf("the name %q is taken; give each weight its own with gorgonia.WithName", name)
		}
		seen[w.Name()] = w
	}
	return statistics, f.checkTransposed(weights[0].Graph())
}

// isUnnamed recognises the name that Gorgonia makes up, from its missing op, for an input that was given none.
func isUnnamed(w *gorgonia.Node) bool { return w.Name() == fmt.Sprintf("%s()", w.Op()) }

func findTensor(file *safetensors.Archive, name string, shape []int) (*safetensors.Tensor, error) {
	t := file.Tensors[name]
	if t == nil {
		return nil, fmt.Errorf("there is no tensor %q; the file has %.500s", name, fmt.Sprintf("%q", slices.Sorted(maps.Keys(file.Tensors))))
	}
	switch has, want := squeeze(t.Shape), squeeze(shape); {
	case !t.IsFloat():
		return nil, fmt.Errorf("%q is stored as %.20s; convert it to F16, BF16, F32 or F64", name, t.Type)
	case slices.Equal(has, want):
		return t, nil
	case len(has) == 2 && slices.Equal([]int{has[1], has[0]}, want):
		return nil, fmt.Errorf("%q has shape %v in the file and %v is expected; check WeightFile.Transposed", name, t.Shape, shape)
	}
	return nil, fmt.Errorf("%q has shape %v in the file and %v is expected", name, t.Shape, shape)
}

func squeeze(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

// isBound reports whether the node has storage of its own type and size.
func isBound(w *gorgonia.Node) bool {
	switch v := w.Value().(type) {
	case *gorgonia.F32, *gorgonia.F64:
	case *tensor.Dense:
		if v == nil {
			return false
		}
	default:
		return false
	}
	return w.Value().Dtype() == w.Dtype() && max(w.Value().Shape().TotalSize(), 1) == max(w.Shape().TotalSize(), 1)
}

// assign reads a tensor into the node's own storage, or into new storage if it has none of the right kind.
func assign[T Float](w *gorgonia.Node, from *safetensors.Tensor, transposed bool) (err error) {
	switch {
	case isBound(w):
	case w.IsScalar():
		err = gorgonia.Let(w, T(0))
	default:
		err = gorgonia.Let(w, tensor.New(tensor.Of(w.Dtype()), tensor.WithShape(w.Shape()...)))
	}
	if err != nil {
		return err
	}
	return safetensors.Read(from, newCursor[T](w.Value(), transposed).write)
}
