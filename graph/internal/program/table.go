package program

import (
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/internal/tally"
)

// sum gives the terms of a table's gradient their memory.
func (p *Program[T]) sum(t *lower.Table) *sparse.Sum[T] {
	terms := make([]sparse.Term[T], len(t.Terms))
	for i, term := range t.Terms {
		terms[i] = sparse.Term[T]{Indices: p.own(term.Indices, term.Count), Rows: p.own(term.Rows, term.Count*t.Width)}
	}
	return sparse.NewSum(t.Entries, t.Width, terms)
}

// rowsOf returns a sum of no columns, for which a device sends only the indices.
func (p *Program[T]) rowsOf(t *lower.Table) *sparse.Sum[T] {
	terms := make([]sparse.Term[T], len(t.Terms))
	for i, term := range t.Terms {
		terms[i].Indices = p.own(term.Indices, term.Count)
	}
	return sparse.NewSum(t.Entries, 0, terms)
}

// A publishedTable is a publishedGradient that writes only the rows which were looked up.
type publishedTable[T kernel.Float] struct {
	lower.Gradient
	sum   *sparse.Sum[T]
	last  *tensor.Dense // the last run's gradient
	count *tally.Sum    // if it accumulates
}

func (t *publishedTable[T]) publish(policy ResultPolicy) error {
	n := t.Node
	if t.Holder != nil || !t.Accumulate {
		if err := t.replace(policy); err != nil {
			return fmt.Errorf("the gradient of %q %w", n.Name(), err)
		}
	}
	if t.Holder != nil {
		lower.Bind(t.Holder, t.last, false)
	}
	switch dual := lower.HasOwnGradient(n); {
	case n.Value() == nil:
	case t.Accumulate:
		if !dual {
			lower.BindGradient(n, t.zeros())
		}
		total, ok := gradientOf(n).(*tensor.Dense)
		if !ok || len(dense.Memory[T](total)) != t.Table.Entries*t.Table.Width {
			return fmt.Errorf("cannot add the gradient of %q to one of shape %v", n.Name(), gradientOf(n).Shape())
		}
		tally.Before(t.count, dense.Memory[T](total))
		t.track(total, policy.Edited).Add(t.sum)
		first := firstNonzero(t.sum.Values)
		tally.After(t.count, dense.Memory[T](total), t.sum.Rows[first/t.Table.Width]*t.Table.Width+first%t.Table.Width)
	case t.Holder == nil || t.Shared || dual:
		lower.BindGradient(n, t.last)
	}
	return nil
}

// replace sets last to this run's gradient.
func (t *publishedTable[T]) replace(policy ResultPolicy) error {
	g := sparse.Of[T](t.last)
	if g == nil || policy.Renew && !t.Transient || !slices.Equal(t.last.Shape(), t.Shape) || t.last.RequiresIterator() {
		t.last = t.zeros()
		g = t.track(t.last, policy.Edited && !t.Accumulate)
	} else if err := g.Reset(); err != nil {
		return err
	}
	g.Add(t.sum)
	return nil
}

func (t *publishedTable[T]) zeros() *tensor.Dense {
	return dense.Over(kernel.Allocate[T](t.Table.Entries*t.Table.Width), slices.Clone(t.Shape), false).(*tensor.Dense)
}

func (t *publishedTable[T]) track(v *tensor.Dense, edited bool) *sparse.Gradient[T] {
	g := sparse.Track[T](v, t.Table.Width)
	g.Edited = g.Edited || edited
	return g
}
