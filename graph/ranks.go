package graph

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/internal/tally"
)

// Draws reports whether a node depends on Dropout or on a random node, and so on the seed.
func Draws(n *gorgonia.Node) bool { return n != nil && lower.Draws(n) }

// shareProbes evaluates this rank's share of the probes, and gathers the losses of all.
func (o *Objective[T]) shareProbes(ranks *collective.Group, probes *Probes[T]) (_ []T, err error) {
	var losses []T
	if from, to := ranks.Share(probes.Count); from < to {
		own := Probes[T]{to - from, func(w []T, k int) { probes.Write(w, from+k) }, probes.Buffer, probes.Allocate}
		if losses, err = o.probeLosses(&own); err != nil {
			return nil, err
		}
		probes.Buffer = own.Buffer
	}
	o.probed = resized(o.probed, probes.Count*o.Samples())
	return o.probed, wrap(collective.Concatenate(ranks, o.probed, losses))
}

// gatherLosses adds the losses of the other ranks' rows to those of this rank's pieces.
func (o *Objective[T]) gatherLosses(split *tally.Split) error {
	if split.Ranks == nil {
		return nil
	}
	return collective.Concatenate(split.Ranks, o.pieces.losses, o.pieces.losses[split.From:split.To])
}

// sumOverRanks adds up the ranks' gradients. Of a table only the rows that some rank has looked up are sent.
func (o *Objective[T]) sumOverRanks(ranks *collective.Group, dst []T) error {
	if ranks == nil {
		return nil
	}
	q := o.holder(dst)
	if q == nil {
		return o.sumOnHost(ranks, dst)
	}
	host := resized(o.pieces.gradient, o.dim)
	o.pieces.gradient = host
	q.Read(device.Bytes(host), device.Bytes(dst))
	if err := q.Wait(); err != nil {
		return err
	}
	err := o.sumOnHost(ranks, host)
	q.Write(device.Bytes(dst), device.Bytes(host))
	return err
}

func (o *Objective[T]) sumOnHost(ranks *collective.Group, dst []T) error {
	var runs [][]T // of dst, that are sent
	rest, tables := dst, false
	for i, w := range o.weights {
		size := max(1, w.Shape().TotalSize())
		part := rest[:size]
		rest = rest[size:]
		if _, table := o.main.Rows(i); !table {
			runs = append(runs, part)
			continue
		}
		tables = true
		own, width := slices.Clone(o.pieces.rows[i]), size/w.Shape()[0]
		lists, err := collective.Gather(ranks, own)
		if err != nil {
			return err
		}
		for _, rows := range lists {
			o.pieces.rows[i] = sparse.Union(o.pieces.rows[i], rows)
		}
		for _, row := range o.pieces.rows[i] {
			run := part[row*width:][:width]
			if _, written := slices.BinarySearch(own, row); !written {
				clear(run)
			}
			runs = append(runs, run)
		}
	}
	if !tables {
		return collective.Sum(ranks, dst)
	}
	packed := slices.Concat(runs...)
	err := collective.Sum(ranks, packed)
	for _, run := range runs {
		packed = packed[copy(run, packed):]
	}
	return err
}
