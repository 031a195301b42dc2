package train

import (
	"errors"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/models"
)

// checkSplit returns the reason why a model's batch cannot be evaluated in pieces, or nil.
func checkSplit(m *models.Model) error {
	switch inputs, shape := fed(m), m.Loss.Shape(); {
	case m.Resize == nil:
		return errors.New("it has no Resize")
	case len(inputs) == 0 || shape.Dims() == 0 || shape[0] != inputs[0].Shape()[0]:
		return errors.New("its Loss does not have an entry for each row")
	case len(graph.Statistics(m.Loss.Graph())) > 0:
		return errors.New("under BatchNorm each row's loss depends on the other rows")
	}
	return nil
}

// pieceSize returns the rows in each of the fewest equal pieces of b that the model takes at once.
func pieceSize(m *models.Model, b batch, backward bool) int {
	rows := len(b.rows)
	if m.MostRows == nil {
		return rows
	}
	most := min(max(m.MostRows(b.length, backward), 1), rows)
	pieces := (rows + most - 1) / most
	return (rows + pieces - 1) / pieces
}

// A splitter has what the steps of a run need to split their batches.
type splitter struct {
	splits   bool // the solver allows it
	backward bool // and takes gradients
	split    tally.Split
}

// showStep is show for a training step. It returns the graph of one piece if the batch is too large.
func (g *graphs[T]) showStep(data examples[T], b batch) (*feed[T], error) {
	size := pieceSize(g.base.model, b, g.backward)
	if size == len(b.rows) || !g.splits {
		return g.show(data, b)
	}
	f, err := g.show(data, batch{b.rows[:size], b.length})
	if err != nil {
		return nil, err
	}
	piece := make([]int, size)
	g.split.Samples, f.split = len(b.rows), &g.split
	g.split.Show = func(first int) error {
		for i := range piece {
			piece[i] = b.rows[min(first+i, len(b.rows)-1)]
		}
		return data.show(f, piece)
	}
	return f, nil
}

// inPieces makes a step, during which f's objectives stand for the whole batch if f has only a piece of it.
func (s stepper[T]) inPieces(f *feed[T], step int) (loss float64, forward, backward int, err error) {
	if f.split != nil {
		f.passes.Split.Store(f.split)
		defer func() { f.split = nil; f.passes.Split.Store(nil) }()
	}
	return s(f, step)
}
