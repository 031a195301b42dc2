package kernel

// A Conv is a convolution of fixed shape. Images and outputs are NCHW; filters are (filters, Channels, KernelH, KernelW).
type Conv[T Float] struct {
	image                   Window
	batch, in, out, weights int
	cols, grad              []T
	forward, filter, input  *Product[T]
}

// NewConv plans a convolution.
func NewConv[T Float](w Window, filters int, pool *Pool) *Conv[T] {
	taps, pixels := w.Channels*w.KernelH*w.KernelW, w.OutH*w.OutW
	c := &Conv[T]{
		image: w, batch: w.Batch, in: w.Channels * w.Height * w.Width, out: filters * pixels, weights: filters * taps,
		cols: make([]T, taps*pixels), grad: make([]T, filters*taps),
		forward: NewProduct[T](filters, pixels, taps, Strides{taps, 1}, Strides{1, taps}, pool),
		filter:  NewProduct[T](filters, taps, pixels, Strides{pixels, 1}, Strides{taps, 1}, pool),
		input:   NewProduct[T](pixels, taps, filters, Strides{1, pixels}, Strides{taps, 1}, pool),
	}
	c.image.Batch = 1
	return c
}

// Forward overwrites y with the images x filtered by f.
func (c *Conv[T]) Forward(y, x, f []T) {
	for i := range c.batch {
		Im2Col(c.cols, x[i*c.in:], c.image)
		c.forward.Run(y[i*c.out:], f, c.cols)
	}
}

// FilterGrad overwrites df with the filters' gradient.
func (c *Conv[T]) FilterGrad(df, x, dy []T) {
	df = df[:c.weights]
	clear(df)
	for i := range c.batch {
		Im2Col(c.cols, x[i*c.in:], c.image)
		c.filter.Run(c.grad, dy[i*c.out:], c.cols)
		AddScaled(df, df, 1, c.grad)
	}
}

// SampleFilterGrads writes the filters' gradient from image i alone at dst[i*rowStride:].
func (c *Conv[T]) SampleFilterGrads(dst []T, rowStride int, x, dy []T) {
	for i := range c.batch {
		Im2Col(c.cols, x[i*c.in:], c.image)
		c.filter.Run(dst[i*rowStride:], dy[i*c.out:], c.cols)
	}
}

// InputGrad overwrites dx with the images' gradient.
func (c *Conv[T]) InputGrad(dx, f, dy []T) {
	for i := range c.batch {
		c.input.Run(c.cols, dy[i*c.out:], f)
		Col2Im(dx[i*c.in:], c.cols, c.image)
	}
}
