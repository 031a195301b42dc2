package compiler

import "github.com/basinopt/basin/internal/kernel"

// formConvolutions finds the products with image patches that Conv2d and its
// derivative consist of, so that the patches are never written out. The new
// instructions keep images channel first, which cancels Conv2d's transposes.
func formConvolutions(c *code) {
	c.rewrite(func(v *value) {
		switch {
		case v.op == opProduct && v.shape[0] == 1:
			a, b := v.args[0], v.args[1]
			if w, ok := patches(a); ok {
				filters := b.shape[2]
				y := c.convolve(opConv, w, filters, []int{w.Batch, filters, w.OutH * w.OutW},
					a.base.args[0], c.copy(b.permute(0, 2, 1)).whole())
				v.become(y.whole().permute(0, 2, 1))
			} else if w, ok := patches(b); ok {
				v.become(c.convolve(opConvFilter, w, a.shape[1], v.shape[1:],
					b.base.args[0], c.channelsFirst(a.permute(0, 2, 1), w)).whole())
			}
		case v.op == opCol2Im && v.args[0].entire():
			p, w := v.args[0].base, v.window
			if p.op == opProduct && p.shape[0] == 1 && p.shape[1] == w.Batch*w.OutH*w.OutW {
				v.become(c.convolve(opConvInput, w, p.args[0].shape[2], v.shape,
					c.copy(p.args[1]).whole(), c.channelsFirst(p.args[0], w)).whole())
			}
		}
	})
}

// patches reports whether a product's operand is an im2col matrix, a patch to a row.
func patches(w view) (kernel.Window, bool) {
	window := w.base.window
	return window, w.base.op == opIm2Col && w.entire() && w.shape[1] == window.Batch*window.OutH*window.OutW
}

// channelsFirst reorders a matrix with a row for each position as (batch, channel, position).
func (c *code) channelsFirst(matrix view, w kernel.Window) view {
	return c.copy(c.copy(matrix).as(w.Batch, w.OutH*w.OutW, matrix.shape[2]).permute(0, 2, 1)).whole()
}

func (c *code) convolve(op opcode, w kernel.Window, filters int, shape []int, args ...view) *value {
	return c.emit(&value{op: op, shape: shape, args: args, params: params{window: w, filters: filters}})
}
