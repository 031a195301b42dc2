package passes

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// formConvolutions finds the products with image patches that Conv2d and its
// derivative consist of, so that the patches are never written out. The new
// instructions keep images channel first, which cancels Conv2d's transposes.
func formConvolutions(c *ir.Code, _ Target) {
	c.Rewrite(func(v *ir.Value) {
		switch {
		case v.Op == ir.OpProduct && v.Shape[0] == 1:
			a, b := v.Args[0], v.Args[1]
			if w, ok := patches(a); ok {
				filters := b.Shape[2]
				y := c.Convolve(ir.OpConv, w, filters, []int{w.Batch, filters, w.OutH * w.OutW},
					a.Base.Args[0], c.Copy(b.Permute(0, 2, 1)).Whole())
				v.Become(y.Whole().Permute(0, 2, 1))
			} else if w, ok := patches(b); ok {
				v.Become(c.Convolve(ir.OpConvFilter, w, a.Shape[1], v.Shape[1:],
					b.Base.Args[0], channelsFirst(c, a.Permute(0, 2, 1), w)).Whole())
			}
		case v.Op == ir.OpCol2Im && v.Args[0].Entire():
			p, w := v.Args[0].Base, *v.Window
			if p.Op == ir.OpProduct && p.Shape[0] == 1 && p.Shape[1] == w.Batch*w.OutH*w.OutW {
				v.Become(c.Convolve(ir.OpConvInput, w, p.Args[0].Shape[2], v.Shape,
					c.Copy(p.Args[1]).Whole(), channelsFirst(c, p.Args[0], w)).Whole())
			}
		}
	})
}

// patches reports whether a product's operand is an im2col matrix, a patch to a row.
func patches(w ir.View) (kernel.Window, bool) {
	if w.Base.Op != ir.OpIm2Col {
		return kernel.Window{}, false
	}
	window := *w.Base.Window
	return window, w.Entire() && w.Shape[1] == window.Batch*window.OutH*window.OutW
}

// channelsFirst reorders a matrix with a row for each position as (batch, channel, position).
func channelsFirst(c *ir.Code, matrix ir.View, w kernel.Window) ir.View {
	return c.Copy(c.Copy(matrix).As(w.Batch, w.OutH*w.OutW, matrix.Shape[2]).Permute(0, 2, 1)).Whole()
}
