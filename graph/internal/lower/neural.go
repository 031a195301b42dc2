package lower

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// neural lowers the layers of neural networks and their gradients, and returns
// nil for any other op.
func (b *builder) neural(n node) *ir.Value {
	op, args, shape := n.op, n.args, n.shape
	switch op.kind {
	case "softmaxOp":
		axis, log := op.softmax(shape)
		return b.softmax(around(args[0].Base, shape, axis), log)
	case "softmaxDiffOp":
		axis, log := op.softmax(shape)
		return b.softmaxGradient(around(args[1].Base, shape, axis), args[2].Base, log)
	case "dropoutOp":
		return b.dropout(op, args[0])
	case "dropoutDiffOp":
		return b.Arithmetic(kernel.Mul, args[2].Base, b.masks[args[1].Base])
	case "randomOp":
		return b.random(op.draw(), shape)
	case "BatchNormOp":
		y, _ := b.normalize(op, args[0])
		return y
	case "batchnormDiffOp":
		return b.normalizeGradient(op, args[0], args[1].Base)
	case "GroupNormOp":
		y, _ := b.groupNorm(op, args[0])
		return y.Base
	case "groupNormDiffOp":
		return b.groupNormGradient(op, args[0], args[1].Base)
	case "sparsemaxOp":
		return b.sparsemax(args[0], op.sparsemaxAxis(len(shape)))
	case "sparsemaxDiffOp":
		y := args[0].Base
		return b.sparsemaxGradient(around(y, shape, b.sparseAxes[y]), args[1].Base)
	case "ctcLossOp":
		each := b.ctc(ir.OpCTC, args)
		return b.Reduce(ir.OpSum, b.Arithmetic(kernel.Mul, each, b.ctcShares(op, args[3])), 1, each.Size(), 1)
	case "ctcLossDiffOp":
		slopes := b.ctc(ir.OpCTCGrad, args[:4]).As(shape...)
		return b.Binary(kernel.Mul, slopes, perChannel(b.Arithmetic(kernel.Mul, b.ctcShares(op, args[3]), args[4].Base), slopes))
	}
	return nil
}

// around views v as (outer, n, inner), where n is the extent of an axis of shape.
func around(v *ir.Value, shape []int, axis int) ir.View {
	return v.As(ir.Size(shape[:axis]), shape[axis], ir.Size(shape[axis+1:]))
}

// along reduces the middle axis of v, shaped like w, and repeats the result along it.
func (b *builder) along(op ir.Op, v *ir.Value, like ir.View) ir.View {
	outer, n, inner := like.Shape[0], like.Shape[1], like.Shape[2]
	return b.Reduce(op, v, outer, n, inner).Whole().Insert(1, n, 0)
}

func (b *builder) softmax(x ir.View, log bool) *ir.Value {
	shifted := b.Binary(kernel.Sub, x, b.along(ir.OpMax, x.Base, x))
	exp := b.Unary(kernel.Exp, shifted)
	total := b.along(ir.OpSum, exp, x)
	if !log {
		return b.Binary(kernel.Div, exp.As(x.Shape...), total)
	}
	total.Base = b.Unary(kernel.Log, total.Base)
	y := b.Binary(kernel.Sub, shifted.As(x.Shape...), total)
	b.logs[y] = true
	return y
}

func (b *builder) softmaxGradient(y ir.View, g *ir.Value, log bool) *ir.Value {
	if log {
		total := b.along(ir.OpSum, g, y)
		share := b.Binary(kernel.Mul, b.Unary(kernel.Exp, y.Base).As(y.Shape...), total)
		return b.Arithmetic(kernel.Sub, g, share)
	}
	mean := b.along(ir.OpSum, b.Arithmetic(kernel.Mul, g, y.Base), y)
	return b.Arithmetic(kernel.Mul, b.Binary(kernel.Sub, g.As(y.Shape...), mean), y.Base)
}

func (b *builder) sparsemax(x ir.View, axis int) *ir.Value {
	last := around(x.Base, x.Shape, axis).Permute(0, 2, 1)
	rows := b.Copy(last).As(last.Shape[0]*last.Shape[1], last.Shape[2])
	y := b.Emit(&ir.Value{Op: ir.OpSparsemax, Shape: rows.Shape, Args: []ir.View{rows}})
	y = b.Copy(y.As(last.Shape...).Permute(0, 2, 1))
	b.sparseAxes[y] = axis
	return y
}

// sparsemaxGradient centres g on the entries that are not zero.
func (b *builder) sparsemaxGradient(y ir.View, g *ir.Value) *ir.Value {
	kept := b.Arithmetic(kernel.Greater, y.Base, b.Constant(0))
	mean := b.along(ir.OpSum, b.Arithmetic(kernel.Mul, g, kept), y)
	mean.Base = b.Arithmetic(kernel.Div, mean.Base, b.along(ir.OpSum, kept, y).Base)
	return b.Arithmetic(kernel.Mul, b.Binary(kernel.Sub, g.As(y.Shape...), mean), kept)
}

// meanAlong is along for the mean.
func (b *builder) meanAlong(v *ir.Value, like ir.View) ir.View {
	mean := b.along(ir.OpSum, v, like)
	mean.Base = b.divide(mean.Base, like.Shape[1])
	return mean
}

// groupNorm returns the normalised input with a row for each group, and each one's 1/deviation.
func (b *builder) groupNorm(op builtin, input ir.View) (y, scale ir.View) {
	groups, epsilon := op.groupNorm()
	if input.Shape[1]%groups != 0 {
		panic(fmt.Sprintf("GroupNorm cannot divide %d channels into %d groups", input.Shape[1], groups))
	}
	rows := input.Shape[0] * groups
	x := input.Base.As(rows, input.Size()/rows, 1)
	centred := b.Binary(kernel.Sub, x, b.meanAlong(x.Base, x))
	scale = b.meanAlong(b.Unary(kernel.Square, centred), x)
	scale.Base = b.Unary(kernel.InverseSqrt, b.Arithmetic(kernel.Add, scale.Base, b.Constant(epsilon)))
	return b.Binary(kernel.Mul, centred.As(x.Shape...), scale).As(x.Shape...), scale
}

func (b *builder) groupNormGradient(op builtin, input ir.View, g *ir.Value) *ir.Value {
	y, scale := b.groupNorm(op, input)
	centred := b.Binary(kernel.Sub, g.As(y.Shape...), b.meanAlong(g, y))
	tilt := b.Binary(kernel.Mul, y, b.meanAlong(b.Arithmetic(kernel.Mul, y.Base, g), y))
	return b.Binary(kernel.Mul, b.Arithmetic(kernel.Sub, centred, tilt).As(y.Shape...), scale)
}

func (b *builder) ctc(op ir.Op, args []ir.View) *ir.Value {
	shape, labels := args[0].Shape, args[1].Shape
	if len(shape) != 3 || args[2].Size() != shape[1] || args[3].Size() != shape[1] || len(labels) > 1 && labels[0] != shape[1] {
		panic(fmt.Sprintf("CTCLoss has log-probabilities of shape %v; want (frames, batch, classes), and labels and two lengths for each of the batch", shape))
	}
	if op == ir.OpCTC {
		shape = shape[1:2]
	}
	return b.Emit(&ir.Value{Op: op, Shape: shape, Args: args})
}

// ctcShares returns each sequence's weight in the loss.
func (b *builder) ctcShares(op builtin, lengths ir.View) *ir.Value {
	ones := b.Copy(b.Constant(1).Spread(lengths.Shape))
	if op.reduction() == gorgonia.ReductionSum {
		return ones
	}
	return b.Unary(kernel.Inverse, b.Scale(b.choose(ir.OpLarger, []ir.View{lengths, ones.Whole()}), float64(lengths.Size())))
}
