package layers

import "gorgonia.org/gorgonia"

// LayerNorm returns (x − mean)/√(variance + epsilon)·scale + shift, over the last axis of x.
// scale and shift have one number for each feature, and either may be nil. The usual epsilon is 1e-5.
func LayerNorm(x, scale, shift *gorgonia.Node, epsilon float64) (*gorgonia.Node, error) {
	b := begin("LayerNorm", x)
	if b.Err != nil {
		return b.result(nil)
	}
	rows := b.rows(x)
	y := b.normalise(b.Sub(rows, b.Repeat(b.meanRows(rows), 1, rows)), scale, epsilon)
	if shift != nil {
		y = b.Add(y, b.perFeature(shift, y))
	}
	return b.result(b.reshape(y, x.Shape()...))
}

// RMSNorm returns x/√(mean(x²) + epsilon)·scale, over the last axis of x.
// scale has one number for each feature, or is nil.
func RMSNorm(x, scale *gorgonia.Node, epsilon float64) (*gorgonia.Node, error) {
	b := begin("RMSNorm", x)
	if b.Err != nil {
		return b.result(nil)
	}
	return b.result(b.reshape(b.normalise(b.rows(x), scale, epsilon), x.Shape()...))
}

func (b *builder) normalise(rows, scale *gorgonia.Node, epsilon float64) *gorgonia.Node {
	b.Require(epsilon > 0, "epsilon is %v, want a positive number", epsilon)
	meanSquare := b.Add(b.meanRows(b.Square(rows)), b.Scalar(epsilon))
	// InverseSqrt has a wrong gradient on the tape.
	factor := b.Unary(gorgonia.Inverse, b.Unary(gorgonia.Sqrt, meanSquare))
	y := b.Mul(rows, b.Repeat(factor, 1, rows))
	if scale != nil {
		y = b.Mul(y, b.perFeature(scale, y))
	}
	return y
}
