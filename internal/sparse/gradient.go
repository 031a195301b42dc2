package sparse

import (
	"errors"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A Gradient is an ordinary dense tensor, and the list of its rows that lookups have named.
//
// The other rows are zero, unless a program has written to them. Nothing tells of such a
// write, so Audit looks for one. It reads the whole tensor at first, and always once it has
// found one. Otherwise it reads a window that moves round the tensor, which shows an edit of
// the whole gradient at once, and any other within one turn.
type Gradient[T kernel.Float] struct {
	// Edited has every audit read the whole tensor.
	Edited bool

	data          []T
	width         int
	rows          []int // distinct, in ascending order
	found         []int // an audit's memory
	reads, resets int   // calls of Audit and of Reset
	windowed      bool  // some audit has read only a window
	cursor        int   // the row at which the last window ended
	audited       bool  // since the last change to the rows
	late          bool  // an audit has found a write that earlier ones may have missed
}

const (
	// fullAudits is the number of a machine's first runs, and of a solver's first steps, that read the whole tensor.
	fullAudits = 3
	// window is the number of elements by which an audit moves on.
	window = 1 << 13
	// small is the size up to which every audit reads the whole tensor.
	small = 1 << 16
)

// errEditMissed reports a write that may have been passed over. Its text reads on from "the gradient of a table".
var errEditMissed = errors.New("was written to in a row that was not looked up, perhaps some steps ago; " +
	"make the machine with graph.EditedGradients(), which checks every row at every step")

// The engine is the one field of a tensor that can hold a value of ours, so the list travels
// there, through nodes and through any wrapper of a weight. It computes as the default one does.
type engine[T kernel.Float] struct {
	tensor.StdEng
	gradient *Gradient[T]
}

// Track gives a tensor of T a list of rows, unless it has one.
func Track[T kernel.Float](t *tensor.Dense, width int) *Gradient[T] {
	g := Of[T](t)
	if g == nil {
		g = &Gradient[T]{data: dense.Memory[T](t), width: width}
		tensor.WithEngine(&engine[T]{gradient: g})(t)
	}
	return g
}

// Of returns the list that v has, or nil. A clone or a view inherits the engine, but not the list.
func Of[T kernel.Float](v gorgonia.Value) *Gradient[T] {
	t, ok := v.(*tensor.Dense)
	if !ok || t == nil {
		return nil
	}
	e, ok := t.Engine().(*engine[T])
	if !ok {
		return nil
	}
	if data := dense.Memory[T](t); unsafe.SliceData(data) != unsafe.SliceData(e.gradient.data) || len(data) != len(e.gradient.data) {
		return nil
	}
	return e.gradient
}

// Width returns the number of elements in a row.
func (g *Gradient[T]) Width() int { return g.width }

// Rows returns the list, which is complete after an audit.
func (g *Gradient[T]) Rows() []int { return g.rows }

// List notes that the caller has written some rows, which are distinct and in ascending order.
func (g *Gradient[T]) List(rows []int) {
	g.rows, g.audited = Union(slices.Grow(g.rows, cap(rows)), rows), false
}

// Add adds a sum to the tensor.
func (g *Gradient[T]) Add(s *Sum[T]) {
	if !slices.ContainsFunc(g.rows, func(r int) bool { return !zero(row(g.data, r, g.width)) }) {
		g.rows = g.rows[:0] // Gorgonia's solvers zero the tensor, and know nothing of the list
	}
	kernel.Prefetch(g.data, s.Rows, g.width)
	listed := g.rows
	for k, r := range s.Rows {
		at, found := slices.BinarySearch(listed, r)
		to := row(g.data, r, g.width)
		if listed = listed[at:]; !found && !g.Edited && !zero(to) {
			g.Edited, g.late = true, g.windowed
		}
		add(to, row(s.Values, k, g.width))
	}
	g.List(s.Rows)
}

// Clear zeroes the tensor.
func (g *Gradient[T]) Clear() {
	if !g.audited {
		g.audit(false)
	}
	for _, r := range g.rows {
		clear(row(g.data, r, g.width))
	}
	g.rows, g.audited = g.rows[:0], false
}

// Audit adds to the list the rows that someone else has written to. It returns errEditMissed, at
// most once, if it cannot vouch that earlier lists were complete.
func (g *Gradient[T]) Audit() error {
	g.reads++
	g.audit(g.reads <= fullAudits)
	return g.missedEdit()
}

// Reset is Audit and Clear, for a machine that is about to replace the gradient.
func (g *Gradient[T]) Reset() error {
	g.resets++
	g.audit(g.resets <= fullAudits)
	g.Clear()
	return g.missedEdit()
}

func (g *Gradient[T]) missedEdit() error {
	if g.late {
		g.late = false
		return errEditMissed
	}
	return nil
}

func (g *Gradient[T]) audit(whole bool) {
	g.audited = true
	entries := len(g.data) / g.width
	// With no row listed, the gradient is the work of another machine, if of any.
	if !whole && !g.Edited && len(g.data) > small && len(g.rows) > 0 {
		// The last audit found the first half clean, so a write there is new. The halves are
		// longer than the list, so each has a row that an edit of the whole would show in.
		half := min(len(g.rows)+1+window/g.width, entries)
		fresh := g.findUnlisted(g.cursor+entries-half, half)
		if !fresh && !g.findUnlisted(g.cursor, half) {
			g.cursor, g.windowed = (g.cursor+half)%entries, true
			return
		}
		g.late = !fresh && g.windowed
	}
	if g.findUnlisted(0, entries) {
		g.rows, g.Edited = Union(g.rows, g.found), true
	}
}

// findUnlisted finds the rows that are neither listed nor zero, among count that start at first and may wrap round.
func (g *Gradient[T]) findUnlisted(first, count int) bool {
	entries := len(g.data) / g.width
	g.found = g.found[:0]
	for count > 0 {
		first %= entries
		end := entries
		if at, _ := slices.BinarySearch(g.rows, first); at < len(g.rows) {
			end = g.rows[at]
		}
		n := min(end-first, count)
		g.found = AppendNonzero(g.found, g.data, g.width, first, first+n)
		n = max(n, 1) // a listed row is passed over
		first, count = first+n, count-n
	}
	return len(g.found) > 0
}

// AppendNonzero appends the rows of a table, from first up to end, that are not all zero.
func AppendNonzero[T kernel.Float](rows []int, table []T, width, first, end int) []int {
	block := max(1, 512/width)
	for ; first < end; first += block {
		last := min(first+block, end)
		if zero(table[first*width : last*width]) {
			continue
		}
		for r := first; r < last; r++ {
			if !zero(row(table, r, width)) {
				rows = append(rows, r)
			}
		}
	}
	return rows
}

func zero[T kernel.Float](x []T) bool { return kernel.SumSquares(x) == 0 }
