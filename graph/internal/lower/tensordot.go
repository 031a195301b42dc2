package lower

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A factor is an operand of Tensordot, with its axes sorted into those it keeps and those summed over.
type factor struct {
	ir.View
	kept, summed []int
}

func factors(n node) [2]factor {
	var f [2]factor
	for i, summed := range n.op.contractedAxes() {
		f[i] = factor{View: n.args[i], summed: summed}
		for axis := range n.args[i].Shape {
			if !slices.Contains(summed, axis) {
				f[i].kept = append(f[i].kept, axis)
			}
		}
	}
	return f
}

// arranged views f with its kept axes first.
func (f factor) arranged() ir.View { return f.Permute(slices.Concat(f.kept, f.summed)...) }

// matrix has a row for each kept position of f.
func (b *builder) matrix(f factor) ir.View {
	w := f.arranged()
	return b.Copy(w).As(1, ir.Size(w.Shape[:len(f.kept)]), ir.Size(w.Shape[len(f.kept):]))
}

func (b *builder) tensordot(n node) *ir.Value {
	f := factors(n)
	return b.Product(b.matrix(f[0]), b.matrix(f[1]).Permute(0, 2, 1))
}

func (b *builder) tensordotGradient(n node, g *ir.Value, operand int) *ir.Value {
	f := factors(n)
	own, other := f[operand], b.matrix(f[1-operand])
	rows := g.As(1, g.Size()/other.Shape[1], other.Shape[1])
	if operand == 1 {
		rows = g.As(1, other.Shape[1], g.Size()/other.Shape[1]).Permute(0, 2, 1)
	}
	arranged := b.Product(rows, other).As(own.arranged().Shape...)
	return b.Copy(arranged.Permute(inverse(slices.Concat(own.kept, own.summed))...))
}
