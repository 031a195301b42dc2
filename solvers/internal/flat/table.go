package flat

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/sparse"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// A Lookup tells which rows of a table a step's gradient has. A table is a weight that
// the loss reads only through lookups on its first axis.
type Lookup struct {
	Width int   // of a row; 0 if the weight is no table
	Rows  []int // distinct and in ascending order; the gradient is zero in all others
}

// IsTable reports whether the weight is a table.
func (l Lookup) IsTable() bool { return l.Width > 0 }

// Row returns a row of x, which is laid out as the weight is.
func (p *Part[T]) Row(x vector.Vector[T], row int) vector.Vector[T] {
	return x.Slice(row*p.Width, p.Width)
}

// Gradient returns the gradient that the caller gave, and sets the part's Lookup.
func (p *Part[T]) Gradient() ([]T, error) {
	value, err := p.Weight.Grad()
	if err != nil || value == nil {
		return nil, fmt.Errorf("%v has no gradient; pass it to gorgonia.Grad, and call RunAll before Step", p)
	}
	grad, err := Elements[T](value)
	if err != nil {
		return nil, fmt.Errorf("the gradient of %v %w", p, err)
	}
	if len(grad) != p.Data.Len() {
		return nil, fmt.Errorf("%v has %d elements, but its gradient has %d", p, p.Data.Len(), len(grad))
	}
	if c, ok := p.Weight.(*standIn[T]); ok {
		p.Width, p.Rows = c.Width, append(p.Rows[:0], c.Rows...)
	} else if listed := sparse.Of[T](value); listed != nil {
		if err := listed.Audit(); err != nil {
			return nil, fmt.Errorf("the gradient of %v %w", p, err)
		}
		p.Width, p.Rows = listed.Width(), append(p.Rows[:0], listed.Rows()...)
	} else {
		p.scan(grad)
	}
	return grad, nil
}

// lookups remembers what graph.Lookups said of a gradient's node.
type lookups struct {
	of      *gorgonia.Node
	indices gorgonia.Nodes
	numbers []float64
}

// scan finds the rows of a gradient that came with no list, as those of Gorgonia's machines do.
func (p *Part[T]) scan(grad []T) {
	p.Width, p.Rows = 0, p.Rows[:0]
	node, l := machineNode(p.Weight), &p.lookups
	if node == nil {
		return
	}
	if l.of != node.Deriv() {
		l.of, l.indices = node.Deriv(), graph.Lookups(node)
	}
	if l.indices == nil {
		return
	}
	entries := node.Shape()[0]
	p.Width = len(grad) / entries
	p.Rows = sparse.AppendNonzero(p.Rows, grad, p.Width, 0, entries)
	// A row that was looked up counts even if its gradient is zero.
	for _, n := range l.indices {
		l.numbers = Resize(l.numbers, max(1, n.Shape().TotalSize()))
		if n.Value() == nil || dense.Numbers(l.numbers, n.Value()) != nil {
			continue
		}
		for _, index := range l.numbers {
			if index >= 0 && index < float64(entries) {
				p.Rows = append(p.Rows, int(index))
			}
		}
	}
	slices.Sort(p.Rows)
	p.Rows = slices.Compact(p.Rows)
}

// machineNode returns the node that w is, unless w's gradient is not that node's.
func machineNode(w gorgonia.ValueGrad) *gorgonia.Node {
	if node, ok := w.(*gorgonia.Node); ok { // the usual case, and much faster to test
		return node
	}
	if _, ok := w.(interface{ Deriv() *gorgonia.Node }); ok {
		return NodeOf(w)
	}
	return nil
}

// GradientSquares is the squared norm of this part's gradient. Of a long table it reads only the Rows.
func (p *Part[T]) GradientSquares(grad vector.Vector[T]) (sum float64) {
	if !p.Sparse() {
		return grad.SumSquares()
	}
	for _, r := range p.Rows {
		sum += p.Row(grad, r).SumSquares()
	}
	return sum
}

// Sparse reports whether visiting the Rows one by one is faster than one pass over the whole weight.
func (p *Part[T]) Sparse() bool {
	const callCost = 128 // in elements
	return p.IsTable() && len(p.Rows)*(p.Width+callCost) < p.Data.Len() && p.Data.OnCPU()
}

// GradientSquares returns that of each part for a flat gradient, in dst's memory if there is room.
func (w *Weights[T]) GradientSquares(dst []float64, grad vector.Vector[T]) []float64 {
	dst = Resize(dst, len(w.Parts))
	for i := range w.Parts {
		if p := &w.Parts[i]; p.Sparse() {
			dst[i] = p.GradientSquares(p.Of(grad))
		} else {
			p.Of(grad).SumSquaresTo(&dst[i])
		}
	}
	w.Device.Wait()
	return dst
}
