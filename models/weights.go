package models

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/nlpodyssey/safetensors"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// The metadata that versions a weights file. A file without it, as other programs write, is version 1.
const weightsKey, weightsVersion = "basin.weights", "1"

// SaveWeights writes the values of the nodes to a safetensors file, each under its node's name, together with the
// running statistics of every BatchNorm in their graph. The nodes may be those of any Gorgonia graph, in float32 or
// float64, but must have distinct names. An existing file is replaced only once the new one is whole.
func SaveWeights(path string, weights gorgonia.Nodes) error {
	data, err := encodeWeights(weights)
	if err == nil {
		err = maybe.WriteFile(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("models: saving %s: %w", path, err)
	}
	return nil
}

func encodeWeights(weights gorgonia.Nodes) ([]byte, error) {
	statistics, err := checkWeights(weights)
	if err != nil {
		return nil, err
	}
	views := map[string]view{}
	for _, w := range weights {
		if w.Value() == nil {
			return nil, fmt.Errorf("%q has no value", w.Name())
		}
		if w.Dtype() == tensor.Float32 {
			views[w.Name()], err = newView(safetensors.F32, w.Shape(), rowMajor[float32](w.Value()))
		} else {
			views[w.Name()], err = newView(safetensors.F64, w.Shape(), rowMajor[float64](w.Value()))
		}
		if err != nil {
			return nil, fmt.Errorf("the value of %q: %w", w.Name(), err)
		}
	}
	for name, values := range statistics {
		if views[name], err = newView(safetensors.F64, []int{len(values)}, values); err != nil {
			return nil, err
		}
	}
	return safetensors.Serialize(views, map[string]string{weightsKey: weightsVersion})
}

// checkWeights refuses nodes that cannot be stored by name, and returns their graph's statistics.
func checkWeights(weights gorgonia.Nodes) (map[string][]float64, error) {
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
		case seen[name] != nil && seen[name] != w || statistics[name] != nil || name == "__metadata__":
			return nil, fmt.Errorf("the name %q is taken; give each weight its own with gorgonia.WithName", name)
		}
		seen[w.Name()] = w
	}
	return statistics, nil
}

// isUnnamed recognises the name that Gorgonia makes up, from its missing op, for an input that was given none.
func isUnnamed(w *gorgonia.Node) bool { return w.Name() == fmt.Sprintf("%s()", w.Op()) }

// A view is a safetensors.View. That package's own cannot hold a scalar.
type view struct {
	dtype safetensors.DType
	shape []uint64
	data  []byte
}

func (v view) DType() safetensors.DType { return v.dtype }
func (v view) Shape() []uint64          { return v.shape }
func (v view) Data() []byte             { return v.data }
func (v view) DataLen() uint64          { return uint64(len(v.data)) }

func newView[T Float](dtype safetensors.DType, shape []int, values []T) (v view, err error) {
	if len(values) != max(tensor.Shape(shape).TotalSize(), 1) {
		return v, fmt.Errorf("it is not %v of shape %v", dtype, shape)
	}
	v = view{dtype: dtype, shape: make([]uint64, len(shape))}
	for i, n := range shape {
		v.shape[i] = uint64(n)
	}
	v.data, err = binary.Append(nil, binary.LittleEndian, values)
	return v, err
}

// eachElement visits the positions in a tensor's storage in row-major order, whatever its strides.
func eachElement(t *tensor.Dense, visit func(position int)) {
	shape, strides := t.Shape(), t.Strides()
	for i := range max(shape.TotalSize(), 1) {
		position := i
		if len(strides) == len(shape) {
			position = 0
			for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
				position, rest = position+rest%shape[axis]*strides[axis], rest/shape[axis]
			}
		}
		visit(position)
	}
}

// rowMajor returns a copy of the elements of v, or nil if they are not of type T.
func rowMajor[T Float](v gorgonia.Value) (values []T) {
	switch data := v.Data().(type) {
	case T:
		return []T{data}
	case []T:
		if t, ok := v.(*tensor.Dense); ok {
			eachElement(t, func(position int) { values = append(values, data[position]) })
		}
	}
	return values
}

// LoadWeights gives each node the tensor of its name in a safetensors file, and every BatchNorm in their graph its
// running statistics. Other tensors in the file are ignored. The precision may differ, and the shape by axes of
// length 1. Values are overwritten in place, so machines and solvers made earlier see them. After an error nothing
// has changed.
//
// gorgonia.NewTapeMachine erases BatchNorm's statistics, so load after calling it.
func LoadWeights(path string, weights gorgonia.Nodes) error {
	data, err := os.ReadFile(path)
	if err == nil {
		err = decodeWeights(data, weights)
	}
	if err != nil {
		return fmt.Errorf("models: loading %s: %w", path, err)
	}
	return nil
}

func decodeWeights(data []byte, weights gorgonia.Nodes) error {
	statistics, err := checkWeights(weights)
	if err != nil {
		return err
	}
	_, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return fmt.Errorf("not a whole safetensors file: %w", err)
	}
	if version, ok := header.Metadata()[weightsKey]; ok && version != weightsVersion {
		return fmt.Errorf("the file has format version %q and this basin reads %s; upgrade basin", version, weightsVersion)
	}
	file, err := safetensors.Deserialize(data)
	if err != nil {
		return err
	}
	values := make([][]float64, len(weights))
	for i, w := range weights {
		if values[i], err = readTensor(file, w.Name(), w.Shape()); err != nil {
			return err
		}
	}
	for name, old := range statistics {
		if statistics[name], err = readTensor(file, name, []int{len(old)}); err != nil {
			return err
		}
	}
	if err := graph.SetStatistics(weights[0].Graph(), statistics); err != nil {
		return err
	}
	for i, w := range weights {
		if w.Dtype() == tensor.Float32 {
			err = errors.Join(err, assign[float32](w, values[i]))
		} else {
			err = errors.Join(err, assign[float64](w, values[i]))
		}
	}
	return err
}

func readTensor(file safetensors.SafeTensors, name string, shape []int) ([]float64, error) {
	stored, ok := file.Tensor(name)
	if !ok {
		return nil, fmt.Errorf("there is no tensor %q; the file has %.500s", name, fmt.Sprintf("%q", file.Names()))
	}
	if !slices.Equal(squeeze(stored.Shape()), squeeze(shape)) {
		return nil, fmt.Errorf("%q has shape %v in the file and %v in the graph", name, stored.Shape(), shape)
	}
	if stored.DType() != safetensors.F32 && stored.DType() != safetensors.F64 {
		return nil, fmt.Errorf("%q is stored as %v; convert it to F32 or F64", name, stored.DType())
	}
	values := make([]float64, stored.DataLen()/stored.DType().Size())
	for i, data := 0, stored.Data(); i < len(values); i++ {
		if stored.DType() == safetensors.F32 {
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		} else {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
		}
	}
	return values, nil
}

func squeeze[N int | uint64](shape []N) (axes []uint64) {
	for _, n := range shape {
		if n != 1 {
			axes = append(axes, uint64(n))
		}
	}
	return axes
}

// assign writes values into the node's own storage, or binds new storage if it has none of the right kind.
func assign[T Float](w *gorgonia.Node, values []float64) error {
	switch v := w.Value().(type) {
	case *gorgonia.F32:
		*v = gorgonia.F32(values[0])
		return nil
	case *gorgonia.F64:
		*v = gorgonia.F64(values[0])
		return nil
	case *tensor.Dense:
		if v != nil && v.Dtype() == w.Dtype() && max(v.Shape().TotalSize(), 1) == len(values) {
			eachElement(v, func(position int) { v.Set(position, T(values[0])); values = values[1:] })
			return nil
		}
	}
	if w.IsScalar() {
		return gorgonia.Let(w, T(values[0]))
	}
	if err := gorgonia.Let(w, tensor.New(tensor.Of(w.Dtype()), tensor.WithShape(w.Shape()...))); err != nil {
		return err
	}
	return assign[T](w, values)
}
