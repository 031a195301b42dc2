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

// frozenIn returns the matrix of a value, if that is frozen.
func frozenIn(v gorgonia.Value) *ir.Frozen {
	if v, ok := v.(interface{ frozen() *ir.Frozen }); ok {
		return v.frozen()
	}
	return nil
}

// A frozenInput is an input whose matrix was compiled in.
type frozenInput struct {
	node   *gorgonia.Node
	matrix *ir.Frozen
}

func (in frozenInput) rebound() bool { return frozenIn(in.node.Value()) != in.matrix }

// freeze turns the inputs that hold frozen matrices into instructions.
func freeze(unit *lower.Unit) (frozen []frozenInput) {
	unit.Inputs = slices.DeleteFunc(unit.Inputs, func(in lower.Input) bool {
		f := frozenIn(in.Node.Value())
		if f == nil || !unpack(in.Value, f) { // binding will report a misfit
			return false
		}
		frozen = append(frozen, frozenInput{in.Node, f})
		return true
	})
	return frozen
}

// unpack makes an input the instruction that reads a frozen matrix, if the two fit.
func unpack(v *ir.Value, f *ir.Frozen) bool {
	if rows, columns := f.Shape(); v.Boxed() || rows*columns != v.Size() {
		return false
	}
	v.Op, v.Slot, v.Frozen = ir.OpUnpack, nil, f
	return true
}
