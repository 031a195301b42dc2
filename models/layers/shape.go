package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
)

func width(x *gorgonia.Node) int { return x.Shape()[len(x.Shape())-1] }

// withWidth returns x's shape with another last extent.
func withWidth(x *gorgonia.Node, width int) []int {
	shape := slices.Clone(x.Shape())
	shape[len(shape)-1] = width
	return shape
}

// reshape is a Reshape that is safe on the tape. There a Reshape shares its operand's memory, and a later op may
// overwrite either while the other is still needed. A product with 1 on each side gives the value and the gradient
// memory of their own. basin's compiler drops both.
func (b *builder) reshape(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	if b.Err != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.Mul(b.View(b.Mul(x, b.one(shape)), shape...), b.one(x.Shape()))
}

// one returns a 1 that is another node for each shape. With a plain constant, Gorgonia would merge the products
// that are to keep two reshapes of one value apart.
func (b *builder) one(shape []int) *gorgonia.Node {
	code := 0
	for _, n := range shape {
		code = (code*4099 + n) % 16777213 // a prime that float32 holds exactly
	}
	c := b.Graph.AddNode(b.Scalar(float64(code + 1)))
	return b.Div(c, c)
}

// rows returns x as a matrix that keeps its last axis.
func (b *builder) rows(x *gorgonia.Node) *gorgonia.Node {
	if b.Err != nil {
		return nil
	}
	return b.reshape(x, x.Shape().TotalSize()/width(x), width(x))
}

func (b *builder) meanRows(x *gorgonia.Node) *gorgonia.Node {
	if b.Err != nil {
		return nil
	}
	return b.Div(b.Sum(x, 1), b.Scalar(float64(width(x))))
}

// perFeature checks that the weight w has one number for each column of like, and repeats it for each row.
func (b *builder) perFeature(w, like *gorgonia.Node) *gorgonia.Node {
	if b.operand(w, b.Dtype) && !slices.Equal(w.Shape(), []int{1, width(like)}) {
		b.shaped(w, width(like))
	}
	return b.Repeat(w, 0, like)
}
