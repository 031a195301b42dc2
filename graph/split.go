package graph

import (
	"slices"

	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/gpu"
	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/internal/tally"
)

// Backpropagate is [Objective.Losses] at the weights' own values and then [Objective.SparseGradient], for
// coefficients that do not depend on the losses. On a batch that train.Run has split, it spares a forward pass.
func (o *Objective[T]) Backpropagate(dst, c []T) (losses []T, err error) {
	if err := o.latch.Enter(); err != nil {
		return nil, wrap(err)
	}
	defer o.latch.Leave()
	if o.passes.Split.Load() == nil {
		if o.goal != program.Gradient {
			err = o.compile(program.Gradient) // now, since that would leave the losses behind
		}
		if err == nil {
			losses, err = o.losses(nil)
		}
		if err != nil {
			return nil, err
		}
		return losses, o.gradient(dst, c, false)
	}
	if err := o.moveTo(nil); err != nil {
		return nil, err
	}
	o.passes.Forward.Add(1)
	o.haveLast = true // the gradient makes each piece's forward pass
	if err = o.gradient(dst, c, false); err != nil {
		return nil, err
	}
	return o.pieces.losses, wrap(o.gatherLosses(o.passes.Split.Load()))
}

// pieces is what an Objective has gathered from those of a split batch.
type pieces[T Float] struct {
	losses       []T
	rows         [][]int // that the gradient looked up, by weight
	coefficients []T     // of one piece
	gradient     []T     // a GPU's, on its way to the other ranks
	atHand       bool    // the program has the activations of the first piece
}

// startPiece makes the forward pass of the piece that begins with the given row, and returns how many rows it has.
func (o *Objective[T]) startPiece(split *tally.Split, first int) (int, error) {
	p, count := &o.pieces, min(o.samples, split.To-first)
	if first == split.From && p.atHand {
		return count, nil
	}
	p.atHand = false
	if err := split.Show(first); err != nil {
		return 0, err
	}
	if err := o.main.Start(o.last.w, random.Derive(o.last.seed, uint64(first)), false); err != nil {
		return 0, err
	}
	p.losses, p.atHand = resized(p.losses, split.Samples), first == split.From
	copy(p.losses[first:], o.main.Losses)
	return count, nil
}

// splitLosses goes from the last piece to the first, with which a gradient can then begin.
func (o *Objective[T]) splitLosses(split *tally.Split) ([]T, error) {
	for first := o.lastPiece(split); first >= split.From; first -= o.samples {
		if _, err := o.startPiece(split, first); err != nil {
			return nil, err
		}
	}
	return o.pieces.losses, o.gatherLosses(split)
}

// lastPiece returns the row with which that piece begins. A rank with no rows still has one, which counts for nothing.
func (o *Objective[T]) lastPiece(split *tally.Split) int {
	return split.From + max(split.To-split.From-1, 0)/o.samples*o.samples
}

// splitGroup sets dst to the losses at a group of so many probes, a row for each.
func (o *Objective[T]) splitGroup(split *tally.Split, compiled *program.Loss[T], group []T, count int, dst []T) error {
	for first := 0; first < split.Samples; first += o.samples {
		if err := split.Show(first); err != nil {
			return err
		}
		if err := compiled.StartGroup(group, count, random.Derive(o.seed, uint64(first)), false); err != nil {
			return err
		}
		for k := range count {
			copy(dst[k*split.Samples:][first:split.Samples], compiled.Losses[k*o.samples:][:o.samples])
		}
	}
	return nil
}

func (o *Objective[T]) splitGradient(split *tally.Split, dst, c []T, zeroRest bool) error {
	p := &o.pieces
	p.coefficients, p.rows = resized(p.coefficients, o.samples), resized(p.rows, len(o.weights))
	for first := split.From; first <= o.lastPiece(split); first += o.samples {
		count, err := o.startPiece(split, first)
		if err != nil {
			return err
		}
		clear(p.coefficients[copy(p.coefficients, c[first:][:count]):])
		if first > split.From {
			err = o.addPiece(split, dst)
		} else if err = o.main.Finish(dst, p.coefficients, zeroRest); err == nil {
			for i := range p.rows {
				rows, _ := o.main.Rows(i)
				p.rows[i] = append(p.rows[i][:0], rows...)
			}
		}
		if err != nil {
			return err
		}
	}
	return o.sumOverRanks(split.Ranks, dst)
}

// addPiece adds the gradient of a later piece to dst, where a table has only the rows that were looked up so far.
func (o *Objective[T]) addPiece(split *tally.Split, dst []T) error {
	if q := o.holder(dst); q != nil {
		return o.addPieceOn(q, dst)
	}
	if split.Term == nil {
		split.Term = tensor.New(tensor.WithBacking(kernel.Allocate[T](o.dim)))
	}
	p, term := &o.pieces, dense.Memory[T](split.Term)
	if err := o.main.Finish(term, p.coefficients, false); err != nil {
		return err
	}
	for i, w := range o.weights {
		size := max(1, w.Shape().TotalSize())
		rows, table := o.main.Rows(i)
		if !table {
			kernel.AddScaled(dst[:size], dst, 1, term)
		}
		for _, row := range rows {
			width := size / w.Shape()[0]
			sum := dst[row*width:][:width]
			if _, written := slices.BinarySearch(p.rows[i], row); !written {
				clear(sum)
			}
			kernel.AddScaled(sum, sum, 1, term[row*width:])
		}
		p.rows[i], dst, term = sparse.Union(p.rows[i], rows), dst[size:], term[size:]
	}
	return nil
}

// addPieceOn is addPiece for a dst on a GPU, where every gradient is dense.
func (o *Objective[T]) addPieceOn(q *device.Queue, dst []T) error {
	room, err := q.Borrow(len(device.Bytes(dst)))
	if err != nil {
		return err
	}
	defer room.Return()
	p, term := &o.pieces, device.Elements[T](room.Data)[:o.dim]
	if err := o.main.Finish(term, p.coefficients, false); err != nil {
		return err
	}
	for i := range p.rows {
		rows, _ := o.main.Rows(i)
		p.rows[i] = sparse.Union(p.rows[i], rows)
	}
	return gpu.Add(q, dst, term)
}

// holder returns the queue of the GPU in whose memory x is, or nil.
func (o *Objective[T]) holder(x []T) *device.Queue {
	if q := o.config.Device.Queue; q != nil && q.Holds(device.Address(x)) {
		return q
	}
	return nil
}

func resized[E any](x []E, n int) []E { return slices.Grow(x[:0], n)[:n] }
