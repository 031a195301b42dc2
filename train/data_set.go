package train

import (
	"fmt"
	"hash/crc32"
	"unsafe"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
)

// setExamples feeds a datasets.Set to a model's one input and one target.
type setExamples[T graph.Float] struct {
	set     *datasets.Set[T]
	targets bool // whether they are fed
	resized bool // whether an epoch ends in a short batch
}

func newSetExamples[T graph.Float](set *datasets.Set[T], f *feed[T], targets bool) (examples[T], error) {
	if err := set.Check(); err != nil {
		return nil, err
	}
	e := setExamples[T]{set, targets, f.model.Resize != nil}
	_, err := e.targetsFor(f)
	return e, err
}

func (e setExamples[T]) source() datasets.Source { return e.set }
func (e setExamples[T]) rows() int               { return e.set.Rows() }
func (setExamples[T]) lengths() []int            { return nil }
func (setExamples[T]) length(*feed[T]) int       { return 0 }

// targetsFor checks that the rows fit a graph, and returns the buffer for a batch's targets if they are fed.
func (e setExamples[T]) targetsFor(f *feed[T]) ([]T, error) {
	if !e.targets {
		return nil, f.checkFeatures(e.set.Features)
	}
	return f.targetsFor(e.set.Features, len(e.set.Y)/e.rows(), e.set.Classes)
}

func (e setExamples[T]) show(f *feed[T], rows []int) error {
	y, err := e.targetsFor(f)
	if err != nil {
		return fmt.Errorf("train: %w", err)
	}
	gather(f.input.data, e.set.X, rows)
	gather(y, e.set.Y, rows)
	return f.present(y)
}

// gather fills dst with the given rows of src.
func gather[T graph.Float](dst, src []T, rows []int) {
	width := len(dst) / len(rows)
	for i, row := range rows {
		copy(dst[i*width:][:width], src[row*width:])
	}
}

func (e setExamples[T]) appendTarget(dst []float64, row int) []float64 {
	width := len(e.set.Y) / e.rows()
	return appendWide(dst, e.set.Y[row*width:][:width])
}

func (e setExamples[T]) fingerprint() string {
	text := fmt.Sprintf("%d rows with checksum %08x", e.rows(), checksum(checksum(0, e.set.X), e.set.Y))
	if e.resized {
		text += ", resized"
	}
	return text
}

func checksum[T graph.Float](sum uint32, values []T) uint32 {
	return crc32.Update(sum, castagnoli, raw(values))
}

// raw returns the memory of values.
func raw[T graph.Float](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}
