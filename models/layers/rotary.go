package layers

import "gorgonia.org/gorgonia"

// Rotary gives a query or a key its positions, by turning pairs of features. x has shape (batch, length, heads·d),
// and angles (batch, length, d/2). In each head, features i and i + d/2 turn by angle i, as in Hugging Face's Llama.
// The usual angle i is the position times θ^(−2i/d).
func Rotary(x, angles *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("Rotary", x, angles)
	if b.Err != nil || !b.shaped(angles, withWidth(x, width(angles))...) ||
		!b.Require(width(x)%(2*width(angles)) == 0, "%d features do not divide into heads of %d", width(x), 2*width(angles)) {
		return b.result(nil)
	}
	half, d := width(angles), 2*width(angles)
	rows, heads := x.Shape().TotalSize()/width(x), width(x)/d
	// Small products move the features, since Gorgonia's slices and Concat have faults at some widths.
	twice := b.constant("both halves", half, d, func(from, to int) float64 {
		if to%half == from {
			return 1
		}
		return 0
	})
	quarterTurn := b.constant("quarter turn", d, d, func(from, to int) float64 {
		switch to - from {
		case half:
			return 1
		case -half:
			return -1
		}
		return 0
	})
	times := func(y *gorgonia.Node, f func(*gorgonia.Node) (*gorgonia.Node, error)) *gorgonia.Node {
		factors := b.MatMul(b.Unary(f, b.rows(angles)), twice)
		return b.Mul(b.reshape(y, rows, heads, d), b.forEachHead(factors, heads))
	}
	turned := b.MatMul(b.reshape(x, rows*heads, d), quarterTurn)
	return b.result(b.reshape(b.Add(times(x, gorgonia.Cos), times(turned, gorgonia.Sin)), x.Shape()...))
}
