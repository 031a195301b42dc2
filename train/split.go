package train

import (
	"errors"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/models"
)

// checkSplit returns the reason why a model's batch cannot be evaluated in pieces, or nil.
func checkSplit(m *models.Model) error {
	if m.Resize == nil {
		return errors.New("it has no Resize")
	}
	return checkRowsApart(m)
}

func checkRowsApart(m *models.Model) error {
	switch inputs, shape := fed(m), m.Loss.Shape(); {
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
	// The ranks that share out a step's rows, and those that share out its probes. At most one is set.
	sharers, probers *collective.Group
}

// showStep is show for a training step. It returns the graph of one piece if the batch is too large, or is shared out.
func (g *graphs[T]) showStep(data examples[T], b batch) (*feed[T], error) {
	from, to := g.sharers.Share(len(b.rows))
	size := pieceSize(g.base.model, batch{b.rows[:max(to-from, 1)], b.length}, g.backward)
	if size == len(b.rows) && g.sharers == nil || !g.splits {
		return g.show(data, b)
	}
	f, err := g.show(data, batch{b.rows[:size], b.length})
	if err != nil {
		return nil, err
	}
	piece := make([]int, size)
	g.split.Samples, g.split.From, g.split.To, g.split.Ranks, f.split = len(b.rows), from, to, g.sharers, &g.split
	g.split.Show = func(first int) error {
		for i := range piece {
			piece[i] = b.rows[min(first+i, len(b.rows)-1)]
		}
		return data.show(f, piece)
	}
	return f, nil
}

// inPieces has the objectives of a step's graph stand for the whole batch and for all ranks, whatever part of that it has.
func (g *graphs[T]) inPieces(s stepper[T]) stepper[T] {
	return func(f *feed[T], step int) (loss float64, forward, backward int, err error) {
		if f.split != nil || g.probers != nil {
			f.beginPieces(g.probers)
			defer f.endPieces()
		}
		return s(f, step)
	}
}

func (f *feed[T]) beginPieces(probers *collective.Group) {
	f.passes.Split.Store(f.split)
	f.passes.Probers.Store(probers)
}

func (f *feed[T]) endPieces() {
	f.split = nil
	f.beginPieces(nil)
}
