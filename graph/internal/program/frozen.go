package program

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
)

// Matrix is what package graph's frozen values embed, so that programs know them.
type Matrix struct{ matrix *ir.Frozen }

// NewMatrix wraps a packed matrix.
func NewMatrix(f *ir.Frozen) Matrix { return Matrix{f} }

func (m Matrix) frozen() *ir.Frozen { return m.matrix }

// frozenIn returns the matrix bound to a node, if that is frozen.
func frozenIn(n *gorgonia.Node) *ir.Frozen {
	if v, ok := n.Value().(interface{ frozen() *ir.Frozen }); ok {
		return v.frozen()
	}
	return nil
}

// A frozenInput is an input whose matrix was compiled in.
type frozenInput struct {
	node   *gorgonia.Node
	matrix *ir.Frozen
}

func (in frozenInput) rebound() bool { return frozenIn(in.node) != in.matrix }

// freeze turns the inputs that hold frozen matrices into instructions.
func freeze(unit *lower.Unit) (frozen []frozenInput) {
	unit.Inputs = slices.DeleteFunc(unit.Inputs, func(in lower.Input) bool {
		v, f := in.Value, frozenIn(in.Node)
		if f == nil || v.Boxed() {
			return false
		}
		if rows, columns := f.Shape(); rows*columns != v.Size() {
			return false // binding will say so
		}
		v.Op, v.Slot, v.Frozen = ir.OpUnpack, nil, f
		frozen = append(frozen, frozenInput{in.Node, f})
		return true
	})
	return frozen
}
