package train

import (
	"fmt"
	"io"
	"os"

	"github.com/basinopt/basin/graph"
)

// statistics are BatchNorm's, by name.
type statistics = map[string][]float64

// An iterate is a copy of all that a model has learnt.
type iterate struct {
	weights    storage // nil until it is needed, unless it is a file
	statistics statistics
}

type storage interface {
	io.ReaderAt
	io.WriterAt
}

// inMemory is storage of a fixed size.
type inMemory []byte

func (m inMemory) ReadAt(p []byte, at int64) (int, error)  { return copy(p, m[at:]), nil }
func (m inMemory) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }

// scratchFile returns a new file in dir, and the function that discards it.
func scratchFile(dir string) (*os.File, func(), error) {
	file, err := os.CreateTemp(dir, "basin-best-")
	if err != nil {
		return nil, nil, fmt.Errorf("train: Scratch: %w", err)
	}
	os.Remove(file.Name()) // so that a kill leaves nothing; Windows allows it only once the file is closed
	return file, func() { file.Close(); os.Remove(file.Name()) }, nil
}

// size returns the number of bytes in the model's weights.
func (r *runner[T]) size() (n int64) {
	for _, w := range r.scorer.nodes {
		n += int64(len(raw(memory[T](w))))
	}
	return n
}

// writeWeights writes the model's weights as they lie in memory.
func (r *runner[T]) writeWeights(to io.Writer) error {
	for _, w := range r.scorer.nodes {
		if _, err := to.Write(raw(memory[T](w))); err != nil {
			return err
		}
	}
	return nil
}

// read gives the model what writeWeights wrote, and the statistics that go with that.
func (r *runner[T]) read(weights io.Reader, s statistics) error {
	for _, w := range r.scorer.nodes {
		if _, err := io.ReadFull(weights, raw(memory[T](w))); err != nil {
			return err
		}
	}
	if len(s) == 0 {
		return nil
	}
	return graph.SetStatistics(r.task.Model.Loss.Graph(), s)
}

func (r *runner[T]) statistics() (s statistics) {
	if !r.stateless {
		s = graph.Statistics(r.task.Model.Loss.Graph())
		r.stateless = len(s) == 0
	}
	return s
}

func (r *runner[T]) capture(into *iterate) error {
	if into.weights == nil {
		into.weights = make(inMemory, r.size())
	}
	into.statistics = r.statistics()
	return r.writeWeights(io.NewOffsetWriter(into.weights, 0))
}

func (r *runner[T]) install(from iterate) error {
	return r.read(io.NewSectionReader(from.weights, 0, r.size()), from.statistics)
}
