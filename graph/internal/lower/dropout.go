package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// Draws reports whether a node depends on Dropout or on a random node.
func Draws(n *gorgonia.Node) bool {
	return slices.ContainsFunc(ancestry(n), func(n *gorgonia.Node) bool {
		return n.Op() != nil && slices.Contains([]string{"dropoutOp", "randomOp"}, inspect(n.Op()).kind)
	})
}

func (b *builder) random(d ir.Draw, shape []int) *ir.Value {
	b.draws++
	d.Label = b.draws
	return b.Emit(&ir.Value{Op: ir.OpRandom, Shape: shape, Params: ir.Params{Draw: d}})
}

func (b *builder) dropout(op builtin, x ir.View) *ir.Value {
	probability, flag := op.dropout()
	mask := b.Constant(1)
	switch {
	case !b.training(flag) || probability <= 0:
	case probability >= 1:
		mask = b.Constant(0)
	default:
		kept := b.Arithmetic(kernel.Less, b.random(ir.Draw{Kind: ir.Uniform, B: 1}, x.Shape), b.Constant(1-probability))
		mask = b.Scale(kept, 1/(1-probability))
	}
	y := b.Binary(kernel.Mul, x, mask.Spread(x.Shape))
	b.masks[y] = mask
	return y
}
