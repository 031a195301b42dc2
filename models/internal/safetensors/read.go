// Package safetensors reads and writes the format of that name, a piece at a time, so that no tensor is held twice.
//
// A file is the length of a JSON header in 8 bytes, the header, and the tensors' elements, all little-endian.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/x448/float16"
)

const (
	// MetadataKey is the one key of a header that names no tensor.
	MetadataKey = "__metadata__"

	maxHeader = 100_000_000 // bytes, as the format says
	piece     = 1 << 14     // elements
)

// floatSizes has the bytes in an element of each type that can be read.
var floatSizes = map[string]int{"F16": 2, "BF16": 2, "F32": 4, "F64": 8}

// A Tensor is an entry of a header.
type Tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`

	data *io.SectionReader
}

// An Archive is an open file, or all the shards of one model.
type Archive struct {
	Tensors  map[string]*Tensor
	Metadata map[string]string

	files []*os.File
}

// Open reads the headers of a file, of the shards that an index (*.json) lists, or of whichever of
// model.safetensors and model.safetensors.index.json a folder has.
func Open(path string) (_ *Archive, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "model.safetensors")
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if _, err := os.Stat(path + ".index.json"); err == nil {
				path += ".index.json"
			}
		}
	}
	a := &Archive{Tensors: map[string]*Tensor{}, Metadata: map[string]string{}}
	if strings.HasSuffix(path, ".json") {
		err = a.addShards(path)
	} else {
		err = a.add(path)
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close closes the files.
func (a *Archive) Close() {
	for _, file := range a.files {
		file.Close()
	}
}

// Shards returns the names of the files that an index lists.
func Shards(indexPath string) ([]string, error) {
	text, err := os.ReadFile(indexPath)
	if err != nil {
		return nil, err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil || len(index.Shards) == 0 {
		return nil, fmt.Errorf("%s is damaged, or is not an index of shards: it has no readable weight_map", filepath.Base(indexPath))
	}
	return slices.Compact(slices.Sorted(maps.Values(index.Shards))), nil
}

func (a *Archive) addShards(indexPath string) error {
	shards, err := Shards(indexPath)
	for _, shard := range shards {
		if !filepath.IsLocal(shard) {
			return fmt.Errorf("the index lists %q, which is outside its folder", shard)
		}
		if err := a.add(filepath.Join(filepath.Dir(indexPath), shard)); err != nil {
			return fmt.Errorf("shard %s: %w", shard, err)
		}
	}
	return err
}

func (a *Archive) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	a.files = append(a.files, file)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := a.readHeader(io.NewSectionReader(file, 0, info.Size())); err != nil {
		return fmt.Errorf("not a whole safetensors file: %w", err)
	}
	return nil
}

func (a *Archive) readHeader(file *io.SectionReader) error {
	var start [8]byte
	_, err := io.ReadFull(file, start[:])
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case string(start[:4]) == "PK\x03\x04" && length > maxHeader:
		return errors.New("it is a zip archive, as torch.save writes; use safetensors.torch.save_file")
	case string(start[:]) == "version ":
		return errors.New("it is a Git LFS pointer; fetch the file with git lfs pull")
	case err != nil || length > uint64(min(maxHeader, file.Size()-8)):
		return errors.New("it does not begin with the length of a header that it holds")
	}
	var header map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(file, int64(length))).Decode(&header); err != nil {
		return fmt.Errorf("the header: %w", err)
	}
	first, end := 8+int64(length), int64(0)
	for name, entry := range header {
		if name == MetadataKey {
			var metadata map[string]string
			if err := json.Unmarshal(entry, &metadata); err != nil {
				return fmt.Errorf("the metadata: %w", err)
			}
			maps.Copy(a.Metadata, metadata)
			continue
		}
		t := new(Tensor)
		if json.Unmarshal(entry, t) != nil || !t.consistent() {
			return fmt.Errorf("the header's entry for %q is damaged", name)
		} else if a.Tensors[name] != nil {
			return fmt.Errorf("%q is in another shard too", name)
		}
		t.data, end = io.NewSectionReader(file, first+t.Offsets[0], t.Offsets[1]-t.Offsets[0]), max(end, t.Offsets[1])
		a.Tensors[name] = t
	}
	if held := file.Size() - first; end != held {
		return fmt.Errorf("its tensors take %d bytes, and it holds %d", end, held)
	}
	return nil
}

func (t *Tensor) consistent() bool {
	size := float64(floatSizes[t.Type]) // a float cannot wrap around
	for _, n := range t.Shape {
		if size *= float64(n); n < 0 {
			return false
		}
	}
	return 0 <= t.Offsets[0] && t.Offsets[0] <= t.Offsets[1] && (!t.IsFloat() || size == float64(t.Offsets[1]-t.Offsets[0]))
}

// IsFloat reports whether the type is one of those that [Read] takes: F16, BF16, F32 and F64.
func (t *Tensor) IsFloat() bool { return floatSizes[t.Type] > 0 }

// Read passes the tensor's elements to use, row by row and some thousands at a time.
func Read[T float32 | float64](t *Tensor, use func([]T)) error {
	count := t.data.Size() / int64(floatSizes[t.Type])
	reader, values := Reader[T]{Tensor: t}, make([]T, min(piece, count))
	for at := int64(0); at < count; at += piece {
		values = values[:min(piece, count-at)]
		if err := reader.ReadAt(values, at); err != nil {
			return err
		}
		use(values)
	}
	return nil
}

// Equal reports whether two tensors have the same shape and the same floats, in whatever types.
func Equal(a, b *Tensor) (bool, error) {
	if !a.IsFloat() || !b.IsFloat() || !slices.Equal(a.Shape, b.Shape) {
		return false, nil
	}
	readers, values := [2]Reader[float64]{{Tensor: a}, {Tensor: b}}, make([]float64, 2*piece)
	for at, count := int64(0), a.data.Size()/int64(floatSizes[a.Type]); a != b && at < count; at += piece {
		x, y := values[:min(piece, count-at)], values[piece:][:min(piece, count-at)]
		if err := errors.Join(readers[0].ReadAt(x, at), readers[1].ReadAt(y, at)); err != nil || !slices.Equal(x, y) {
			return false, err
		}
	}
	return true, nil
}

// A Reader reads any stretch of a tensor whose type [Tensor.IsFloat].
type Reader[T float32 | float64] struct {
	*Tensor
	raw []byte
}

// ReadAt fills values with the elements from the given one on.
func (r *Reader[T]) ReadAt(values []T, first int64) error {
	size, order := floatSizes[r.Type], binary.LittleEndian
	r.raw = slices.Grow(r.raw[:0], len(values)*size)
	raw := r.raw[:len(values)*size]
	if n, err := r.data.ReadAt(raw, first*int64(size)); n < len(raw) {
		return err
	}
	switch r.Type {
	case "F16":
		for i := range values {
			values[i] = T(float16.Frombits(order.Uint16(raw[2*i:])).Float32())
		}
	case "BF16":
		for i := range values {
			values[i] = T(math.Float32frombits(uint32(order.Uint16(raw[2*i:])) << 16))
		}
	case "F32":
		for i := range values {
			values[i] = T(math.Float32frombits(order.Uint32(raw[4*i:])))
		}
	default:
		for i := range values {
			values[i] = T(math.Float64frombits(order.Uint64(raw[8*i:])))
		}
	}
	return nil
}
