package graph

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
)

// Lookups tells whether the gradient that Grad built for w is that of a table: one that comes only
// through lookups on the first axis. If so it returns the node of each lookup's indices, and otherwise nil.
func Lookups(w *gorgonia.Node) gorgonia.Nodes {
	if w == nil {
		return nil
	}
	return lower.Lookups(w)
}

// Rows reports whether the i-th weight is a table, and if so which of its rows the last gradient
// looked up, in ascending order. The next gradient overwrites the list.
//
// The answer is known once a gradient has been taken, or at once with the option [Gradients].
func (o *Objective[T]) Rows(i int) (rows []int, table bool) {
	if rows, table = o.main.Rows(i); table && o.passes.Split.Load() != nil && o.pieces.rows != nil {
		rows = o.pieces.rows[i]
	}
	return rows, table
}

// SparseGradient is [Objective.Gradient], except that of each table it writes only the
// [Objective.Rows], and leaves the rest of dst as it is. Its cost does not depend on a table's length.
// On a GPU it is Gradient.
func (o *Objective[T]) SparseGradient(dst, c []T) error {
	return o.alone(func() error { return o.gradient(dst, c, false) })
}
