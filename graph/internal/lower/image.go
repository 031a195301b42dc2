package lower

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// image lowers the ops on (batch, channel, height, width) and their gradients, and
// returns nil for any other.
func (b *builder) image(n node) *ir.Value {
	if len(n.args) == 0 {
		return nil
	}
	op, shape, x := n.op, n.shape, n.args[0]
	windowed := func(code ir.Op, w kernel.Window, args ...ir.View) *ir.Value {
		return b.Emit(&ir.Value{Op: code, Shape: shape, Args: args, Params: ir.Params{Window: &w}})
	}
	switch op.kind {
	case "im2colOp":
		return windowed(ir.OpIm2Col, op.window(x.Shape, shape[1], shape[2]), x)
	case "col2imOp":
		return windowed(ir.OpCol2Im, op.window(shape, x.Shape[1], x.Shape[2]), x)
	case "maxPoolOp":
		return windowed(ir.OpMaxPool, op.window(x.Shape, shape[2], shape[3]), x)
	case "maxPoolDiffOp": // the kernel finds the maxima again
		g := n.args[2]
		return windowed(ir.OpMaxPoolGrad, op.window(shape, g.Shape[2], g.Shape[3]), x, g)
	case "avgPoolOp": // padding counts as zeros, as it does in PyTorch
		w := op.window(x.Shape, shape[2], shape[3])
		taps, places := w.KernelH*w.KernelW, w.OutH*w.OutW
		shape = []int{w.Batch, places, w.Channels, taps}
		sums := b.Reduce(ir.OpSum, windowed(ir.OpIm2Col, w, x), w.Batch*places*w.Channels, taps, 1)
		return b.Copy(b.divide(sums, taps).As(shape[:3]...).Permute(0, 2, 1))
	case "avgPoolDiffOp":
		g := n.args[2]
		w := op.window(shape, g.Shape[2], g.Shape[3])
		taps := w.KernelH * w.KernelW
		shares := b.divide(g.Base, taps).As(w.Batch, w.Channels, w.OutH*w.OutW)
		return windowed(ir.OpCol2Im, w, b.Copy(shares.Permute(0, 2, 1).Insert(3, taps, 0)).Whole())
	case "globalAveragePoolOp":
		return b.divide(b.reduceAxes(ir.OpSum, x, []int{2, 3}), x.Shape[2]*x.Shape[3])
	case "upsampleOp":
		scale := shape[3] / x.Shape[3]
		return b.Copy(x.Insert(4, scale, 0).Insert(3, scale, 0))
	case "upsampleDiffOp":
		g := n.args[2]
		scale := g.Shape[3] / shape[3]
		return b.reduceAxes(ir.OpSum, g.Base.As(ir.Size(shape[:3]), scale, shape[3], scale), []int{1, 3})
	}
	return nil
}
