package lower

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// neural lowers the layers of neural networks and their gradients, and returns
// nil for any other op.
func (b *builder) neural(n *gorgonia.Node, op builtin, args []ir.View) *ir.Value {
	shape := []int(n.Shape())
	windowed := func(code ir.Op, image []int, outH, outW int) *ir.Value {
		return b.Emit(&ir.Value{Op: code, Shape: shape, Args: args, Params: ir.Params{Window: op.window(image, outH, outW)}})
	}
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
	case "im2colOp":
		return windowed(ir.OpIm2Col, args[0].Shape, shape[1], shape[2])
	case "col2imOp":
		return windowed(ir.OpCol2Im, shape, args[0].Shape[1], args[0].Shape[2])
	case "maxPoolOp":
		return windowed(ir.OpMaxPool, args[0].Shape, shape[2], shape[3])
	case "maxPoolDiffOp":
		args = []ir.View{args[0], args[2]} // the kernel finds the maxima again
		return windowed(ir.OpMaxPoolGrad, shape, args[1].Shape[2], args[1].Shape[3])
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
	return b.Binary(kernel.Sub, shifted.As(x.Shape...), total)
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

func (b *builder) random(d ir.Draw, shape []int) *ir.Value {
	b.draws++
	d.Label = b.draws
	return b.Emit(&ir.Value{Op: ir.OpRandom, Shape: shape, Params: ir.Params{Draw: d}})
}

// training reports an op's mode, and has the program go stale when it changes.
func (b *builder) training(flag *bool) bool {
	if b.evaluation {
		return false
	}
	now := *flag
	b.stale = append(b.stale, func() bool { return *flag != now })
	return now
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
