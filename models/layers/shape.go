package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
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
	if b.err != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.mul(b.view(b.mul(x, b.one(shape)), shape...), b.one(x.Shape()))
}

// one returns a 1 that is another node for each shape. With a plain constant, Gorgonia would merge the products
// that are to keep two reshapes of one value apart.
func (b *builder) one(shape []int) *gorgonia.Node {
	code := 0
	for _, n := range shape {
		code = (code*4099 + n) % 16777213 // a prime that float32 holds exactly
	}
	c := b.graph.AddNode(b.scalar(float64(code + 1)))
	return b.div(c, c)
}

// view is a bare Reshape, for values that nothing else reads or that nothing overwrites.
func (b *builder) view(x *gorgonia.Node, shape ...int) *gorgonia.Node {
	if b.err != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.Reshape(x, tensor.Shape(shape).Clone()) })
}

// rows returns x as a matrix that keeps its last axis.
func (b *builder) rows(x *gorgonia.Node) *gorgonia.Node {
	if b.err != nil {
		return nil
	}
	return b.reshape(x, x.Shape().TotalSize()/width(x), width(x))
}

func (b *builder) transpose(x *gorgonia.Node, axes ...int) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.Transpose(x, axes...) })
}

// sumRows returns the sum of each row of a matrix.
func (b *builder) sumRows(x *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.Sum(x, 1) })
}

func (b *builder) meanRows(x *gorgonia.Node) *gorgonia.Node {
	if b.err != nil {
		return nil
	}
	return b.div(b.sumRows(x), b.scalar(float64(width(x))))
}

// repeat spreads v along one axis of the matrix like: v has a number for each column if axis is 0, and else for each row.
func (b *builder) repeat(v *gorgonia.Node, axis byte, like *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) {
		_, repeated, err := gorgonia.Broadcast(like, v, gorgonia.NewBroadcastPattern(nil, []byte{axis}))
		return repeated, err
	})
}

// perFeature checks that the weight w has one number for each column of like, and repeats it for each row.
func (b *builder) perFeature(w, like *gorgonia.Node) *gorgonia.Node {
	if b.operand(w, b.dtype) && !slices.Equal(w.Shape(), []int{1, width(like)}) {
		b.shaped(w, width(like))
	}
	return b.repeat(w, 0, like)
}
