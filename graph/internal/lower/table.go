package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A Table is the gradient of a weight that is read only through lookups on its first axis.
// It is stored as the gradients of those lookups, so that no instruction has the table's size.
type Table struct {
	Entries, Width int
	Terms          []Term
}

// A Term is where one lookup's indices, and a row of gradient for each, are stored.
type Term struct {
	Count         int
	Indices, Rows *ir.Slot
}

// maxLookups bounds the terms of a Table, since sums of shared values could double them at every level.
const maxLookups = 1 << 16

// table stores v, the gradient of w, as a Table. It returns nil unless v is a sum of scatters into w's rows.
func (b *builder) table(v *ir.Value, w *gorgonia.Node, phase ir.Phase) *Table {
	shape := b.shape(w)
	if w.Op() != nil || len(shape) == 0 {
		return nil
	}
	var scatters []*ir.Value
	var open func(v *ir.Value) bool
	open = func(v *ir.Value) bool {
		if v.Op == ir.OpScatter {
			scatters = append(scatters, v)
			return v.Shape[0] == 1 && v.Shape[1] == shape[0] && len(scatters) <= maxLookups
		}
		return (v.Op == ir.OpCopy || v.Op == ir.OpBinary && v.Binary == kernel.Add) &&
			!slices.ContainsFunc(v.Args, func(x ir.View) bool { return !x.Entire() || !open(x.Base) })
	}
	if !open(v) {
		return nil
	}
	t := &Table{Entries: shape[0], Width: v.Size() / shape[0]}
	for _, s := range scatters {
		t.Terms = append(t.Terms, Term{
			Count:   s.Args[1].Size(),
			Indices: b.Store("indices of ∂"+label(w), b.Copy(s.Args[1]), phase),
			Rows:    b.Store("rows of ∂"+label(w), b.Copy(s.Args[0]), phase),
		})
	}
	return t
}

// Lookups is table's test on the nodes that Grad built. It returns the indices of each lookup, or nil.
func Lookups(w *gorgonia.Node) (indices gorgonia.Nodes) {
	if w.Op() != nil || w.Deriv() == nil || len(declared(w)) == 0 {
		return nil
	}
	size := ir.Size(declared(w))
	var open func(d *gorgonia.Node) bool
	open = func(d *gorgonia.Node) bool {
		op := inspect(d.Op())
		switch f, isBinary := op.binary(); {
		case ir.Size(declared(d)) != size:
		case op.kind == "byIndicesOpDiffOp":
			indices = append(indices, operands(d)[2])
			return op.lookupAxis() == 0 && declared(d)[0] == declared(w)[0] && len(indices) <= maxLookups
		case op.kind == "reshapeOp" || op.kind == "Iop" || isBinary && f == kernel.Add:
			return !slices.ContainsFunc(operands(d), func(part *gorgonia.Node) bool { return !open(part) })
		}
		return false
	}
	if !open(w.Deriv()) {
		return nil
	}
	return indices
}
