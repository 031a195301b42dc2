package lower

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A cross-entropy or an entropy multiplies log-probabilities by probabilities, and takes 0·log 0 to be 0.
// Floats make that NaN, so in such a product the −Inf of a masked class counts as a large finite number.

// finiteLog leaves room in float32 for the factors that a gradient brings.
const finiteLog = 1e30

// logSign is −1 for the values of a log-softmax, 1 for their negatives, and 0 for any other.
func (b *builder) logSign(v *ir.Value) float64 {
	switch {
	case len(b.logs) == 0:
	case b.logs[v]:
		return -1
	case v.Op == ir.OpCopy:
		return b.logSign(v.Args[0].Base)
	case v.Op == ir.OpUnary && v.Unary == kernel.Neg:
		return -b.logSign(v.Args[0].Base)
	}
	return 0
}

// bounded returns one factor of a product, made finite if it is a log-probability and the other is 0.
// In a gradient it is made finite anyway, since the zero comes later, from the softmax's derivative.
func (b *builder) bounded(x, other *ir.Value, inGradient bool) *ir.Value {
	sign := b.logSign(x)
	if sign == 0 || other.Size() != x.Size() {
		return x
	}
	bound := b.Constant(sign * finiteLog)
	if !inGradient {
		bound = b.Arithmetic(kernel.Div, bound, b.Arithmetic(kernel.Equal, other, b.Constant(0)))
	}
	args := []ir.View{x.Whole(), b.Copy(bound.Spread(x.Shape)).Whole()}
	if sign < 0 {
		return b.choose(ir.OpLarger, args)
	}
	return b.choose(ir.OpSmaller, args)
}
