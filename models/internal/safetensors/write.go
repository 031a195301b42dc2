package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
)

// A Source is a tensor to be written.
type Source struct {
	Tensor
	write func(io.Writer) error
}

// NewSource returns a tensor whose elements come from fill, which is called for one piece after another.
func NewSource[T float32 | float64](shape []int, fill func([]T)) Source {
	s, count := Source{Tensor: Tensor{Type: "F64", Shape: append([]int{}, shape...)}}, 1
	if binary.Size(T(0)) == 4 {
		s.Type = "F32"
	}
	for _, n := range shape {
		count *= n
	}
	s.Offsets[1] = int64(count) * int64(floatSizes[s.Type])
	s.write = func(w io.Writer) (err error) {
		values, raw := make([]T, min(piece, count)), []byte(nil)
		for left := count; left > 0 && err == nil; left -= len(values) {
			values = values[:min(piece, left)]
			fill(values)
			if raw, err = binary.Append(raw[:0], binary.LittleEndian, values); err == nil {
				_, err = w.Write(raw)
			}
		}
		return err
	}
	return s
}

// Write writes a whole file. The widest types come first, so that every tensor is aligned.
func Write(w io.Writer, sources map[string]Source, metadata map[string]string) error {
	names := slices.SortedFunc(maps.Keys(sources), func(a, b string) int {
		return cmp.Or(floatSizes[sources[b].Type]-floatSizes[sources[a].Type], cmp.Compare(a, b))
	})
	entries, at := map[string]any{MetadataKey: metadata}, int64(0)
	for _, name := range names {
		t := sources[name].Tensor
		t.Offsets = [2]int64{at, at + t.Offsets[1]}
		entries[name], at = t, t.Offsets[1]
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, strings.Repeat(" ", -len(header)&7)...)
	_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for i := 0; err == nil && i < len(names); i++ {
		err = sources[names[i]].write(w)
	}
	return err
}
